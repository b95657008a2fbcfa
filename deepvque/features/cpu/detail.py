"""The detail that is too fine for the encoder, measured on every pixel of a pair at its own size.

Each halving of a plane, an octave, drops three differences from every 2x2 block: across, down and diagonal.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from deepvque.features.architecture import DETAIL_FEATURES, Detail, Size
from deepvque.features.cpu.resample import LEVELS_PER_UNIT, MID_LEVEL, resample, to_signal
from deepvque.features.cpu.workspace import Workspace
from deepvque.kernels import inlined, kernel
from deepvque.kernels.lanes import (
    LANES,
    first_lanes,
    load,
    load_pairs,
    multiply_add,
    prefetch,
    splat,
    square_root,
    store,
    total,
)
from deepvque.video.picture import FramePair, Plane

# A cell has five mean squares: of the reference's straight and diagonal differences, of the distorted picture's, and
# of all three in the error. The reference has no error, so all of that counts as added.
_SQUARES = 5
_OF_REFERENCE = 2
_NEAR_ENOUGH = 1.2  # a plane that is larger than a zoom's size by no more than this is not halved again for it


@lru_cache(maxsize=64)
def octave_weights(rows: int, viewing_rows: int, zooms: tuple[float, ...]) -> np.ndarray:
    """(octaves, zooms): how the squares of a plane's octaves add up to those of the plane at each zoom.

    Finer octaves count for less, and a smooth slope measures the same whatever the plane's size.
    """
    ratios = rows / viewing_rows / np.array([zooms])
    while ratios[-1].max() > _NEAR_ENOUGH:
        ratios = np.vstack([ratios, ratios[-1] / 2])
    weights = np.minimum(1, ratios**-2)
    weights[1:] *= ratios[:-1] > _NEAR_ENOUGH
    return (weights / (weights / ratios**2).sum(axis=0)).astype(np.float32)


@lru_cache(maxsize=64)
def cell_spans(blocks: int, viewing_size: int, cell: int) -> np.ndarray:
    """(cells, 2): the first block of each cell along one side, and the one after its last. No cell is empty."""
    edges = np.minimum(np.arange(0, viewing_size + cell, cell), viewing_size) * blocks // viewing_size
    return np.column_stack([edges[:-1], np.maximum(edges[1:], edges[:-1] + 1)])


def detail_features(
    pair: FramePair, detail: Detail, size: Size, places: dict[str, list[np.ndarray]], workspace: Workspace
) -> tuple[np.ndarray, dict[str, list[Plane]]]:
    """(2, 1, rows, columns, channels), of the reference and the copy, in the workspace; and its planes, by name.

    Measuring and shrinking share one reading of the pixels: the planes come back as far halved as resampling them
    into their `places` would, and are there already if they fit.
    """
    rows, columns = (-(-extent // detail.side) for extent in size)
    squares = workspace.array(detail, 2, 1, rows, columns, detail.tap().channels)
    _clear(squares)
    halved: dict[str, list[Plane]] = {}
    for name in detail.planes:
        planes = [getattr(pair.reference, name), getattr(pair.distorted, name)]
        cells = _Cells(squares[0, 0], squares[1, 0], name, detail, size)
        halved[name] = _measured(planes, cells, places.get(name, []), workspace)
    _take_roots(squares)
    return squares, halved


class _Cells(NamedTuple):
    """Where one plane's squares go."""

    reference: np.ndarray
    distorted: np.ndarray
    plane_name: str
    detail: Detail
    viewing_size: Size


