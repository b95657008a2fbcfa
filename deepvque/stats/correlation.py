"""Many correlations at once, along the last axis, and their averages in Fisher's z. NaN means undefined."""

import numpy as np
from scipy import stats

MIN_VIDEOS = 3  # two points always correlate perfectly
_LARGEST_CORRELATION = 0.999


def pearson(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if x.shape[-1] < MIN_VIDEOS:
        return np.full(np.broadcast_shapes(x.shape, y.shape)[:-1], np.nan)
    # Less the first value, a constant is exactly zero, which it need not be less its mean.
    x, y = (shifted - shifted.mean(axis=-1, keepdims=True) for shifted in (x - x[..., :1], y - y[..., :1]))
    return ratio(np.vecdot(x, y), np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))).clip(-1, 1)


def spearman(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return pearson(stats.rankdata(x, axis=-1), stats.rankdata(y, axis=-1))


def resampled_spearman(candidates: np.ndarray, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """[candidate, resample]. `counts` has a row for each resample, which says how often each video was drawn."""
    y_ranks = _centred_ranks(y, counts)
    weighted = counts * y_ranks
    y_spread = np.vecdot(weighted, y_ranks)
    found = np.full((len(candidates), len(counts)), np.nan)
    for row, x in zip(found, candidates, strict=True):
        if not (np.isnan(x).any() or np.isnan(y).any()):
            x_ranks = _centred_ranks(x, counts)
            row[:] = ratio(np.vecdot(weighted, x_ranks), np.sqrt(np.vecdot(counts * x_ranks, x_ranks) * y_spread))
    return found


def _centred_ranks(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Average ranks minus their mean. Counting draws instead of making them leaves one sort for all resamples."""
    order = np.argsort(values)
    distinct, starts = np.unique(values[order], return_index=True)
    tied = np.add.reduceat(counts[:, order], starts, axis=1)
    centred = tied.cumsum(1) - tied / 2 - tied.sum(1, keepdims=True) / 2
    return centred[:, np.searchsorted(distinct, values)]


def fisher_z(correlations: np.ndarray) -> np.ndarray:
    return np.arctanh(correlations.clip(-_LARGEST_CORRELATION, _LARGEST_CORRELATION))


def fisher_weights(video_counts: np.ndarray) -> np.ndarray:
    return (video_counts - 3.0).clip(0)


def fisher_average(correlations: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of those that are defined. `weights` has a row for each correlation, and may have a column for each average."""
    defined = ~np.isnan(correlations)
    return np.tanh(ratio(np.where(defined, fisher_z(correlations), 0) @ weights, defined @ weights))


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)
