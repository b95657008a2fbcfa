"""Timing whole processes, and the pairs that they are timed on."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import imageio_ffmpeg

from deepvque.files import staged
from deepvque.peers.vmaf import VERSIONS
from deepvque.scoring.measuring import usable_cores

Command = Sequence[str | Path]
DEEPVQUE = (sys.executable, "-m", "deepvque")


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float


def run_process(command: Command, env: dict[str, str] | None = None) -> Cost:
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | (env or {})  # an installed package has its bytecode
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=env) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def ffmpeg_command(*arguments: str | Path) -> list[str | Path]:
    return [imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-v", "error", "-y", *arguments]


def ffmpeg(output: Path, *arguments: str | Path) -> Path:
    """Make `output`, unless it is there already."""
    if not output.exists():
        with staged(output) as draft:
            subprocess.run(ffmpeg_command(*arguments, draft), check=True, env=os.environ | {"SVT_LOG": "1"})
    return output


def repeated(video: Path, times: int) -> Path:
    return ffmpeg(video.with_stem(f"{video.stem}-x{times}"), "-stream_loop", str(times - 1), "-i", video, "-c", "copy")


def vmaf_command(reference: Path, distorted: Path, version: str = "vmaf_v0.6.1", prepare: str = "null") -> Command:
    """The ffmpeg program's libvmaf on all cores. `prepare` is a filter for the distorted video."""
    graph = f"[0:v]{prepare}[d];[d][1:v]libvmaf=model=version={VERSIONS[version]}:n_threads={usable_cores()}"
    return ffmpeg_command("-i", distorted, "-i", reference, "-lavfi", graph, "-an", "-f", "null", "-")


def benchmark_pair(source: Path, work: Path) -> tuple[Path, Path]:
    """300 frames of 1080p H.264: a reference at 10 Mb/s, and its encode at 2 Mb/s."""
    work.mkdir(parents=True, exist_ok=True)
    shape = "-an", "-frames:v", "300", "-s", "1920x1080", "-r", "30", "-pix_fmt", "yuv420p"
    reference = ffmpeg(
        work / "reference.mp4", "-stream_loop", "-1", "-i", source, *shape, "-c:v", "libx264", "-b:v", "10M"
    )
    return reference, ffmpeg(work / "distorted.mp4", "-i", reference, "-c:v", "libx264", "-b:v", "2M")
