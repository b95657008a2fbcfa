"""Changes whose effect on quality is known without a teacher: enhancement gains nothing, and gross faults are bad.

VMAF rewards the first kind, is blind to several of the second and overrates held frames, so none is learned from it.
"""

from collections.abc import Iterator, Sequence

import av
import numpy as np
from scipy.ndimage import gaussian_filter

from deepvque.video import Picture, Plane
from train.data.damage import round_trip

Planes = tuple[np.ndarray, np.ndarray, np.ndarray]  # Y, U and V, each (frames, rows, columns) of 8-bit levels

_COST_OF_A_REPEAT = 0.08  # a share of the score: see `lower_frame_rate`
_ROOM_AROUND_COST = 0.02
# What a scene needs for a change to show in it, in 8-bit levels. In any other, the change would teach a false label.
_VISIBLE_MOTION = 0.7  # the mean change in three frames
_BRIGHT_LUMA = 70
_VISIBLE_CHROMA = 10  # the mean distance from grey
_VISIBLE_SOFTENING = 0.6  # the RMS of the detail that is lost
_VISIBLE_PATCH = 20  # its mean difference from what it covers
# The most that each fault may score. Each lies a little under its limit in `eval.accuracy.laws`, for other footage.
_CEILINGS = {
    "flicker": 70,
    "black": 4,
    "no colour": 72,
    "wrong colours": 62,
    "heavy noise": 22,
    "banding": 79,
    "half size": 91,
    "solid patch": 85,
}


def planes_of(pictures: Sequence[Picture]) -> Planes:
    y, u, v = (np.stack([getattr(picture, name).levels() for picture in pictures]) for name in "yuv")
    return y, u, v


def pictures_of(planes: Planes) -> list[Picture]:
    return _as_pictures([np.rint(plane).clip(0, 255).astype(np.uint8) for plane in planes])


def _as_pictures(planes: Sequence[np.ndarray]) -> list[Picture]:
    return [Picture(*(Plane(plane, plane.shape[1]) for plane in frame)) for frame in zip(*planes, strict=True)]


def rounded_again(source: Planes, random: np.random.Generator) -> list[Picture]:
    """As a conversion to another range or matrix leaves it, which nobody can see."""
    planes = [plane + random.uniform(-0.3, 0.3) + random.random(plane.shape, np.float32) - 0.5 for plane in source]
    return _as_pictures(planes)


def enhancements(encode: Planes, random: np.random.Generator) -> Iterator[tuple[str, Planes]]:
    """None may score better than `encode`."""
    y, u, v = encode
    pivot = random.choice([128, y.mean()])
    yield "more contrast", (pivot + (y - pivot) * random.uniform(1.03, 1.25), u, v)
    blurred = gaussian_filter(y, random.uniform(0.8, 2.5), axes=(1, 2), truncate=2.5)
    yield "sharpened", (y + random.uniform(0.3, 1.5) * (y - blurred), u, v)
    if random.random() < 0.5:
        yield "noise added", (y + random.uniform(1.5, 6) * random.standard_normal(y.shape, np.float32), u, v)


def lower_frame_rate(video: Planes, random: np.random.Generator) -> tuple[Planes, tuple[float, float]]:
    """Each frame shown two to four times, and the least and most of the video's score that this should keep.

    Halving the rate costs VMAF about 40% of its score on AVT-VQDB-UHD-1, and the viewers there under 10% of theirs.
    """
    length = int(random.integers(2, 5))
    first = random.integers(length)
    shown = ((np.arange(len(video[0])) + length // 2 - first) // length * length + first).clip(0, len(video[0]) - 1)
    moves = np.abs(gaussian_filter(video[0][3, ::2, ::2] - video[0][0, ::2, ::2], 1)).mean() > _VISIBLE_MOTION
    share = 1 - _COST_OF_A_REPEAT * (length - 1)
    most = share + _ROOM_AROUND_COST if moves else 1.0
    return (video[0][shown], video[1][shown], video[2][shown]), (share - _ROOM_AROUND_COST, most)


def gross_faults(source: Planes, random: np.random.Generator) -> Iterator[tuple[str, Planes, float]]:
    """Each with the highest score that it may get. A fault is left out where this scene would hide it."""
    for name, planes in _visible_faults(source, random):
        yield name, planes, _CEILINGS[name]


def _visible_faults(source: Planes, random: np.random.Generator) -> Iterator[tuple[str, Planes]]:
    y, u, v = source
    if y.mean() > _BRIGHT_LUMA:
        swing = random.uniform(0.025, 0.06) * (-1) ** np.arange(len(y), dtype=np.float32)[:, None, None]
        yield "flicker", (16 + (y - 16) * (1 + swing), u, v)
        yield "black", (np.full_like(y, 16), np.full_like(u, 128), np.full_like(v, 128))
    if np.hypot(u - 128, v - 128).mean() > _VISIBLE_CHROMA:
        yield "no colour", (y, np.full_like(u, 128), np.full_like(v, 128))
        yield "wrong colours", (y, v, u)
    yield "heavy noise", (y + random.uniform(40, 60) * random.standard_normal(y.shape, np.float32), u, v)
    yield "banding", (y // 16 * 16 + 8, u, v)
    grey = [av.VideoFrame.from_ndarray(frame.astype(np.uint8), "gray") for frame in y]
    softened = np.stack([frame.to_ndarray() for frame in round_trip(grey, 2)]).astype(np.float32)
    if (softened - y).std() > _VISIBLE_SOFTENING:
        yield "half size", (softened, u, v)
    level = random.uniform(16, 235)
    square = _square(y, 0.01, random)
    covered = y.copy()
    covered[:, *square] = level
    if np.abs(y[:, *square] - level).mean() > _VISIBLE_PATCH:
        yield "solid patch", (covered, u, v)


def stains(source: Planes, random: np.random.Generator) -> tuple[Planes, Planes]:
    """A square of the wrong hue in two frames, and the same in all frames, which may not score better."""
    y, u, v = source
    shift = random.uniform(12, 24) * np.exp(2j * np.pi * random.random())  # U + iV
    square = _square(u, 0.04, random)
    brief, lasting = np.zeros((2, *u.shape), np.complex64)
    brief[3:5, *square] = shift
    lasting[:, *square] = shift
    return (y, u + brief.real, v + brief.imag), (y, u + lasting.real, v + lasting.imag)


def _square(plane: np.ndarray, share_of_area: float, random: np.random.Generator) -> tuple[slice, slice]:
    side = round(np.sqrt(share_of_area * plane[0].size))
    top, left = random.integers(np.subtract(plane.shape[1:], side))
    return slice(top, top + side), slice(left, left + side)
