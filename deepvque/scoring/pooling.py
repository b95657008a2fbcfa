"""The pooling rules by name, with their defaults and grids, and `pool`, which applies one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from deepvque.errors import InputError
from deepvque.scoring import pooling_formulas as formulas

_LARGEST = 1e12  # of a parameter or a frame rate, so that their product stays finite
_SMALLEST_EXPONENT = 0.001  # a power mean divides by it, and so magnifies rounding
_RATE_TOLERANCE = 0.01  # timestamps in whole milliseconds move the mean rate of a few frames by about this share
_SUMMARY_PERCENTILES = (1, 5, 10, 90, 95, 99)


class Parameter(NamedTuple):
    default: float
    grid: tuple[float, ...]  # what tuning tries
    allowed: str
    allows: Callable[[float], bool]


@dataclass(frozen=True)
class Rule:
    formula: Callable[..., float]
    parameters: dict[str, Parameter] = field(default_factory=dict)
    takes_powers: bool = False
    needs_fps: bool = False

    @property
    def name(self) -> str:
        return self.formula.__name__

    def default(self) -> "Setting":
        return Setting(self, {name: parameter.default for name, parameter in self.parameters.items()})

    def grid(self) -> list["Setting"]:
        grids = (parameter.grid for parameter in self.parameters.values())
        return [Setting(self, dict(zip(self.parameters, values, strict=True))) for values in product(*grids)]


@dataclass(frozen=True)
class Setting:
    """A rule with a value for each of its parameters."""

    rule: Rule
    values: dict[str, float]

    def __str__(self) -> str:
        """As `parse_rule` reads it."""
        values = ",".join(f"{name}={value:.12g}" for name, value in self.values.items())
        return f"{self.rule.name}:{values}" if values else self.rule.name


def _percent(default: float, *grid: float) -> Parameter:
    return Parameter(default, grid, "from 0 to 100", lambda value: 0 <= value <= 100)


def _duration(default: float, *grid: float) -> Parameter:
    return Parameter(default, grid, "0 or more milliseconds", lambda value: value >= 0)


def _exponent(*sizes: float) -> Parameter:
    grid = tuple(sorted(sign * size for size in sizes for sign in (-1, 1)))
    return Parameter(
        2, grid, f"at least {_SMALLEST_EXPONENT} away from 0", lambda value: abs(value) >= _SMALLEST_EXPONENT
    )


_ALPHA = Parameter(0.8, (0, 0.2, 0.4, 0.6, 0.8, 1), "from 0 to 1", lambda value: 0 <= value <= 1)
_SEGMENTS = Parameter(3, (2, 3, 4, 5, 6, 9), "a whole number from 1", lambda value: value >= 1 and value % 1 == 0)
_FADE = _duration(4000, 250, 500, 1000, 2000, 4000, 8000, 16000)
_ENDING = _duration(5000, 250, 500, 750, *range(1000, 5001, 500))
_WINDOW = _duration(4000, 0, 100, 250, 500, 750, 1000, 1500, 2000, 3000, 4000, 4500)  # 0 ms is one frame
_MEMORY = _duration(2000, 50, 100, 250, 500, 1000, 2000)

RULES = {
    rule.name: rule
    for rule in (
        Rule(formulas.mean),
        Rule(formulas.median),
        Rule(formulas.harmonic_mean, takes_powers=True),
        Rule(formulas.minimum),
        Rule(formulas.kth_percentile, {"k": _percent(50, 1, 5, *range(10, 91, 10))}),
        Rule(formulas.percentile, {"p": _percent(5, 1, 2, 5, 10, 20, 30, 40, 50, 75, 100)}),
        Rule(formulas.minkowski, {"p": _exponent(0.5, 1, 2, 4, 8)}, takes_powers=True),
        Rule(
            formulas.exp_weighted_minkowski,
            {"p": _exponent(1, 2, 4), "tau_ms": _FADE},
            takes_powers=True,
            needs_fps=True,
        ),
        Rule(formulas.last_frames_mean, {"duration_ms": _ENDING}, needs_fps=True),
        Rule(formulas.worst_window, {"duration_ms": _WINDOW}, needs_fps=True),
        Rule(formulas.hysteresis, {"tau_ms": _MEMORY, "alpha": _ALPHA}, needs_fps=True),
        Rule(formulas.early_dominance, {"segments": _SEGMENTS}),
        Rule(formulas.late_dominance, {"segments": _SEGMENTS}),
        Rule(formulas.increasing_weights, {"segments": _SEGMENTS}),
        Rule(formulas.decreasing_weights, {"segments": _SEGMENTS}),
        Rule(formulas.cumulative_quality, needs_fps=True),
    )
}


def pool(
    trace: ArrayLike,
    rule: str = "mean",
    *,
    fps: float | None = None,
    lower_is_better: bool = False,
    psnr: bool = False,
    **parameters: float,
) -> float:
    """One number for `trace`, which holds a score for each frame.

    `rule` is a name, whose parameters may follow it ("hysteresis:tau_ms=500,alpha=0.6") or be keywords. Rules that
    look at time need `fps`. With `lower_is_better`, the worst frames are the highest. With `psnr`, the trace and the
    result are in dB, and what is pooled is the MSE. Raises `InputError` for a rule or trace that cannot be used.
    """
    setting = parse_rule(rule, parameters)
    return float(pool_each(trace, [setting], fps=fps, lower_is_better=lower_is_better, psnr=psnr)[0])


def pool_each(
    trace: ArrayLike, settings: Sequence[Setting], *, fps: float | None, lower_is_better: bool, psnr: bool = False
) -> np.ndarray:
    """The value of one trace under each setting."""
    if psnr and lower_is_better:
        raise InputError("PSNR cannot be lower-is-better")
    scores = _checked(trace, psnr)
    low, high = scores.min(), scores.max()
    if fps is not None and not 0 < fps < _LARGEST:
        raise InputError(f"fps must be a positive number, not {fps}")
    for rule in (setting.rule for setting in settings):
        if rule.needs_fps and fps is None:
            raise InputError(f"{rule.name} needs the frame rate: give fps")
        if rule.takes_powers and low < 0 and not psnr:
            raise InputError(f"{rule.name} cannot pool negative scores, and the lowest is {low:g}")
    pooled = 10 ** (-scores / 10) if psnr else scores
    prepared = formulas.Trace(pooled, float(fps or 1), lower_is_better=lower_is_better or psnr)
    values = prepared.sign * np.array([setting.rule.formula(prepared, **setting.values) for setting in settings])
    if psnr:
        with np.errstate(divide="ignore"):
            values = -10 * np.log10(values.clip(0))
    return values.clip(low, high) + 0.0  # rounding must not part constant traces, whose ranks tie; nor leave -0.0


def parse_rule(text: str, parameters: Mapping[str, float] | None = None) -> Setting:
    """Read "name" or "name:key=value,key=value"."""
    name, *pairs = (part.strip() for part in text.replace(",", ":").split(":"))
    rule = RULES.get(name.lower().replace("-", "_"))
    if rule is None:
        raise InputError(f"no pooling rule is called {name!r}; choose from {', '.join(RULES)}")
    given: dict[str, float] = {}
    written: list[tuple[str, str | float]] = []
    for pair in pairs:
        key, _, number = pair.partition("=")
        written.append((key, number))
    for key, value in written + list((parameters or {}).items()):
        key = key.strip()
        if key not in rule.parameters:
            raise InputError(f"{rule.name} has no parameter {key!r}; it takes {', '.join(rule.parameters) or 'none'}")
        if key in given:
            raise InputError(f"{key} of {rule.name} is given twice")
        try:
            given[key] = float(value)
        except (TypeError, ValueError):
            given[key] = math.nan
        if not (abs(given[key]) < _LARGEST and rule.parameters[key].allows(given[key])):
            raise InputError(f"{key} of {rule.name} must be {rule.parameters[key].allowed}, not {value!r}")
    return Setting(rule, rule.default().values | given)


def summarise(scores: np.ndarray) -> dict[str, float | None]:
    """Plain statistics of both ends, so that each name is true whichever way the scale points."""
    percentiles = np.percentile(scores, _SUMMARY_PERCENTILES).tolist()
    return {
        "mean": pool(scores),
        "harmonic_mean": pool(scores, "harmonic_mean") if scores.min() >= 0 else None,
        "minimum": float(scores.min()),
        **{f"percentile_{k}": value for k, value in zip(_SUMMARY_PERCENTILES, percentiles, strict=True)},
        "maximum": float(scores.max()),
    }


def frame_rate(seconds: np.ndarray, stated: float | None) -> float:
    """The mean rate of frames at these times. The stated rate wins if they agree, because timestamps are rounded."""
    span = float(seconds[-1] - seconds[0])
    if span <= 0:
        return stated or 1.0
    measured = (len(seconds) - 1) / span
    return stated if stated and math.isclose(stated, measured, rel_tol=_RATE_TOLERANCE) else measured


def _checked(trace: ArrayLike, psnr: bool) -> np.ndarray:
    try:
        scores = np.asarray(trace, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"a trace is a sequence of numbers: {error}") from error
    if scores.ndim != 1 or not len(scores):
        raise InputError(f"a trace has one score for each of one or more frames, not the shape {scores.shape}")
    usable = np.isfinite(scores) | (psnr & (scores == np.inf))  # identical frames have no error
    if not usable.all():
        raise InputError(f"the score at position {usable.argmin()} of the trace is {scores[usable.argmin()]}")
    return scores
