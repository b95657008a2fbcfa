"""`train` on raw videos of LIVE's size, beside VMAF v0.6.1 only scoring them: python -m eval.speed.training"""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from scipy.ndimage import gaussian_filter

from deepvque.scoring.measuring import usable_cores
from eval.speed.timing import DEEPVQUE, ffmpeg_command, run_process
from tests.clips import texture

WIDTH, HEIGHT, CONTENTS = 768, 432, 10
SIZE = f"{WIDTH}x{HEIGHT}"


def write_pan(path: Path, scene: np.ndarray, frames: int) -> None:
    """4:2:0 frames that move across `scene`, which is (rows, columns, planes)."""
    luma, *chroma = scene.clip(16, 235).astype(np.uint8).transpose(2, 0, 1)
    with path.open("wb") as file:
        for left in range(0, 2 * frames, 2):
            file.write(luma[:, left : left + WIDTH].tobytes())
            file.writelines(plane[::2, left : left + WIDTH : 2].tobytes() for plane in chroma)


def write_dataset(folder: Path, videos: int, frames: int) -> list[tuple[Path, Path]]:
    """Blurred and noisy copies, with made-up scores that follow the damage. Returns the pairs."""
    random, pairs, rows = np.random.default_rng(0), [], ["reference,distorted,dmos,distortion,size,fps"]
    contents = min(CONTENTS, max(videos // 3, 3))
    for content in range(contents):
        scene, reference = texture(HEIGHT, WIDTH + 2 * frames, content), folder / f"source{content}.yuv"
        write_pan(reference, scene, frames)
        for index in range(content, videos, contents):
            strength, kind = random.uniform(0.2, 1), random.choice(["blur", "noise"])
            if kind == "blur":
                damaged = gaussian_filter(scene, (3 * strength, 3 * strength, 0))
            else:
                damaged = scene + random.normal(0, 15 * strength, scene.shape)
            write_pan(distorted := folder / f"video{index}.yuv", damaged, frames)
            pairs.append((reference, distorted))
            rows.append(f"{reference.name},{distorted.name},{random.normal(80 * strength, 4):.1f},{kind},{SIZE},25")
    (folder / "manifest.csv").write_text("\n".join(rows) + "\n")
    return pairs


def vmaf_command(reference: Path, distorted: Path) -> list[str | Path]:
    raw = "-f", "rawvideo", "-s", SIZE, "-pix_fmt", "yuv420p", "-i"
    metric = "-lavfi", "libvmaf=model=version=vmaf_v0.6.1", "-f", "null", "-"
    return ffmpeg_command(*raw, distorted, *raw, reference, *metric)


def timed(title: str, commands: Sequence[Sequence[str | Path]]) -> None:
    """One command on each core at a time."""
    start = time.perf_counter()
    with ThreadPoolExecutor(usable_cores()) as pool:
        cpu = sum(cost.cpu_seconds for cost in pool.map(run_process, commands))
    clock = time.perf_counter() - start
    click.echo(f"{title:26}{clock:7.1f} s by the clock{cpu:7.1f} s of CPU")


@click.command(context_settings={"show_default": True})
@click.option("--videos", type=click.IntRange(6), default=150, help="At 250 frames each takes 124 MB until the end.")
@click.option("--frames", type=click.IntRange(1), default=250)
@click.option("--encoder", "encoders", multiple=True, default=["default"], metavar="NAME|DIR", help="Repeatable.")
def training_speed(videos: int, frames: int, encoders: Sequence[str]) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        pairs = write_dataset(folder, videos, frames)
        click.echo(f"{videos} raw videos of {SIZE} and {frames} frames, on {usable_cores()} cores")
        timed("VMAF v0.6.1", [vmaf_command(*pair) for pair in pairs])
        for encoder in encoders:
            train = [*DEEPVQUE, "train", name, "--encoder", encoder, "--overwrite"]
            train += ["--cache", str(folder / "cache"), "-o", str(folder / "model")]
            timed(f"train, {encoder}", [train])
            timed(f"refit, {encoder}", [train])


if __name__ == "__main__":
    training_speed()
