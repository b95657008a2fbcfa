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
    return pearson(ranks(x), ranks(y))


def ranks(values: np.ndarray) -> np.ndarray:
    return stats.rankdata(values, axis=-1)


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
