"""From decoded planes to the signals that the features read, at any size.

A plane is halved by 2x2 means while it is at least twice too large, and any ratio left is bicubic.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from deepvque.features.architecture import FINE_TAP, Architecture, Size, Stream
from deepvque.features.cpu.workspace import Workspace, aligned_zeros
from deepvque.kernels import inlined, kernel
from deepvque.kernels.lanes import LANES, TILE, dot_tile, load, load_pairs, multiply_add, splat, store, store_first
from deepvque.video.picture import Picture, Plane

# signal = (8-bit level - MID_LEVEL) / LEVELS_PER_UNIT. Centring keeps float32 variances accurate.
MID_LEVEL = 128
LEVELS_PER_UNIT = 64


def resample(plane: Plane, out: np.ndarray, workspace: Workspace) -> np.ndarray:
    """Fill the float32 array `out` with the plane's signal, at the size of `out`."""
    samples, width = plane.samples, plane.width
    gain, offset = to_signal(plane)
    if np.may_share_memory(samples, out):  # it was shrunk straight into its place
        return out
    if (len(samples), width) == out.shape:
        _convert(samples, np.arange(len(out)), gain, offset, out)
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
    rows = bicubic_taps(len(samples), extent_y, out.shape[0])
    _resized(samples, width, (gain, offset), rows, _column_bands(width, extent_x, out.shape[1]), out, workspace)
    return out


def native_lumas(reference: Picture, distorted: Picture, workspace: Workspace) -> tuple[np.ndarray, np.ndarray]:
    """The signals of a pair's luma at its own size, held in the workspace."""
    signals = workspace.array("native lumas", 2, reference.height, reference.width)
    return resample(reference.y, signals[0], workspace), resample(distorted.y, signals[1], workspace)


def resample_rows(plane: Plane, height: int, chosen: np.ndarray, out: np.ndarray, workspace: Workspace) -> None:
    """Fill `out` with only the `chosen` rows of the plane's signal, resized bicubically to `height` rows."""
    if (plane.height, plane.width) == (height, out.shape[1]):
        _convert(plane.samples, chosen, *to_signal(plane), out)
        return
    rows, row_weights = bicubic_taps(plane.height, plane.height, height)
    columns = _column_bands(plane.width, plane.width, out.shape[1])
    _resized(plane.samples, plane.width, to_signal(plane), (rows[chosen], row_weights[chosen]), columns, out, workspace)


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
def _convert(samples: np.ndarray, rows: np.ndarray, gain: float, offset: float, out: np.ndarray) -> None:
    scale, shift = np.float32(gain), np.float32(offset)
    for y in range(out.shape[0]):
        source, row = samples[rows[y]], out[y]
        for x in range(len(row)):
            row[x] = np.float32(source[x]) * scale + shift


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


def _resized(
    samples: np.ndarray,
    width: int,
    to_signal: tuple[float, float],
    rows: tuple[np.ndarray, np.ndarray],
    columns: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
    workspace: Workspace,
) -> None:
    offsets = np.arange(columns[1].shape[1])
    tall = workspace.array("resized rows", TILE, ((width + len(offsets)) // LANES + 1) * LANES)
    _resize(samples, width, *to_signal, *rows, *columns, offsets, tall, out)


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
    offsets: np.ndarray,
    tall: np.ndarray,
    out: np.ndarray,
) -> None:
    """Down and then across, TILE rows at a time."""
    new_height, new_width = out.shape
    tall[:] = 0  # beyond the width it meets weights of zero, and must be finite
    for top in range(0, new_height, TILE):
        count = min(TILE, new_height - top)
        for y in range(count):
            _mix_rows(samples, width, rows[top + y], row_weights[top + y], np.float32(gain), tall[y])
        for block in range(len(starts)):
            sums = dot_tile(tall, starts[block], tall.shape[1], offsets, bands, block, splat(offset))
            for y in range(TILE):
                if y < count:
                    store_first(out, (top + y) * new_width + block * LANES, new_width - block * LANES, sums[y])


@inlined
def _mix_rows(samples: Any, width: int, rows: Any, weights: Any, gain: Any, out: Any) -> None:
    step = 4 * LANES
    if width < step:
        for x in range(width):
            out[x] = 0
            for tap in range(len(rows)):
                out[x] += np.float32(samples[rows[tap], x]) * (weights[tap] * gain)
        return
    for left in range(0, width, step):
        x = min(left, width - step)  # the last step overlaps the one before
        a = b = c = d = splat(0.0)
        for tap in range(len(rows)):
            at, weight = rows[tap] * samples.shape[1] + x, splat(weights[tap] * gain)
            a = multiply_add(load(samples, at), weight, a)
            b = multiply_add(load(samples, at + LANES), weight, b)
            c = multiply_add(load(samples, at + 2 * LANES), weight, c)
            d = multiply_add(load(samples, at + 3 * LANES), weight, d)
        for number, sums in enumerate((a, b, c, d)):
            store(out, x + number * LANES, sums)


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
        resample_rows(picture.y, height, rows, out, workspace)
    return signal
