"""How well predictions agree with human scores, and with how much certainty."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special, stats

from deepvque.datasets.items import Dataset
from deepvque.errors import InputError
from deepvque.stats.correlation import resampled_spearman
from deepvque.stats.significance import intervals

Floats = NDArray[np.float64]

MIN_LOGISTIC_POINTS = 5  # four parameters pass through any four points
MIN_BOOTSTRAP_CONTENTS = 5  # fewer have too few distinct resamples for a 95% interval
_BOOTSTRAP_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True)
class Agreement:
    """Correlations keep their sign; PLCC and RMSE are taken after the logistic. None means undefined."""

    srocc: float | None
    krocc: float | None
    plcc: float | None
    rmse: float | None


@dataclass(frozen=True)
class Logistic:
    """The mapping of predictions to the human scale: start + rise / (1 + exp((centre - x) / width))."""

    start: float
    rise: float
    centre: float
    width: float

    def __call__(self, predicted: ArrayLike) -> Floats:
        return self.start + self.rise * special.expit((np.asarray(predicted, float) - self.centre) / self.width)


def agreement(predicted: ArrayLike, human: ArrayLike) -> Agreement:
    """Compare two arrays that point the same way: a metric that ranks backwards gets negative correlations."""
    x, y = _paired(predicted, human)
    if not (_varies(x) and _varies(y)):
        return Agreement(None, None, None, None)
    srocc = _defined(resampled_spearman(x[None], y, np.ones((1, len(x)))).item())
    krocc = _defined(stats.kendalltau(x, y).statistic)
    logistic = fit_logistic(x, y)
    if logistic is None:
        return Agreement(srocc, krocc, None, None)
    rmse = math.sqrt(np.mean((logistic(x) - y) ** 2))
    # For a least-squares fit with an offset, this is the correlation between the mapped predictions and y.
    plcc = math.sqrt(max(0.0, 1 - rmse**2 / y.var()))
    return Agreement(srocc, krocc, math.copysign(plcc, logistic.rise), rmse)


def agreement_on(
    dataset: Dataset, predicted: np.ndarray, *, higher_is_better: bool
) -> tuple[Agreement, dict[str, Agreement]]:
    """On a whole set and on each distortion type, for predictions whose direction may differ from the set's."""
    human = dataset.human_scores()
    aligned = predicted if higher_is_better == dataset.higher_is_better else -predicted
    by_distortion = {label: agreement(aligned[rows], human[rows]) for label, rows in dataset.distortion_rows().items()}
    return agreement(aligned, human), by_distortion


def fit_logistic(predicted: ArrayLike, human: ArrayLike) -> Logistic | None:
    """The least-squares logistic, or None if the points cannot settle one."""
    x, y = _paired(predicted, human)
    finite = x[np.isfinite(x)]  # PSNR is infinite for identical videos; those land on the asymptote
    if len(x) < MIN_LOGISTIC_POINTS or not (_varies(x) and _varies(finite) and np.isfinite(y).all()):
        return None
    low, span = finite.min(), np.ptp(finite)
    unit = (x - low) / span
    centred = y - y.mean()

    # Start and rise are linear, so only centre and width are searched, which is far steadier than all four.
    def curve(centre: Floats, log_width: Floats) -> tuple[Floats, Floats, Floats]:
        width = np.exp(np.clip(log_width, -12, 5))
        centre = np.clip(centre, -12 * width, 1 + 12 * width)  # farther out, rounding flattens the curve
        return centre, width, special.expit((unit - centre) / width)

    def regress(shape: Floats) -> tuple[Floats, Floats]:
        shape = shape - shape.mean(-1, keepdims=True)
        rise = (shape @ centred) / (shape * shape).sum(-1)
        return rise, centred - rise[..., None] * shape

    inner = np.quantile((finite - low) / span, np.linspace(0.05, 0.95, 9))
    widths = np.geomspace(max(np.ptp(inner), 1e-4) / 30, 2, 6)
    centres, log_widths = (axis.reshape(-1, 1) for axis in np.meshgrid(inner, np.log(widths)))
    best = np.argmin((regress(curve(centres, log_widths)[2])[1] ** 2).sum(-1))
    guess = [centres[best, 0], log_widths[best, 0]]
    with np.errstate(all="ignore"):  # the unused covariance overflows where the optimum is flat
        found = optimize.leastsq(lambda p: regress(curve(*p)[2])[1], guess, full_output=True, maxfev=120, ftol=1e-6)[0]
    centre, width, shape = curve(*found)
    rise = float(regress(shape)[0])
    return Logistic(float(y.mean() - rise * shape.mean()), rise, float(low + span * centre), float(span * width))


