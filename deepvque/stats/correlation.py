"""Many correlations at once, along the last axis, and their averages in Fisher's z. NaN means undefined."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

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


def ranks(values: np.ndarray) -> np.ndarray:
    """From 1. Equal values share the mean of their ranks."""
    return stats.rankdata(values, axis=-1)


def spearman(x: np.ndarray, y: np.ndarray, *, min_points: int = MIN_VIDEOS) -> np.ndarray:
    return pearson(ranks(x), ranks(y), min_points=min_points)


def resampled_spearman(candidates: np.ndarray, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """[candidate, resample]. `counts` has a row for each resample, which says how often each video was drawn."""
    y_ranks = _resampled_ranks(y, counts)
    weighted = counts * y_ranks
    y_spread = np.vecdot(weighted, y_ranks)
    found = np.full((len(candidates), len(counts)), np.nan)
    for row, x in zip(found, candidates, strict=True):
        if not (np.isnan(x).any() or np.isnan(y).any()):
            x_ranks = _resampled_ranks(x, counts)
            row[:] = ratio(np.vecdot(weighted, x_ranks), np.sqrt(np.vecdot(counts * x_ranks, x_ranks) * y_spread))
    return found


def _resampled_ranks(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Average ranks minus their mean. Counting draws instead of making them leaves one sort for all resamples."""
    order = np.argsort(values)
    distinct, starts = np.unique(values[order], return_index=True)
    tied = np.add.reduceat(counts[:, order], starts, axis=1)
    centred = tied.cumsum(1) - tied / 2 - tied.sum(1, keepdims=True) / 2
    return centred[:, np.searchsorted(distinct, values)]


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
