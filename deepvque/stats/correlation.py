"""Many correlations at once, along the last axis, and their averages in Fisher's z. NaN means undefined."""

import numpy as np
from numpy.typing import ArrayLike

from deepvque.errors import InputError

MIN_VIDEOS = 3  # two points always correlate perfectly
_LARGEST_CORRELATION = 0.999  # Fisher's z of 1 is infinite, and would outweigh every other scene


def paired(predicted: ArrayLike, human: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    x = np.asarray(predicted, float)
    y = np.asarray(human, float)
    if x.ndim != 1 or x.shape != y.shape:
        raise InputError(f"predictions of shape {x.shape} do not pair with human scores of shape {y.shape}")
    return x, y


def pearson(x: np.ndarray, y: np.ndarray, *, min_points: int = MIN_VIDEOS) -> np.ndarray:
    if x.shape[-1] < min_points:
        return np.full(np.broadcast_shapes(x.shape, y.shape)[:-1], np.nan)
    x = _centred(x)
    y = _centred(y)
    return ratio(np.vecdot(x, y), np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))).clip(-1, 1)


def _centred(values: np.ndarray) -> np.ndarray:
    """Less the first value, a constant is exactly zero, which it need not be less its mean."""
    shifted = values - values[..., :1]
    return shifted - shifted.mean(axis=-1, keepdims=True)


def ranks(values: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
    """From 1, along the last axis. Equal values share the mean of their ranks, and NaN stays NaN.

    With `counts` [resample, video], `values` is one row, and is ranked within each resample. Counting the draws
    instead of making them leaves one sort for all resamples.
    """
    order = np.argsort(values, axis=-1)
    below, up_to = _ends_of_ties(values, order)
    offset = np.where(np.isnan(values), np.nan, 0.5)
    if counts is None:
        return (below + up_to) / 2 + offset
    drawn = np.zeros((len(counts), len(values) + 1))  # among the lowest 0, 1, 2... values
    counts.take(order, axis=1).cumsum(axis=1, out=drawn[:, 1:])
    found = drawn.take(below, axis=1)
    found += drawn.take(up_to, axis=1)  # in place, for a bootstrap spends most of its time here
    found *= 0.5
    found += offset
    return found


def _ends_of_ties(values: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each value, how many are lower, and how many are no higher."""
    count = values.shape[-1]
    ordered = np.take_along_axis(values, order, axis=-1)
    starts = np.ones((*values.shape[:-1], count + 1), bool)  # whether a new value starts at each place
    starts[..., 1:-1] = ordered[..., 1:] != ordered[..., :-1]
    places = np.arange(count + 1)
    last_start = np.maximum.accumulate(np.where(starts, places, 0), axis=-1)
    next_start = np.minimum.accumulate(np.where(starts, places, count)[..., ::-1], axis=-1)[..., ::-1]
    place_of = np.argsort(order, axis=-1)
    return np.take_along_axis(last_start, place_of, axis=-1), np.take_along_axis(next_start, place_of + 1, axis=-1)


def spearman(x: np.ndarray, y: np.ndarray, *, min_points: int = MIN_VIDEOS) -> np.ndarray:
    return pearson(ranks(x), ranks(y), min_points=min_points)


def resampled_spearman(candidates: np.ndarray, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """[candidate, resample]. `counts` has a row for each resample, which says how often each video was drawn."""
    middle = (counts.sum(axis=1, keepdims=True) + 1) / 2
    y_ranks = ranks(y, counts) - middle
    weighted = counts * y_ranks
    y_spread = np.vecdot(weighted, y_ranks)
    found = []
    for x in candidates:
        x_ranks = ranks(x, counts)
        x_ranks -= middle
        found.append(ratio(np.vecdot(weighted, x_ranks), np.sqrt(np.vecdot(counts * x_ranks, x_ranks) * y_spread)))
    return np.array(found)


def fisher_z(correlations: np.ndarray) -> np.ndarray:
    return np.arctanh(correlations.clip(-_LARGEST_CORRELATION, _LARGEST_CORRELATION))


def fisher_weights(video_counts: np.ndarray) -> np.ndarray:
    """The inverse of the variance of Fisher's z."""
    return (video_counts - 3.0).clip(0)


def fisher_average(correlations: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of those that are defined. `weights` has a row for each correlation, and may have a column for each average."""
    defined = ~np.isnan(correlations)
    return np.tanh(ratio(np.where(defined, fisher_z(correlations), 0) @ weights, defined @ weights))


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)