@dataclass(frozen=True)
class Estimate:
    """A value on the whole set, and its 95% percentile interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference(Estimate):
    """One metric's SROCC minus another's. The p-value is two-sided, and not corrected for the number of pairs."""

    p_value: float


@dataclass(frozen=True)
class Bootstrap:
    """`differences[a, b]` is a minus b, for both orders of each pair. None means undefined."""

    resampled: Literal["contents", "videos"]
    resamples: int
    srocc: dict[str, Estimate | None]
    differences: dict[tuple[str, str], Difference | None]


def bootstrap_srocc(
    predictions: Mapping[str, ArrayLike], human: ArrayLike, contents: Sequence[str], *, resamples: int = 2000, seed: int
) -> Bootstrap:
    """Score every metric on the same resamples: of whole contents, or of videos if there are too few contents."""
    candidates = np.array([_paired(predicted, human)[0] for predicted in predictions.values()])
    scores = np.asarray(human, float)
    names, unit_of = np.unique(contents, return_inverse=True)
    by_content = len(names) >= MIN_BOOTSTRAP_CONTENTS
    if not by_content:
        unit_of = np.arange(len(contents))
    units = unit_of.max() + 1
    random = np.random.default_rng(seed)
    block = max(1, _BOOTSTRAP_BLOCK_CELLS // len(contents))
    blocks = [resampled_spearman(candidates, scores, np.ones((1, len(scores))))]
    for done in range(0, resamples, block):
        counts = random.multinomial(units, np.full(units, 1 / units), min(block, resamples - done))
        blocks.append(resampled_spearman(candidates, scores, counts[:, unit_of].astype(float)))
    draws = dict(zip(predictions, np.hstack(blocks), strict=True))  # [0] is the set itself
    return Bootstrap(
        resampled="contents" if by_content else "videos",
        resamples=resamples,
        srocc={name: _estimate(values) for name, values in draws.items()},
        differences={(a, b): _difference(draws[a] - draws[b]) for a, b in permutations(draws, 2)},
    )


def _estimate(draws: Floats) -> Estimate | None:
    (figures,) = intervals(draws[None])
    return None if np.isnan(figures).any() else Estimate(*figures.tolist())


def _difference(draws: Floats) -> Difference | None:
    estimate = _estimate(draws)
    if estimate is None:
        return None
    resampled = draws[1:]
    tail = (min(np.sum(resampled <= 0), np.sum(resampled >= 0)) + 1) / (np.sum(~np.isnan(resampled)) + 1)
    return Difference(estimate.value, estimate.low, estimate.high, p_value=min(1.0, 2 * float(tail)))


def _paired(predicted: ArrayLike, human: ArrayLike) -> tuple[Floats, Floats]:
    x, y = np.asarray(predicted, float), np.asarray(human, float)
    if x.ndim != 1 or x.shape != y.shape:
        raise InputError(f"predictions of shape {x.shape} do not pair with human scores of shape {y.shape}")
    return x, y


def _varies(values: Floats) -> bool:
    return len(values) > 1 and bool(values.min() < values.max())  # also false if any is NaN


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