def _measured(planes: list[Plane], cells: _Cells, small: list[np.ndarray], workspace: Workspace) -> list[Plane]:
    wanted = small[0].shape if small else cells.viewing_size
    reference, distorted = planes
    is_on_the_way = (distorted.height, distorted.width) == (reference.height, reference.width)
    if not is_on_the_way:  # chroma that is sampled otherwise
        resized = workspace.array("resized detail", reference.height, reference.width)
        distorted = _as_plane(resample(distorted, resized, workspace))
    for octave, weights in enumerate(octave_weights(reference.height, cells.viewing_size[0], cells.detail.zooms)):
        rows, columns = reference.height // 2, reference.width // 2
        if not columns:  # a tall strip runs out of them first
            break
        is_exact = reference.height % 2 == reference.width % 2 == 0
        is_on_the_way &= is_exact and rows >= wanted[0] and columns >= wanted[1]
        shape = rows, max(columns, LANES)
        fits = small and is_on_the_way and shape == wanted
        halves = tuple(small if fits else workspace.array(("octave", octave, cells.plane_name), 2, *shape))
        _add_squares(
            _wide_enough(reference.samples),
            _wide_enough(distorted.samples),
            (*to_signal(reference), *to_signal(distorted)),
            cell_spans(rows, cells.viewing_size[0], cells.detail.side),
            cell_spans(columns, cells.viewing_size[1], cells.detail.side),
            _channels_of_squares(weights, cells),
            workspace.array("sums of squares", _SQUARES, (shape[1] // LANES + 2) * LANES),
            (cells.reference, cells.distorted),
            halves,
        )
        reference, distorted = _as_plane(halves[0], columns), _as_plane(halves[1], columns)
        if is_on_the_way:
            planes = [reference, distorted]
    return planes


def _as_plane(signal: np.ndarray, width: int | None = None) -> Plane:
    return Plane(signal, width or signal.shape[1], gain=LEVELS_PER_UNIT, offset=MID_LEVEL)


def _channels_of_squares(weights: np.ndarray, cells: _Cells) -> np.ndarray:
    """(squares, channels): what each adds to the channels of its picture, by the weights of the zooms."""
    shares = np.zeros((_SQUARES, cells.reference.shape[-1]), np.float32)
    zooms = (cells.detail.planes.index(cells.plane_name) * len(weights) + np.arange(len(weights))) * DETAIL_FEATURES
    for square, row in enumerate(shares):
        row[zooms + (square if square < _OF_REFERENCE else square - _OF_REFERENCE)] = weights
    return shares


def _wide_enough(samples: np.ndarray) -> np.ndarray:
    """For one vector of blocks."""
    if samples.shape[1] >= 2 * LANES:
        return samples
    wide = np.zeros((len(samples), 2 * LANES), samples.dtype)
    _copy_rows(samples, wide)
    return wide


@kernel
def _copy_rows(samples: np.ndarray, out: np.ndarray) -> None:
    for y in range(len(samples)):
        for x in range(samples.shape[1]):
            out[y, x] = samples[y, x]


@kernel
def _clear(squares: np.ndarray) -> None:
    for at in range(0, squares.size, LANES):
        store(squares, at, splat(0.0))


@kernel
def _take_roots(squares: np.ndarray) -> None:
    for at in range(0, squares.size, LANES):
        store(squares, at, square_root(load(squares, at)))


@kernel
def _add_squares(
    reference: np.ndarray,
    distorted: np.ndarray,
    to_signals: tuple[float, float, float, float],
    down: np.ndarray,
    across: np.ndarray,
    channels: np.ndarray,
    sums: np.ndarray,
    out: tuple[np.ndarray, np.ndarray],
    halves: tuple[np.ndarray, np.ndarray],
) -> None:
    """Add one octave's mean squares to the channels of each zoom, and fill `halves` with the two planes' signals.

    The squares are summed in the reference's steps, and brought to the signal's scale once for each cell.
    """
    blocks = halves[0].shape[1]
    scale_a, offset_a = splat(to_signals[0] / 4), splat(to_signals[1])
    scale_b, offset_b = splat(to_signals[2] / 4), splat(to_signals[3])
    ratio = splat(to_signals[2] / to_signals[0])
    for row in range(len(down)):
        top, bottom = down[row, 0], down[row, 1]
        for at in range(0, sums.size, LANES):
            store(sums, at, splat(0.0))
        for y in range(top, bottom):
            for left in range(0, blocks, LANES):
                x = min(left, blocks - LANES)  # the last vector overlaps the one before, and so stays inside the row
                a, b = _block(reference, y, x), _block(distorted, y, x)
                store(halves[0], y * blocks + x, a[0] * scale_a + offset_a)
                store(halves[1], y * blocks + x, b[0] * scale_b + offset_b)
                _add_block(a[1:], (b[1] * ratio, b[2] * ratio, b[3] * ratio), sums, left)
        for square in range(_SQUARES):
            at = square * sums.shape[1]
            store(sums, at + blocks - LANES, load(sums, at + (blocks - 1) // LANES * LANES))
        for column in range(len(across)):
            left, right = across[column, 0], across[column, 1]
            share = np.float32((to_signals[0] / 4) ** 2 / ((right - left) * (bottom - top)))
            _add_cell(sums, left, right, share, channels, out, (row * len(across) + column) * LANES)


@inlined
def _block(samples: Any, y: int, x: int) -> Any:
    """The sum of each of LANES 2x2 blocks, and its differences across, down and diagonally."""
    start = 2 * (y * samples.shape[1] + x)
    prefetch(samples, start + 2 * samples.shape[1])
    prefetch(samples, start + 3 * samples.shape[1])
    top_left, top_right = load_pairs(samples, start)
    bottom_left, bottom_right = load_pairs(samples, start + samples.shape[1])
    left, right = top_left + bottom_left, top_right + bottom_right
    down_left, down_right = top_left - bottom_left, top_right - bottom_right
    return left + right, left - right, down_left + down_right, down_left - down_right


@inlined
def _add_block(a: Any, b: Any, sums: Any, x: int) -> None:
    across_a, down_a, diagonal_a = a
    across_b, down_b, diagonal_b = b
    step = sums.shape[1]
    _add_square(sums, x, (across_a, down_a))
    _add_square(sums, x + step, (diagonal_a,))
    _add_square(sums, x + 2 * step, (across_b, down_b))
    _add_square(sums, x + 3 * step, (diagonal_b,))
    _add_square(sums, x + 4 * step, (across_a - across_b, down_a - down_b, diagonal_a - diagonal_b))


@inlined
def _add_square(sums: Any, at: int, differences: Any) -> None:
    running = load(sums, at)
    for number in range(len(differences)):
        running = multiply_add(differences[number], differences[number], running)
    store(sums, at, running)


@inlined
def _add_cell(sums: Any, left: int, right: int, share: Any, channels: Any, out: Any, at: int) -> None:
    for x in range(left, right, LANES):
        inside = first_lanes(right - x) * splat(share)
        for square in range(_SQUARES):
            side = out[0] if square < _OF_REFERENCE else out[1]
            amount = splat(total(load(sums, square * sums.shape[1] + x) * inside))
            store(side, at, multiply_add(amount, load(channels, square * LANES), load(side, at)))
