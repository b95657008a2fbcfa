"""From decoded planes to the signals that the features read, at any size.

A plane is halved by 2x2 means while it is at least twice too large, and any ratio left is bicubic.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from deepvque.features.architecture import FINE_TAP, Architecture, Size, Stream
from deepvque.features.cpu.lanes import LANES, TILE, dot_tile, kernel, load_pairs, splat, store
from deepvque.features.cpu.workspace import Workspace, aligned_zeros
from deepvque.video.picture import Picture, Plane

# signal = (8-bit level - MID_LEVEL) / LEVELS_PER_UNIT. Centring keeps float32 variances accurate.
MID_LEVEL = 128
LEVELS_PER_UNIT = 64


def resample(plane: Plane, out: np.ndarray, workspace: Workspace) -> np.ndarray:
    """Fill the float32 array `out` with the plane's signal, at the size of `out`."""
    samples, width = plane.samples, plane.width
    gain, offset = to_signal(plane)
    if (len(samples), width) == out.shape:
        _convert(samples, gain, offset, out)
        return out
    # An odd side is halved with its last line doubled, so the picture ends inside the last sample.
    extent_y, extent_x = float(len(samples)), float(width)
    while extent_y >= 2 * out.shape[0] and extent_x >= 2 * out.shape[1]:
        extent_y, extent_x = extent_y / 2, extent_x / 2
        if (extent_y, extent_x) == out.shape:
            halve(samples, width, gain, offset, out)
            return out
        half = workspace.array(("half", width), (len(samples) + 1) // 2, (width + 1) // 2)
        halve(samples, width, gain, offset, half)
        samples, width = half, half.shape[1]
        gain, offset = 1.0, 0.0  # they have been applied
    rows, row_weights = bicubic_taps(len(samples), extent_y, out.shape[0])
    _resize(samples, width, gain, offset, rows, row_weights, *_column_bands(width, extent_x, out.shape[1]), out)
    return out


def native_lumas(reference: Picture, distorted: Picture, workspace: Workspace) -> tuple[np.ndarray, np.ndarray]:
    """The signals of a pair's luma at its own size, held in the workspace."""
    signals = workspace.array("native lumas", 2, reference.height, reference.width)
    return resample(reference.y, signals[0], workspace), resample(distorted.y, signals[1], workspace)


def resample_rows(plane: Plane, height: int, chosen: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with only the `chosen` rows of the plane's signal, resized bicubically to `height` rows."""
    if (plane.height, plane.width) == (height, out.shape[1]):
        _convert(plane.samples[chosen], *to_signal(plane), out)
        return
    rows, row_weights = bicubic_taps(plane.height, plane.height, height)
    columns = _column_bands(plane.width, plane.width, out.shape[1])
    _resize(plane.samples, plane.width, *to_signal(plane), rows[chosen], row_weights[chosen], *columns, out)


def to_signal(plane: Plane) -> tuple[float, float]:
    return plane.gain / LEVELS_PER_UNIT, (plane.offset - MID_LEVEL) / LEVELS_PER_UNIT


@lru_cache(maxsize=32)
def bicubic_taps(size: int, extent: float, new_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Source positions and Catmull-Rom weights of each new sample, widened when reducing. Edges repeat."""
    ratio = extent / new_size
    stretch = max(ratio, 1.0)
    centres = (np.arange(new_size)[:, None] + 0.5) * ratio - 0.5
    positions = np.floor(centres - 2 * stretch).astype(np.int64) + 1 + np.arange(int(np.ceil(4 * stretch)))
    x = np.minimum(np.abs(positions - centres) / stretch, 2.0)
    weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
    return positions.clip(0, size - 1), (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@lru_cache(maxsize=32)
def _column_bands(size: int, extent: float, new_size: int) -> tuple[np.ndarray, np.ndarray]:
    """The same taps as one small dense matrix for each LANES new columns, and the column where it starts."""
    positions, weights = bicubic_taps(size, extent, new_size)
    block, lane = np.divmod(np.arange(new_size)[:, None], LANES)
    starts = positions[::LANES, 0].copy()
    within = positions - starts[block]
    bands = aligned_zeros((len(starts), within.max() + 1, LANES))
    np.add.at(bands, (block, within, lane), weights)
    return starts, bands


@kernel
def _convert(samples: np.ndarray, gain: float, offset: float, out: np.ndarray) -> None:
    scale, shift = np.float32(gain), np.float32(offset)
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            out[y, x] = np.float32(samples[y, x]) * scale + shift


@kernel
def halve(samples: np.ndarray, width: int, gain: float, offset: float, out: np.ndarray) -> None:
    """2x2 means, times `gain` and plus `offset`."""
    scale, shift = np.float32(gain / 4), np.float32(offset)
    in_vectors = width // 2 // LANES * LANES
    for y in range(out.shape[0]):
        below = min(2 * y + 1, len(samples) - 1)
        for x in range(0, in_vectors, LANES):
            top_left, top_right = load_pairs(samples, 2 * y * samples.shape[1] + 2 * x)
            bottom_left, bottom_right = load_pairs(samples, below * samples.shape[1] + 2 * x)
            total = (top_left + bottom_left) + (top_right + bottom_right)
            store(out, y * out.shape[1] + x, total * splat(scale) + splat(shift))
        upper, lower, row = samples[2 * y], samples[below], out[y]
        for x in range(in_vectors, width // 2):
            row[x] = np.float32((upper[2 * x] + lower[2 * x]) + (upper[2 * x + 1] + lower[2 * x + 1])) * scale + shift
        if width % 2:
            row[width // 2] = np.float32(upper[width - 1] + lower[width - 1]) * (scale + scale) + shift


@kernel
def _resize(
    samples: np.ndarray,
    width: int,
    gain: float,
    offset: float,
    rows: np.ndarray,
    row_weights: np.ndarray,
    starts: np.ndarray,
    bands: np.ndarray,
    out: np.ndarray,
) -> None:
    offsets = np.arange(bands.shape[1])
    tall = np.zeros((TILE, width + len(offsets)), np.float32)
    wide = np.zeros((TILE, len(starts) * LANES), np.float32)
    for top in range(0, len(out), TILE):
        count = min(TILE, len(out) - top)
        for y in range(count):
            row = tall[y]
            for x in range(width):
                row[x] = 0
            for tap in range(rows.shape[1]):
                source = samples[rows[top + y, tap]]
                weight = row_weights[top + y, tap] * np.float32(gain)
                for x in range(width):
                    row[x] += np.float32(source[x]) * weight
        for block in range(len(starts)):
            sums = dot_tile(tall, starts[block], tall.shape[1], offsets, bands, block, splat(offset))
            for y in range(TILE):
                store(wide, y * wide.shape[1] + block * LANES, sums[y])
        for y in range(count):
            row, source_row = out[top + y], wide[y]
            for x in range(len(row)):
                row[x] = source_row[x]


def stream_signal(
    pictures: Sequence[Picture], stream: Stream, viewing_size: Size, workspace: Workspace, role: str = ""
) -> np.ndarray:
    """(frames, planes, rows, columns), held in the workspace."""
    signal = workspace.array((stream.name, role), len(pictures), len(stream.planes), *stream.size(viewing_size))
    for picture, frame in zip(pictures, signal, strict=True):
        for name, out in zip(stream.planes, frame, strict=True):
            resample(getattr(picture, name), out, workspace)
    return signal


def fine_rows(architecture: Architecture, height: int) -> np.ndarray:
    """Of a picture `height` rows high, those that the fine tap reads: a band from the middle of each stretch."""
    band = architecture.streams[0].layers[0].stride[1]
    stretch = band * architecture.fine_step
    starts = np.minimum(np.arange(0, height, stretch) + architecture.fine_step // 2 * band, height - band)
    return (starts[:, None] + np.arange(band)).ravel()


def fine_signal(
    pictures: Sequence[Picture], architecture: Architecture, viewing_size: Size, workspace: Workspace
) -> np.ndarray:
    """Bands of luma at twice the viewing size, as (frames, 1, rows, columns) in the workspace."""
    height, width = 2 * viewing_size[0], 2 * viewing_size[1]
    rows = fine_rows(architecture, height)
    signal = workspace.array(FINE_TAP, len(pictures), 1, len(rows), width)
    for picture, (out,) in zip(pictures, signal, strict=True):
        resample_rows(picture.y, height, rows, out)
    return signal
