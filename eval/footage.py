"""Making the videos that the evaluations run on, with the ffmpeg program."""

import os
import subprocess
from pathlib import Path

import imageio_ffmpeg

from deepvque.files import staged

BENCHMARK_FRAMES = 300


def ffmpeg_command(*arguments: str | Path) -> list[str | Path]:
    return [imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-v", "error", "-y", *arguments]


def ffmpeg(output: Path, *arguments: str | Path) -> Path:
    """Make `output`, unless it is there already."""
    if not output.exists():
        with staged(output) as draft:
            subprocess.run(ffmpeg_command(*arguments, draft), check=True, env=os.environ | {"SVT_LOG": "1"})
    return output


def repeated(video: Path, times: int) -> Path:
    if times == 1:
        return video
    return ffmpeg(video.with_stem(f"{video.stem}-x{times}"), "-stream_loop", str(times - 1), "-i", video, "-c", "copy")


def benchmark_pair(source: Path, work: Path) -> tuple[Path, Path]:
    """Ten seconds of 1080p H.264: a reference at 10 Mb/s, and its encode at 2 Mb/s."""
    work.mkdir(parents=True, exist_ok=True)
    looped = "-stream_loop", "-1", "-i", source
    shape = "-an", "-frames:v", str(BENCHMARK_FRAMES), "-s", "1920x1080", "-r", "30", "-pix_fmt", "yuv420p"
    reference = ffmpeg(work / "reference.mp4", *looped, *shape, "-c:v", "libx264", "-b:v", "10M")
    return reference, ffmpeg(work / "distorted.mp4", "-i", reference, "-c:v", "libx264", "-b:v", "2M")
