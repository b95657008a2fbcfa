"""How well predictions agree with human scores: SROCC, KROCC, and PLCC and RMSE after a fitted logistic."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special, stats

from deepvque.stats.correlation import MIN_VIDEOS, paired, spearman

MIN_LOGISTIC_POINTS = 5  # four parameters pass through any four points

# The logistic is sought on predictions scaled to run from 0 to 1.
_LOG_WIDTHS = (-12, 5)  # from a step to a straight line
_MAX_WIDTHS_AWAY = 12  # of the centre from the predictions; farther out, rounding flattens the curve
_CENTRE_QUANTILES = np.linspace(0.05, 0.95, 9)  # the centres tried first, where the predictions lie
_WIDTHS_TRIED = 6  # with each centre, from a steep curve to a flat one
_STEEPEST_TRIED = 30  # so many widths fit between the outer centres
_FLATTEST_TRIED = 2  # a curve this wide is nearly straight
_MIN_CENTRE_SPAN = 1e-4  # keeps the widths above 0 where most predictions tie
_MAX_EVALUATIONS = 120  # the optimum may lie at an infinite width, which the search would follow for long
_TOLERANCE = 1e-6  # of the squared error: far below the three decimals that are reported


@dataclass(frozen=True)
class Agreement:
    """Correlations keep their sign; PLCC and RMSE are taken after the logistic. None means undefined."""

    srocc: float | None
    krocc: float | None
    plcc: float | None
    rmse: float | None


_UNDEFINED = Agreement(None, None, None, None)


@dataclass(frozen=True)
class Logistic:
    """The mapping of predictions to the human scale: start + rise / (1 + exp((centre - x) / width))."""

    start: float
    rise: float
    centre: float
    width: float

    def __call__(self, predicted: ArrayLike) -> np.ndarray:
        return self.start + self.rise * special.expit((np.asarray(predicted, float) - self.centre) / self.width)


def agreement(predicted: ArrayLike, human: ArrayLike) -> Agreement:
    """Compare two arrays that point the same way: a metric that ranks backwards gets negative correlations."""
    x, y = paired(predicted, human)
    if not (_varies(x) and _varies(y)):
        return _UNDEFINED
    srocc = _defined(spearman(x, y, min_points=2).item())
    krocc = _defined(stats.kendalltau(x, y).statistic)
    logistic = fit_logistic(x, y)
    if logistic is None:
        return Agreement(srocc, krocc, None, None)
    rmse = math.sqrt(np.mean((logistic(x) - y) ** 2))
    # For a least-squares fit with an offset, this is the correlation between the mapped predictions and y.
    plcc = math.sqrt(max(0.0, 1 - rmse**2 / y.var()))
    return Agreement(srocc, krocc, math.copysign(plcc, logistic.rise), rmse)


def agreement_by_group(
    predicted: np.ndarray, human: np.ndarray, groups: Mapping[str, np.ndarray]
) -> dict[str, Agreement]:
    """`groups` has the rows of each, such as those of a distortion type. Two videos always correlate, so get none."""
    return {
        label: agreement(predicted[rows], human[rows]) if len(human[rows]) >= MIN_VIDEOS else _UNDEFINED
        for label, rows in groups.items()
    }


def fit_logistic(predicted: ArrayLike, human: ArrayLike) -> Logistic | None:
    """The least-squares logistic, or None if the points cannot settle one."""
    x, y = paired(predicted, human)
    finite = x[np.isfinite(x)]  # PSNR is infinite for identical videos; those land on the asymptote
    if len(x) < MIN_LOGISTIC_POINTS or not (_varies(x) and _varies(finite) and np.isfinite(y).all()):
        return None
    low = finite.min()
    span = np.ptp(finite)
    scaled = (x - low) / span
    centred = y - y.mean()

    # Start and rise are linear, so only centre and width are searched, which is far steadier than all four.
    def curve(centre: np.ndarray, log_width: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        width = np.exp(np.clip(log_width, *_LOG_WIDTHS))
        centre = np.clip(centre, -_MAX_WIDTHS_AWAY * width, 1 + _MAX_WIDTHS_AWAY * width)
        return centre, width, special.expit((scaled - centre) / width)

    def regress(shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shape = shape - shape.mean(-1, keepdims=True)
        rise = (shape @ centred) / (shape * shape).sum(-1)
        return rise, centred - rise[..., None] * shape

    def residuals(point: np.ndarray) -> np.ndarray:
        _, _, shape = curve(*point)
        _, errors = regress(shape)
        return errors

    centres = np.quantile((finite - low) / span, _CENTRE_QUANTILES)
    steepest = max(np.ptp(centres), _MIN_CENTRE_SPAN) / _STEEPEST_TRIED
    log_widths = np.log(np.geomspace(steepest, _FLATTEST_TRIED, _WIDTHS_TRIED))
    guesses = np.reshape(np.meshgrid(centres, log_widths), (2, -1, 1))
    best = np.argmin((residuals(guesses) ** 2).sum(-1))
    with np.errstate(all="ignore"):  # the unused covariance overflows where the optimum is flat
        found, *_ = optimize.leastsq(
            residuals, guesses[:, best, 0], full_output=True, maxfev=_MAX_EVALUATIONS, ftol=_TOLERANCE
        )
    centre, width, shape = curve(*found)
    rise = float(regress(shape)[0])
    return Logistic(float(y.mean() - rise * shape.mean()), rise, float(low + span * centre), float(span * width))


def _varies(values: np.ndarray) -> bool:
    return len(values) > 1 and bool(values.min() < values.max())  # also false if any is NaN


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def strongest_trend(columns: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """Spearman's correlation and its p-value, for the column that follows `values` most closely either way."""
    trends = [stats.spearmanr(column, values) for column in columns.T if np.ptp(column) > 0]
    strongest = max(trends, key=lambda trend: abs(trend.statistic), default=None)
    return (strongest.statistic, strongest.pvalue) if strongest else (0.0, 1.0)
