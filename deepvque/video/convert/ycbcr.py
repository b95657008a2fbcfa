"""Depth, range, matrix and alpha. The arithmetic is done here, in floats, so that nothing is rounded to 8 bits."""

from functools import lru_cache

import numpy as np

from deepvque.video.frame import Format
from deepvque.video.geometry import scale_plane
from deepvque.video.picture import Picture, Plane
from deepvque.video.tags import LUMA_WEIGHTS, Colour

# Computed planes are uint16, which holds this many steps for each 8-bit level.
_STEPS = 256
# Those that may hold colours outside the gamut have half as many, and reach from level -128 to 384.
_WIDE_STEPS, _WIDE_LOWEST = _STEPS // 2, -128.0
BLACK = np.array([16.0, 128.0, 128.0])
_STRIP_PIXELS = 1 << 15  # keeps a strip's floats in the cache
# A matrix tag can also say to derive the weights from the primaries. These are P3's.
_WEIGHTS = LUMA_WEIGHTS | {"p3": (0.2290, 0.0793)}
KNOWN_MATRICES = frozenset(_WEIGHTS)
# Players take untagged video to be HD from the width of 720p, or above the height of PAL.
_LEAST_HD_WIDTH, _MOST_SD_HEIGHT = 1280, 576


def usual_matrix(width: int, height: int) -> str:
    is_hd = max(width, height) >= _LEAST_HD_WIDTH or min(width, height) > _MOST_SD_HEIGHT
    return "bt709" if is_hd else "bt601"


def to_picture(planes: tuple[Plane, ...], form: Format, colour: Colour) -> Picture:
    """Y'CbCr under the matrix of `colour`. `form` has its range and matrix settled. Plain YUV is not copied."""
    matrix = colour.matrix
    if form.bits == 8 and form.range == "limited" and form.matrix == matrix:  # it is on that scale already
        return Picture(planes[0], planes[1], planes[2], colour=colour)
    if form.family == "rgb":
        gain, offset = luma_scale(form)
        mix = rgb_to_ycbcr(matrix) / 219
        return Picture(*_mixed(planes[:3], mix * gain, mix.sum(axis=1) * (offset - 16) + BLACK), colour=colour)
    y = Plane(planes[0].samples, planes[0].width, *luma_scale(form))
    if form.family == "grey":
        neutral = _neutral_chroma((y.width + 1) // 2, (y.height + 1) // 2)
        return Picture(y, neutral, neutral, colour=colour)
    gain = 224 / (2**form.bits - 1) if form.range == "full" else 2.0 ** (8 - form.bits)
    u, v = (Plane(plane.samples, plane.width, gain, 128 - gain * 2 ** (form.bits - 1)) for plane in planes[1:3])
    picture = Picture(y, u, v, colour=colour)
    if form.matrix in (None, matrix):
        return picture
    return _change_matrix(picture, rgb_to_ycbcr(matrix) @ np.linalg.inv(rgb_to_ycbcr(form.matrix)))


def to_levels(rgb: np.ndarray, matrix: str) -> np.ndarray:
    """From R'G'B' in 0..1 to Y'CbCr on the 8-bit limited-range scale, along the last axis."""
    return rgb @ rgb_to_ycbcr(matrix).T + BLACK


def is_opaque(alpha: Plane, bits: int) -> bool:
    return bool(alpha.samples[:, : alpha.width].min() >= 2**bits - 1)


def over_grey(picture: Picture, alpha: Plane, bits: int) -> Picture:
    """The picture as seen on mid grey, against which both dark and light drawings show."""
    planes = []
    for plane in picture.planes:
        cover = scale_plane(alpha, plane.width, plane.height).levels() / (2**bits - 1)
        planes.append(wide_plane(wide_samples((plane.levels() - 128) * cover + 128)))
    return picture.with_planes(planes)


def wide_samples(levels: np.ndarray) -> np.ndarray:
    """Levels as the samples of a `wide_plane`."""
    steps = levels * _WIDE_STEPS
    steps += 0.5 - _WIDE_LOWEST * _WIDE_STEPS
    return steps.clip(0, 65535, out=steps).astype(np.uint16)


def wide_plane(samples: np.ndarray, width: int | None = None) -> Plane:
    return Plane(samples, width or samples.shape[1], 1 / _WIDE_STEPS, _WIDE_LOWEST)


def strips(height: int, pixels_in_a_row: int) -> list[slice]:
    rows = max(_STRIP_PIXELS // pixels_in_a_row, 1)
    return [slice(top, top + rows) for top in range(0, height, rows)]


def luma_scale(form: Format) -> tuple[float, float]:
    """The gain and the offset of luma, and of R', G' and B'."""
    return (219 / (2**form.bits - 1), 16.0) if form.range == "full" else (2.0 ** (8 - form.bits), 0.0)


@lru_cache
def rgb_to_ycbcr(matrix: str) -> np.ndarray:
    """From R'G'B' in 0..1 to 8-bit limited-range levels, less those of black."""
    red, blue = _WEIGHTS[matrix]
    luma = np.array([red, 1 - red - blue, blue])
    return np.stack([219 * luma, 112 * (np.eye(3)[2] - luma) / (1 - blue), 112 * (np.eye(3)[0] - luma) / (1 - red)])


@lru_cache(maxsize=2)
def _neutral_chroma(width: int, height: int) -> Plane:
    return Plane(np.full((height, width), 128, np.uint8), width)


def _change_matrix(picture: Picture, change: np.ndarray) -> Picture:
    """Grey is the same under every matrix, so chroma follows from chroma alone, and luma gets a correction from it."""
    y, u, v = picture.planes
    mix = change[:, 1:]
    correction, u, v = _mixed((u, v), mix * u.gain, mix.sum(axis=1) * (u.offset - 128) + 128)
    correction = scale_plane(correction, y.width, y.height)
    (y,) = _mixed((y, correction), np.array([[y.gain, correction.gain]]), np.array([y.offset - 128]))
    return picture.with_planes((y, u, v))


def _mixed(planes: tuple[Plane, ...], weights: np.ndarray, offsets: np.ndarray) -> list[Plane]:
    """Planes of the levels `weights @ samples + offsets`."""
    height, width = planes[0].height, planes[0].width
    weights = (weights * _STEPS).astype(np.float32)
    offsets = (offsets[:, None] * _STEPS + 0.5).astype(np.float32)
    out = np.empty((len(weights), height, width), np.uint16)
    for rows in strips(height, 2 * width):  # for its floats before and after the mix
        strip = np.stack([plane.samples[rows, :width] for plane in planes], dtype=np.float32)
        levels = weights @ strip.reshape(len(planes), -1)
        levels += offsets
        out[:, rows] = levels.clip(0, 65535, out=levels).reshape(len(weights), -1, width)
    return [Plane(samples, width, 1 / _STEPS) for samples in out]
