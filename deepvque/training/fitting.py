"""Fitting the SVR to human scores. Inputs are rows of 1 - MS-SSIM followed by feature distances."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Literal, NamedTuple, TypeVar

import numpy as np
import sklearn
from scipy.optimize import least_squares
from scipy.special import expit
from sklearn.model_selection import GroupKFold
from sklearn.svm import SVR, LinearSVR

from deepvque.errors import InputError
from deepvque.model import MonotoneRegressor, RbfRegressor, Regressor
from deepvque.scoring.playback import charged
from deepvque.stats.agreement import strongest_trend
from deepvque.stats.correlation import ranks

Kernel = Literal["linear", "rbf"]
Candidate = TypeVar("Candidate")

_POWERS = (1.0, 0.5, 0.25)  # distances crowd near 0, and a root spreads them as viewers' scores are spread
_PENALTY = 1.0  # the SVR's C; inputs and scores are standardised, so the usual value serves
_TUBE = 0.1  # the SVR's epsilon, in standard deviations of the scores
_FOLDS = 4  # each keeps three quarters of the contents to fit on
_BACKWARDS_P_VALUE = 1e-4  # a set is refused at this, so chance must almost never give it
_LEAST_RESTORED_FACTOR = 0.1  # playback as bad as this leaves nothing of the pictures in a score

# A small grid, because it is searched again in every split.
_RBF_POWER = 0.25
_RBF_PENALTIES = (1.0, 8.0)
_RBF_WIDTHS = (4.0, 2.0, 1.0)  # in standard deviations of the inputs

# The logistic from damage to score.
_MIN_DAMAGE = 1e-300  # identical pictures have none, and no logarithm
_MIDPOINT_REACH = 10  # in logarithms, from the median damage: wide enough never to bind on real scores
_STEEPNESS_RANGE = (0.3, 8)  # neither flat nor a step, either of which would tie most videos
_FIRST_STEEPNESS = 2
# How far each end may lie beyond the scores that were seen, as a share of their span, so that no video is given a
# score far off the scale.
_END_RANGE = (-0.25, 0.15)
_LINK_TOLERANCE = 1e-6  # of the squared error: far below what a score shows


class NoAgreementError(InputError):
    """No input follows the scores."""

    def __init__(self, higher_is_better: bool) -> None:
        direction = "fall" if higher_is_better else "rise"
        super().__init__(f"the scores do not {direction} with distortion: are mos and dmos the right way round?")


def check_direction(inputs: np.ndarray, scores: np.ndarray, *, higher_is_better: bool) -> None:
    """Refuse scores that get better with distortion, beyond what chance could give."""
    harm = -scores if higher_is_better else scores
    correlation, p_value = strongest_trend(inputs, harm)
    if correlation < 0 and p_value < _BACKWARDS_P_VALUE:
        raise NoAgreementError(higher_is_better)


class FittedScore(NamedTuple):
    """A regressor for the pictures, and the score that bad playback takes its predictions towards."""

    regressor: Regressor
    worst_score: float
    higher_is_better: bool

    def predict(self, inputs: np.ndarray, playback: np.ndarray) -> np.ndarray:
        return charged(self.regressor.predict(inputs), playback, self.worst_score, self.higher_is_better)


def fit_score(
    inputs: np.ndarray,
    playback: np.ndarray,
    scores: np.ndarray,
    contents: Sequence[str],
    *,
    higher_is_better: bool,
    kernel: Kernel,
) -> FittedScore:
    """The regressor is fitted to the scores that the videos would have had with faultless playback."""
    best_seen, worst_seen = _best_and_worst(scores, higher_is_better)
    margin = _END_RANGE[1] * (worst_seen - best_seen)
    worst_score = worst_seen + margin
    restored = worst_score + (scores - worst_score) / np.maximum(playback, _LEAST_RESTORED_FACTOR)
    targets = np.where(playback < 1, restored.clip(*sorted([best_seen - margin, worst_score])), scores)
    regressor = fit_regressor(inputs, targets, contents, higher_is_better=higher_is_better, kernel=kernel)
    return FittedScore(regressor, worst_score, higher_is_better)


def _best_and_worst(scores: np.ndarray, higher_is_better: bool) -> tuple[float, float]:
    lowest, highest = float(scores.min()), float(scores.max())
    return (highest, lowest) if higher_is_better else (lowest, highest)


def fit_regressor(
    inputs: np.ndarray, scores: np.ndarray, contents: Sequence[str], *, higher_is_better: bool, kernel: Kernel
) -> Regressor:
    """Where no input follows the scores, the regressor predicts their mean."""
    if kernel == "rbf" and np.ptp(scores) > 0:
        return fit_rbf(inputs, scores, contents)
    try:
        return fit_monotone(inputs, scores, contents, higher_is_better=higher_is_better)
    except NoAgreementError:
        count = inputs.shape[1]
        mean = float(scores.mean())
        return MonotoneRegressor(powers=(1.0,) * count, weights=(0.0,) * count, steepness=1.0, best=mean, worst=mean)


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

    def predict(powers: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        weights, intercept = non_negative_svr(inputs[train] ** powers, harm[train])
        return inputs[test] ** powers @ weights + intercept

    powers = _best_held_out(candidates, predict, harm, contents)
    weights, _ = non_negative_svr(inputs**powers, harm)
    if not weights.any():
        raise NoAgreementError(higher_is_better)
    return with_link(inputs, scores, powers, weights, higher_is_better=higher_is_better, ends=ends)


def fit_rbf(inputs: np.ndarray, scores: np.ndarray, contents: Sequence[str]) -> RbfRegressor:
    """Choose the penalty and the kernel's width by cross-validation over `contents`, then fit on every row."""
    columns = inputs**_RBF_POWER

    def fit(setting: tuple[float, float], rows: np.ndarray) -> tuple[SVR, np.ndarray]:
        penalty, width = setting
        spreads = columns[rows].std(axis=0)
        unit = scores[rows].std() or 1.0
        widths = np.where(spreads > 0, spreads, 1.0) * width * np.sqrt(len(spreads))
        return SVR(C=penalty * unit, epsilon=_TUBE * unit, gamma=1.0).fit(columns[rows] / widths, scores[rows]), widths

    def predict(setting: tuple[float, float], train: np.ndarray, test: np.ndarray) -> np.ndarray:
        svr, widths = fit(setting, train)
        return svr.predict(columns[test] / widths)

    best = _best_held_out(list(product(_RBF_PENALTIES, _RBF_WIDTHS)), predict, scores, contents)
    svr, widths = fit(best, np.arange(len(scores)))
    return RbfRegressor(
        powers=(_RBF_POWER,) * len(widths),
        widths=tuple(widths.tolist()),
        support_vectors=tuple(map(tuple, svr.support_vectors_.tolist())),
        coefficients=tuple(svr.dual_coef_[0].tolist()),
        intercept=float(svr.intercept_[0]),
    )


