"""`train` and `evaluate` on raw videos of LIVE's size, beside VMAF v0.6.1 alone: python -m eval.speed.training"""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from scipy.ndimage import gaussian_filter

from deepvque.scoring.measuring import usable_cores
from eval.footage import ffmpeg_command
from eval.speed.timing import DEEPVQUE, run_process, run_together, show
from tests.clips import texture

WIDTH = 768
HEIGHT = 432
CONTENTS = 10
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
    random = np.random.default_rng(0)
    pairs = []
    rows = ["reference,distorted,dmos,distortion,size,fps"]
    contents = min(CONTENTS, max(videos // 3, 3))
    for content in range(contents):
        scene = texture(HEIGHT, WIDTH + 2 * frames, content)
        reference = folder / f"source{content}.yuv"
        write_pan(reference, scene, frames)
        for index in range(content, videos, contents):
            strength = random.uniform(0.2, 1)
            kind = random.choice(["blur", "noise"])
            if kind == "blur":
                damaged = gaussian_filter(scene, (3 * strength, 3 * strength, 0))
            else:
                damaged = scene + random.normal(0, 15 * strength, scene.shape)
            distorted = folder / f"video{index}.yuv"
            write_pan(distorted, damaged, frames)
            pairs.append((reference, distorted))
            rows.append(f"{reference.name},{distorted.name},{random.normal(80 * strength, 4):.1f},{kind},{SIZE},25")
    (folder / "manifest.csv").write_text("\n".join(rows) + "\n")
    return pairs


def raw_vmaf_command(reference: Path, distorted: Path) -> list[str | Path]:
    raw = "-f", "rawvideo", "-s", SIZE, "-pix_fmt", "yuv420p", "-i"
    metric = "-lavfi", "libvmaf=model=version=vmaf_v0.6.1", "-f", "null", "-"
    return ffmpeg_command(*raw, distorted, *raw, reference, *metric)


@click.command(context_settings={"show_default": True})
@click.option("--videos", type=click.IntRange(6), default=150, help="At 250 frames each takes 124 MB until the end.")
@click.option("--frames", type=click.IntRange(1), default=250)
@click.option("--encoder", "encoders", multiple=True, default=["default"], metavar="NAME|DIR", help="Repeatable.")
@click.option("--evaluate", is_flag=True, help="Also time that, which computes five other metrics.")
def training_speed(videos: int, frames: int, encoders: Sequence[str], evaluate: bool) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        pairs = write_dataset(folder, videos, frames)
        costs = {"vmaf_v0.6.1": run_together([raw_vmaf_command(*pair) for pair in pairs], at_once=usable_cores())}
        for encoder in encoders:
            train = [*DEEPVQUE, "train", name, "--encoder", encoder, "--overwrite"]
            train += ["--cache", str(folder / "cache"), "-o", str(folder / "model")]
            costs[f"train, {encoder}"] = run_process(train)
            costs[f"refit, {encoder}"] = run_process(train)
        if evaluate:
            outputs = "--cache", folder / "empty", "-o", folder / "report.html"
            costs["evaluate"] = run_process([*DEEPVQUE, "evaluate", name, *outputs])
    show(f"{videos} raw videos of {SIZE} and {frames} frames", costs, beside=["vmaf_v0.6.1"])


if __name__ == "__main__":
    training_speed()
