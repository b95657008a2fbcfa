"""Fitting the SVR to human scores. Inputs are rows of 1 - MS-SSIM followed by feature distances."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import sklearn
from scipy.optimize import least_squares
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.model_selection import GroupKFold
from sklearn.svm import LinearSVR

from deepvque.errors import InputError
from deepvque.model import MonotoneRegressor

_POWERS = (1.0, 0.5, 0.25)
_PENALTY = 1.0
_TUBE = 0.1  # the SVR's epsilon, in standard deviations of the scores
_FOLDS = 4


def fit_monotone(
    inputs: np.ndarray,
    scores: np.ndarray,
    contents: Sequence[str],
    *,
    higher_is_better: bool,
    ends: tuple[float, float] | None = None,
) -> MonotoneRegressor:
    """Choose the inputs' powers by cross-validation over `contents`, then fit on every row.

    `ends` are the best and worst scores. Without them they are fitted too.
    """
    harm = -scores if higher_is_better else scores
    candidates = [np.array([first] + [rest] * (inputs.shape[1] - 1)) for first, rest in product(_POWERS, repeat=2)]
    folds = list(GroupKFold(min(_FOLDS, len(set(contents)))).split(inputs, groups=contents))

    def held_out_agreement(powers: np.ndarray) -> float:
        predicted, columns = np.empty(len(harm)), inputs**powers
        for train, test in folds:
            weights, intercept = non_negative_svr(columns[train], harm[train])
            predicted[test] = columns[test] @ weights + intercept
        return -np.square(rankdata(predicted) - rankdata(harm)).sum()

    powers = max(candidates, key=held_out_agreement)
    weights, _ = non_negative_svr(inputs**powers, harm)
    if not weights.any():
        direction = "fall" if higher_is_better else "rise"
        raise InputError(f"the scores do not {direction} with distortion: are mos and dmos the right way round?")
    return with_link(inputs, scores, powers, weights, higher_is_better=higher_is_better, ends=ends)


def non_negative_svr(
    columns: np.ndarray, harm: np.ndarray, row_weights: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """A linear SVR's weights and intercept. A column whose weight comes out negative is dropped, the worst first."""
    centres, spreads, harm_spread = columns.mean(axis=0), columns.std(axis=0), harm.std()
    kept = np.flatnonzero(spreads * harm_spread > 0)
    weights = np.zeros(columns.shape[1])
    while len(kept):
        svr = LinearSVR(C=_PENALTY, epsilon=_TUBE, loss="squared_epsilon_insensitive", dual=False)
        with sklearn.config_context(skip_parameter_validation=True, assume_finite=True):
            svr.fit((columns[:, kept] - centres[kept]) / spreads[kept], (harm - harm.mean()) / harm_spread, row_weights)
        if svr.coef_.min() >= 0:
            weights[kept] = svr.coef_ * harm_spread / spreads[kept]
            return weights, harm.mean() + svr.intercept_[0] * harm_spread - centres @ weights
        kept = np.delete(kept, svr.coef_.argmin())
    return weights, harm.mean()


def with_link(
    inputs: np.ndarray,
    scores: np.ndarray,
    powers: np.ndarray,
    weights: np.ndarray,
    *,
    higher_is_better: bool,
    ends: tuple[float, float] | None,
) -> MonotoneRegressor:
    """Fit the logistic that takes the SVR's weighted sum to the scores. It changes no ranking."""
    damage = inputs**powers @ weights
    log_damage, typical = np.log(np.maximum(damage, 1e-300)), np.log(np.median(damage[damage > 0]))
    best_seen, worst_seen = (scores.max(), scores.min()) if higher_is_better else (scores.min(), scores.max())

    def ends_of(point: np.ndarray) -> tuple[float, float]:
        span = worst_seen - best_seen
        return ends or (float(best_seen - point[2] * span), float(worst_seen + point[3] * span))

    def errors(point: np.ndarray) -> np.ndarray:
        best, worst = ends_of(point)
        return (best + (worst - best) * expit(point[1] * (log_damage - point[0])) - scores) / scores.std()

    # The ends stay near the scores that were seen, so that no video is given a score far off the scale.
    bounds = (typical - 10, 0.3, -0.25, -0.25), (typical + 10, 8, 0.15, 0.15)
    point = least_squares(errors, (typical, 2, 0, 0), bounds=bounds, ftol=1e-6).x
    best, worst = ends_of(point)
    return MonotoneRegressor(
        powers=tuple(powers.tolist()),
        weights=tuple((weights * np.exp(-point[0])).tolist()),
        steepness=float(point[1]),
        best=best,
        worst=worst,
    )