def _best_held_out(
    candidates: Sequence[Candidate],
    predict: Callable[[Candidate, np.ndarray, np.ndarray], np.ndarray],
    target: np.ndarray,
    contents: Sequence[str],
) -> Candidate:
    """The candidate that ranks best the contents that it was not fitted on."""
    folds = list(GroupKFold(min(_FOLDS, len(set(contents)))).split(target, groups=contents))

    def rank_error(candidate: Candidate) -> float:
        predicted = np.empty(len(target))
        for train, test in folds:
            predicted[test] = predict(candidate, train, test)
        return np.square(ranks(predicted) - ranks(target)).sum()

    return min(candidates, key=rank_error)


def non_negative_svr(
    columns: np.ndarray, harm: np.ndarray, row_weights: np.ndarray | None = None, *, tube: float = _TUBE
) -> tuple[np.ndarray, float]:
    """A linear SVR's weights and intercept. A column whose weight comes out negative is dropped, the worst first."""
    centres = columns.mean(axis=0)
    spreads = columns.std(axis=0)
    harm_spread = harm.std()
    kept = np.flatnonzero(spreads * harm_spread > 0)
    weights = np.zeros(columns.shape[1])
    while len(kept):
        svr = LinearSVR(C=_PENALTY, epsilon=tube, loss="squared_epsilon_insensitive", dual=False)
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
    log_damage = np.log(np.maximum(damage, _MIN_DAMAGE))
    typical = np.log(np.median(damage[damage > 0]))
    best_seen, worst_seen = _best_and_worst(scores, higher_is_better)
    span = worst_seen - best_seen

    def ends_of(beyond_best: float, beyond_worst: float) -> tuple[float, float]:
        return ends or (float(best_seen - beyond_best * span), float(worst_seen + beyond_worst * span))

    def errors(point: np.ndarray) -> np.ndarray:
        midpoint, steepness, *beyond = point
        best, worst = ends_of(*beyond)
        return (best + (worst - best) * expit(steepness * (log_damage - midpoint)) - scores) / scores.std()

    ranges = [(typical - _MIDPOINT_REACH, typical + _MIDPOINT_REACH), _STEEPNESS_RANGE, _END_RANGE, _END_RANGE]
    found = least_squares(errors, (typical, _FIRST_STEEPNESS, 0, 0), bounds=np.transpose(ranges), ftol=_LINK_TOLERANCE)
    midpoint, steepness, *beyond = found.x
    best, worst = ends_of(*beyond)
    return MonotoneRegressor(
        powers=tuple(powers.tolist()),
        weights=tuple((weights * np.exp(-midpoint)).tolist()),
        steepness=float(steepness),
        best=best,
        worst=worst,
    )
