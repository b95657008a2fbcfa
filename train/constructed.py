"""Changes whose effect on quality is known without a teacher: enhancement gains nothing, and gross faults are bad.

VMAF rewards the first kind, is blind to several of the second and overrates held frames, so none is learned from it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import convolve1d, gaussian_filter

from deepvque.video import Picture, Plane

Planes = tuple[np.ndarray, np.ndarray, np.ndarray]  # Y, U and V, each (frames, rows, columns) of 8-bit levels


def planes_of(pictures: Sequence[Picture]) -> Planes:
    y, u, v = (np.stack([getattr(picture, name).levels() for picture in pictures]) for name in "yuv")
    return y, u, v


def pictures_of(planes: Planes) -> list[Picture]:
    rounded = [np.rint(plane).clip(0, 255).astype(np.uint8) for plane in planes]
    return [Picture(*(Plane(plane, plane.shape[1]) for plane in frame)) for frame in zip(*rounded, strict=True)]


def rounded_again(source: Planes, random: np.random.Generator) -> list[Picture]:
    """As a conversion to another range or matrix leaves it, which nobody can see."""
    planes = [plane + random.uniform(-0.3, 0.3) + random.random(plane.shape, np.float32) - 0.5 for plane in source]
    return [Picture(*(Plane(plane, plane.shape[1]) for plane in frame)) for frame in zip(*planes, strict=True)]


def enhancements(encode: Planes, random: np.random.Generator) -> Iterator[tuple[str, Planes]]:
    """None may score better than `encode`."""
    y, u, v = encode
    pivot = random.choice([128, y.mean()])
    yield "more contrast", (pivot + (y - pivot) * random.uniform(1.03, 1.25), u, v)
    blurred = gaussian_filter(y, random.uniform(0.8, 2.5), axes=(1, 2), truncate=2.5)
    yield "sharpened", (y + random.uniform(0.3, 1.5) * (y - blurred), u, v)


def lower_frame_rate(encode: Planes, random: np.random.Generator) -> tuple[Planes, float]:
    """Each frame held for two to four, and the share of the encode's score that this should keep.

    Halving the rate costs VMAF about 40% of its score on AVT-VQDB-UHD-1, and the viewers there under 10% of theirs.
    """
    length = int(random.integers(2, 5))
    y, u, v = (plane[np.arange(len(plane)) // length * length] for plane in encode)
    return (y, u, v), 1 - 0.12 * (length - 1)


def gross_faults(source: Planes, random: np.random.Generator) -> Iterator[tuple[str, Planes, float]]:
    """Each with the highest score that it may get. A fault is left out where this scene would hide it."""
    y, u, v = source
    if y.mean() > 70:
        swing = random.uniform(0.025, 0.06) * (-1) ** np.arange(len(y), dtype=np.float32)[:, None, None]
        yield "flicker", (16 + (y - 16) * (1 + swing), u, v), 70
        yield "black", (np.full_like(y, 16), np.full_like(u, 128), np.full_like(v, 128)), 4
    if np.hypot(u - 128, v - 128).mean() > 10:
        yield "no colour", (y, np.full_like(u, 128), np.full_like(v, 128)), 72
        yield "wrong colours", (y, v, u), 62
    yield "heavy noise", (y + random.uniform(40, 60) * random.standard_normal(y.shape, np.float32), u, v), 22
    yield "banding", (y // 16 * 16 + 8, u, v), 79
    softened = _half_size_and_back(y)
    if (softened - y).std() > 0.7:
        yield "half size", (softened, u, v), 92
    side = round(np.sqrt(0.01 * y[0].size))
    top, left = random.integers(np.subtract(y.shape[1:], side))
    covered, level = y.copy(), random.uniform(16, 235)
    covered[:, top : top + side, left : left + side] = level
    if np.abs(y[:, top : top + side, left : left + side] - level).mean() > 20:
        yield "solid patch", (covered, u, v), 85


def _half_size_and_back(luma: np.ndarray) -> np.ndarray:
    bicubic = np.array([-3, -9, 29, 111, 111, 29, -9, -3], np.float32) / 256
    for axis in (1, 2):
        halved = convolve1d(luma, bicubic, axis, mode="wrap")
        np.moveaxis(halved, axis, 0)[1::2] = 0
        luma = 2 * convolve1d(halved, bicubic, axis, mode="wrap", origin=-1)
    return luma
