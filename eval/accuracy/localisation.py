"""Find planted defects: python -m eval.accuracy.localisation VIDEO [VIDEO ...] [--trials N] [--seed N]

Each trial takes 24 frames of one of the videos and damages a box of 100 to 300 pixels a side in 16 to 20 of them.
"""

import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import av
import click
import numpy as np
from scipy import ndimage
from skimage.metrics import structural_similarity

import deepvque
from deepvque.cli import figures

KINDS = ("blur", "noise", "blocks", "colour", "freeze")
FRAMES = 24
Planes = list[np.ndarray]  # Y, U and V of 4:2:0 video, each (frames, rows, columns)


@dataclass(frozen=True)
class Defect:
    kind: str
    frames: slice
    rows: slice
    columns: slice

    def within(self, plane: int, margin: int = 0) -> tuple[slice, ...]:
        """Its samples in one plane."""
        step = 2 if plane else 1
        sides = (slice(max(s.start - margin, 0) // step, (s.stop + margin) // step) for s in (self.rows, self.columns))
        return self.frames, *sides


def plant(clip: Planes, kind: str, rng: np.random.Generator) -> tuple[Planes, Defect]:
    def span(size: int, least: int, most: int, unit: int) -> slice:
        length = int(rng.integers(least, most + 1)) // unit * unit
        start = int(rng.integers(size - length + 1)) // unit * unit
        return slice(start, start + length)

    count, height, width = clip[0].shape
    defect = Defect(kind, span(count, 16, 20, 1), span(height, 100, min(300, height), 2), span(width, 100, 300, 2))
    damaged = [plane.copy() for plane in clip]
    strength = rng.uniform(1, 2)
    hue = rng.uniform(0, 2 * np.pi)
    for index, plane in enumerate(damaged):
        part = plane[defect.within(index)].astype(np.float32)
        step = 2 if index else 1
        if kind == "blur":
            part = ndimage.gaussian_filter(part, 2.5 * strength / step, axes=(1, 2))
        elif kind == "noise" and not index:
            part += rng.normal(0, 10 * strength, part.shape)
        elif kind == "blocks":
            side = round(4 * strength) * 2 // step
            rows, columns = (np.arange(size) // side * side + side // 2 for size in part.shape[1:])
            means = ndimage.uniform_filter(part, side, axes=(1, 2))
            part = means.take(rows, 1, mode="clip").take(columns, 2, mode="clip")
        elif kind == "colour" and index:
            part += 12 * strength * (np.cos(hue), np.sin(hue))[index - 1]
        elif kind == "freeze":
            part[:] = part[0]
        plane[defect.within(index)] = np.rint(part).clip(0, 255)
    return damaged, defect


def as_y4m(clip: Planes) -> io.BytesIO:
    header = "YUV4MPEG2 W{2} H{1} F25:1 C420jpeg\n".format(*clip[0].shape).encode()
    frames = (part for planes in zip(*clip, strict=True) for part in (b"FRAME\n", *map(np.ndarray.tobytes, planes)))
    return io.BytesIO(b"".join([header, *frames]))


def judged(
    distortion: np.ndarray, frame: np.ndarray, y: np.ndarray, x: np.ndarray, defect: Defect
) -> tuple[bool, float]:
    """Whether the peak is inside the defect, and the IoU with it of the cells above a quarter of the peak just then."""
    during, down, across = (
        (centres >= span.start - 0.5) & (centres < span.stop - 0.5)
        for centres, span in zip((frame, y, x), (defect.frames, defect.rows, defect.columns), strict=True)
    )
    moment, row, column = np.unravel_index(distortion.argmax(), distortion.shape)
    found = distortion[moment] > distortion.max() / 4
    truth = np.outer(down, across)
    return bool(during[moment] and truth[row, column]), (found & truth).sum() / (found | truth).sum()


def ssim_map(clip: Planes, damaged: Planes, defect: Defect, side: int) -> tuple[np.ndarray, ...]:
    """1 - SSIM, summed over Y, U and V, and averaged over 4 frames and half-overlapping windows as our map is."""
    count, height, width = clip[0].shape
    half = side // 2
    rows, columns = np.arange(half, height, half), np.arange(half, width, half)
    cells = np.zeros((count // 4, len(rows), len(columns)))
    for index, (plane, other) in enumerate(zip(clip, damaged, strict=True)):
        frames, down, across = defect.within(index, margin=32)  # farther away, it is exactly 0
        loss = np.zeros((len(cells), *plane.shape[1:]), np.float32)
        step = 2 if index else 1
        for frame in range(frames.start, frames.stop):
            pair = plane[frame, down, across].astype(np.float32), other[frame, down, across].astype(np.float32)
            loss[frame // 4, down, across] += 1 - structural_similarity(*pair, data_range=255, full=True)[1]
        loss[:, down, across] = ndimage.uniform_filter(loss[:, down, across], side // step, axes=(1, 2))
        cells += loss[:, rows // step][:, :, columns // step]
    return cells, np.arange(len(cells)) * 4 + 1.5, rows - 0.5, columns - 0.5


def clips_of(path: str) -> Iterator[Planes]:
    """Consecutive stretches, starting over at the end."""
    while True:
        with av.open(path) as container:
            frames = (frame.to_ndarray(format="yuv420p") for frame in container.decode(video=0))
            while len(stretch := list(islice(frames, FRAMES))) == FRAMES:
                luma, chroma = np.split(np.stack(stretch), [len(stretch[0]) * 2 // 3], axis=1)
                yield [luma, *chroma.reshape(FRAMES, 2, luma.shape[1] // 2, -1).swapaxes(0, 1)]


def trials(videos: list[str], count: int, seed: int) -> Iterator[tuple[Planes, Planes, Defect]]:
    rng = np.random.default_rng(seed)
    sources = [clips_of(video) for video in videos]
    for trial in range(count):
        turn, kind = divmod(trial, len(KINDS))
        if not kind:
            clip = next(sources[turn % len(sources)])
        yield clip, *plant(clip, KINDS[kind], rng)


def summary(outcomes: list[tuple[bool, float]]) -> str:
    is_inside, overlaps = zip(*outcomes, strict=True)
    return f"{np.mean(is_inside):.0%}; {np.median(overlaps):.2f}"


@click.command(context_settings={"show_default": True})
@click.argument("videos", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--trials", "count", type=click.IntRange(len(KINDS)), default=100)
@click.option("--seed", default=1)
def main(videos: tuple[str, ...], count: int, seed: int) -> None:
    outcomes = defaultdict(list)
    for clip, damaged, defect in trials(list(videos), count, seed):
        maps: dict[str, tuple[np.ndarray, ...]] = {}
        for model in ("paper", "default"):
            found = deepvque.heatmap(as_y4m(clip), as_y4m(damaged), model=model, offset=0, threads=1)
            maps[model] = found.distortion, found.frame, found.y, found.x
        maps["SSIM"] = ssim_map(clip, damaged, defect, found.window)
        for name, (distortion, frame, y, x) in maps.items():
            for kind in (defect.kind, "all"):
                outcomes[name, kind].append(judged(distortion, frame, y, x, defect))
    kinds = *KINDS, "all"
    rows = [[name, *(summary(outcomes[name, kind]) for kind in kinds)] for name in ("default", "paper", "SSIM")]
    click.echo(figures.table([["Peak inside; median IoU", *kinds], *rows]), nl=False)


if __name__ == "__main__":
    main()
