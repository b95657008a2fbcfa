"""Curves of score against bitrate: their convex hull, and the Bjøntegaard delta rate between two."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from deepvque.errors import InputError

Point = tuple[float, float]  # a bitrate and a score

LEAST_POINTS = 3  # fewer have no curvature
_WIDE_RATIO, _FILLED_RATIO = 3, 1.5  # of two bitrates; a ladder's steps are smaller than the first
_LEAST_OVERLAP = 0.25  # of the scores that either curve reaches; the shared ones must be this much of them


def hull(points: Sequence[Point]) -> list[int]:
    """Which points no other beats, nor a mix of two others, from the lowest bitrate up. A higher score is better."""
    kept: list[int] = []
    for number in sorted(range(len(points)), key=lambda number: (points[number][0], -points[number][1])):
        point = points[number]
        if kept and point[1] <= points[kept[-1]][1]:
            continue
        while len(kept) > 1 and _gain(points[kept[-2]], points[kept[-1]]) < _gain(points[kept[-1]], point):
            kept.pop()
        kept.append(number)
    return kept


def with_gaps_filled(corners: Sequence[Point]) -> list[Point]:
    """A hull is straight between its corners. Over a wide gap, a cubic in the logarithm would promise far more."""
    points = list(corners[:1])
    for (low, low_score), (high, high_score) in pairwise(corners):
        steps = math.ceil(math.log(high / low, _FILLED_RATIO)) if high > _WIDE_RATIO * low else 1
        rates = np.geomspace(low, high, steps + 1)[1:]
        points += zip(rates.tolist(), np.interp(rates, (low, high), (low_score, high_score)).tolist(), strict=True)
    return points


def _gain(cheaper: Point, dearer: Point) -> float:
    return (dearer[1] - cheaper[1]) / (dearer[0] - cheaper[0])


def bd_rate(anchor: Iterable[Point], test: Iterable[Point]) -> float:
    """The percent more bits that `test` needs for the scores of `anchor`; negative if it needs fewer.

    Each is three or more (bitrate, score) pairs, in any order. The logarithm of the rate is interpolated by piecewise
    cubics (PCHIP), and averaged over the scores that both reach. Raises `InputError` if the curves allow no answer.
    """
    return measured_bd_rate({"the anchor": list(anchor), "the test": list(test)})[0]


def measured_bd_rate(curves: dict[str, list[Point]]) -> tuple[float, float, float]:
    """Of two named curves, the anchor first: the percent, and the lowest and highest score that it is taken over."""
    anchor, test = (_checked(name, points) for name, points in curves.items())
    starts, ends = np.transpose([scores[[0, -1]] for scores, _ in (anchor, test)])
    lowest, highest = float(starts.max()), float(ends.min())
    if highest - lowest < _LEAST_OVERLAP * (ends.max() - starts.min()):
        spans = (
            f"{name} spans {start:.4g} to {end:.4g}" for name, start, end in zip(curves, starts, ends, strict=True)
        )
        raise InputError(f"the curves hardly overlap ({' and '.join(spans)}); add encodes of like quality")
    difference = _integral(*test, lowest, highest) - _integral(*anchor, lowest, highest)
    return 100 * float(np.expm1(difference / (highest - lowest))), lowest, highest


def _checked(name: str, points: list[Point]) -> tuple[np.ndarray, np.ndarray]:
    """The scores, rising, and the logarithms of their rates."""
    try:
        distinct = np.unique(np.array(points, float).reshape(len(points), 2), axis=0)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be pairs of a bitrate and a score") from None
    rates, scores = distinct.T
    if len(rates) < LEAST_POINTS:
        raise InputError(f"a curve takes {LEAST_POINTS} or more encodes, and {name} has {len(rates)}")
    if not np.isfinite(distinct).all() or rates[0] <= 0:
        raise InputError(f"{name} must have finite scores, and bitrates above 0")
    steps = np.diff(scores)
    if not ((steps > 0).all() or (steps < 0).all()):
        raise InputError(f"more bits do not always score better in {name}; give each encoder setting its own --group")
    order = np.argsort(scores)
    return scores[order], np.log(rates[order])


def _integral(x: np.ndarray, y: np.ndarray, start: float, end: float) -> float:
    """Of the piecewise cubic through these points, which rise or fall throughout."""
    slopes = _slopes(x, y)
    total = 0.0
    for left, right in pairwise(range(len(x))):
        width, rise = x[right] - x[left], y[right] - y[left]
        first, last = width * slopes[[left, right]]
        area = np.polyint([first + last - 2 * rise, 3 * rise - 2 * first - last, first, y[left]])
        shares = np.clip((np.array([start, end]) - x[left]) / width, 0, 1)
        total += width * float(np.diff(np.polyval(area, shares))[0])
    return total


def _slopes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Fritsch and Butland's, with which the cubics never overshoot."""
    widths = np.diff(x)
    secants = np.diff(y) / widths
    before, after = widths[:-1] + 2 * widths[1:], 2 * widths[:-1] + widths[1:]
    products = secants[:-1] * secants[1:]
    inner = (before + after) * products / np.where(products, before * secants[1:] + after * secants[:-1], 1)
    return np.array([_end_slope(widths, secants), *inner, _end_slope(widths[::-1], secants[::-1])])


def _end_slope(widths: np.ndarray, secants: np.ndarray) -> float:
    """That of a parabola through the first three points, unless it would turn back."""
    slope = secants[0] + widths[0] * (secants[0] - secants[1]) / (widths[0] + widths[1])
    return slope if slope * secants[0] > 0 else 0.0
