"""Letting values that were measured on pairs count for their time on screen."""

from collections.abc import Callable

import numpy as np

_EVEN_SHARE = 1e-6  # of the largest weight; a smaller difference is rounding
_FINEST_STEP = 0.25  # of a frame
_MOST_STEPS = 200_000  # unless there are as many frames, so that a long rest costs no memory

Average = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of rows, by their weights


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values.mean(axis=0) if are_even(weights) else np.average(values, axis=0, weights=weights)


def are_even(weights: np.ndarray) -> bool:
    return bool(np.ptp(weights) < _EVEN_SHARE * weights.max())


def first_pairs(frames: np.ndarray) -> np.ndarray:
    """The position of each reference frame's first pair, given each pair's frame number."""
    return np.flatnonzero(np.diff(frames, prepend=-1))


def by_frame(
    values: np.ndarray, frames: np.ndarray, weights: np.ndarray, average: Average = weighted_mean
) -> np.ndarray:
    """From a row for each pair to a row for each reference frame."""
    starts = first_pairs(frames)
    ends = np.append(starts[1:], len(frames))
    rows = values[starts]
    for row in np.flatnonzero(ends - starts > 1):
        pairs = slice(starts[row], ends[row])
        rows[row] = average(values[pairs], weights[pairs])
    return rows


def evenly_timed(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The values at even steps of time, for rules that know no weights. None is left out."""
    if are_even(weights):
        return values
    step = max(_FINEST_STEP, weights.sum() / max(_MOST_STEPS, len(weights) / _FINEST_STEP))
    return values.repeat(np.maximum(np.diff(np.rint(weights.cumsum() / step), prepend=0), 1).astype(int))
