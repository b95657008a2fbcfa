"""The detail that is too fine for the encoder, measured on every pixel of a pair at its own size.

Each halving of a plane, an octave, drops three differences from every 2x2 block: across, down and diagonal.
"""

from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from deepvque.features.architecture import DETAIL_FEATURES, Architecture, Detail, Size
from deepvque.features.cpu.lanes import LANES, inlined, kernel, load, load_pairs, multiply_add, splat, store
from deepvque.features.cpu.resample import LEVELS_PER_UNIT, MID_LEVEL, resample, to_signal
from deepvque.features.cpu.workspace import Workspace
from deepvque.features.extractor import Volume, first_judged
from deepvque.video.picture import Picture, Plane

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


class Shrunk(NamedTuple):
    volume: Volume  # at the sizes that the encoder reads
    details: dict[str, np.ndarray]  # by tap: (2, frames, rows, columns, channels), of the reference and the copy


def shrunk(volume: Volume, architecture: Architecture, workspace: Workspace) -> Shrunk:
    """Shrinking and measuring what it drops share one reading of the pixels. The arrays live in the workspace."""
    if not architecture.details:
        return Shrunk(volume, {})
    size = architecture.viewing_size(volume[0].reference.height, volume[0].reference.width)
    first = first_judged(volume, architecture)
    planes = [[list(pair.reference.planes), list(pair.distorted.planes)] for pair in volume]
    details = {}
    for detail in architecture.details:
        rows, columns = (-(-extent // detail.side) for extent in size)
        squares = workspace.array(detail, 2, len(volume) - first, rows, columns, detail.tap().channels)
        squares.fill(0)
        for (number, name), frame in product(enumerate(detail.planes), range(len(volume))):
            if frame < first and not architecture.looks_back_on(name):
                continue
            index = "yuv".index(name)
            small = workspace.array(("shrunk", name, frame), 2, *architecture.plane_size(name, size))
            sources = [side[index] for side in planes[frame]]
            if frame >= first:
                cells = _Cells(squares[0, frame - first], squares[1, frame - first], number, detail, size)
                sources = _measured(sources, cells, small, workspace)
            for side, source, out in zip(planes[frame], sources, small, strict=True):
                is_there = np.may_share_memory(source.samples, out)
                side[index] = source if is_there else _as_plane(resample(source, out, workspace))
        details[detail.tap().name] = np.sqrt(squares, out=squares)
    pairs = [
        replace(pair, reference=Picture(*reference), distorted=Picture(*distorted))
        for pair, (reference, distorted) in zip(volume, planes, strict=True)
    ]
    return Shrunk(pairs, details)


class _Cells(NamedTuple):
    """Where one plane's squares go."""

    reference: np.ndarray
    distorted: np.ndarray
    plane_number: int
    detail: Detail
    viewing_size: Size


def _measured(planes: list[Plane], cells: _Cells, small: np.ndarray, workspace: Workspace) -> list[Plane]:
    """Measure a pair of planes. Returns them as far halved as resampling into `small` would, and there if they fit."""
    wanted = small.shape[1:]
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
        fits = is_on_the_way and shape == wanted
        halves = small if fits else workspace.array(("octave", octave), 2, *shape)
        _add_squares(
            _wide_enough(reference.samples),
            _wide_enough(distorted.samples),
            (*to_signal(reference), *to_signal(distorted)),
            cell_spans(rows, cells.viewing_size[0], cells.detail.side),
            cell_spans(columns, cells.viewing_size[1], cells.detail.side),
            weights,
            cells.plane_number * len(weights) * DETAIL_FEATURES,
            (cells.reference, cells.distorted),
            halves,
        )
        reference, distorted = _as_plane(halves[0], columns), _as_plane(halves[1], columns)
        if is_on_the_way:
            planes = [reference, distorted]
    return planes


def _as_plane(signal: np.ndarray, width: int | None = None) -> Plane:
    return Plane(signal, width or signal.shape[1], gain=LEVELS_PER_UNIT, offset=MID_LEVEL)


def _wide_enough(samples: np.ndarray) -> np.ndarray:
    """For one vector of blocks."""
    missing = 2 * LANES - samples.shape[1]
    return np.pad(samples, ((0, 0), (0, missing))) if missing > 0 else samples


@kernel
def _add_squares(
    reference: np.ndarray,
    distorted: np.ndarray,
    to_signals: tuple[float, float, float, float],
    down: np.ndarray,
    across: np.ndarray,
    weights: np.ndarray,
    first_channel: int,
    out: tuple[np.ndarray, np.ndarray],
    halves: np.ndarray,
) -> None:
    """Add one octave's mean squares to the channels of each zoom, and fill `halves` with the two planes' signals."""
    _, rows, blocks = halves.shape
    vectors = -(-blocks // LANES)
    last = blocks - LANES  # the last vector overlaps the one before, and so stays inside the row
    running = np.empty((vectors, _SQUARES, LANES), np.float32)
    sums = np.empty((_SQUARES, blocks), np.float32)
    for row in range(len(down)):
        top, bottom = down[row, 0], down[row, 1]
        running[:] = 0
        for y in range(top, bottom):
            for vector in range(vectors):
                x = min(vector * LANES, last)
                a = _block(reference, y, x, to_signals[0], to_signals[1])
                b = _block(distorted, y, x, to_signals[2], to_signals[3])
                store(halves, y * blocks + x, a[0])
                store(halves, (rows + y) * blocks + x, b[0])
                _add_block(a, b, running, vector * _SQUARES * LANES)
        for vector in range(vectors):
            for square in range(_SQUARES):
                values = load(running, (vector * _SQUARES + square) * LANES)
                store(sums, square * blocks + min(vector * LANES, last), values)
        for column in range(len(across)):
            left, right = across[column, 0], across[column, 1]
            share = np.float32(1 / ((right - left) * (bottom - top)))
            for square in range(_SQUARES):
                total = np.float32(0)
                for block in range(np.uint64(left), np.uint64(right)):
                    total += sums[square, block]
                side, feature = (out[0], square) if square < _OF_REFERENCE else (out[1], square - _OF_REFERENCE)
                for zoom in range(len(weights)):
                    side[row, column, first_channel + DETAIL_FEATURES * zoom + feature] += total * share * weights[zoom]


@inlined
def _block(samples: Any, y: int, x: int, gain: float, offset: float) -> Any:
    """The mean of each of LANES 2x2 blocks, and its differences across, down and diagonally."""
    start = 2 * (y * samples.shape[1] + x)
    top_left, top_right = load_pairs(samples, start)
    bottom_left, bottom_right = load_pairs(samples, start + samples.shape[1])
    left, right = top_left + bottom_left, top_right + bottom_right
    down_left, down_right = top_left - bottom_left, top_right - bottom_right
    scale = splat(gain / 4)
    mean = (left + right) * scale + splat(offset)
    return mean, (left - right) * scale, (down_left + down_right) * scale, (down_left - down_right) * scale


@inlined
def _add_block(a: Any, b: Any, running: Any, at: int) -> None:
    _, across_a, down_a, diagonal_a = a
    _, across_b, down_b, diagonal_b = b
    _add_square(running, at, (across_a, down_a))
    _add_square(running, at + LANES, (diagonal_a,))
    _add_square(running, at + 2 * LANES, (across_b, down_b))
    _add_square(running, at + 3 * LANES, (diagonal_b,))
    _add_square(running, at + 4 * LANES, (across_a - across_b, down_a - down_b, diagonal_a - diagonal_b))


@inlined
def _add_square(running: Any, at: int, differences: Any) -> None:
    total = load(running, at)
    for difference in differences:
        total = multiply_add(difference, difference, total)
    store(running, at, total)
