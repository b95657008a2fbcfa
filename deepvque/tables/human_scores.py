"""Telling a typing slip or a code for "missing" from a human score, wherever scores or ratings are read."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from deepvque.errors import InputError, listed

_USUAL_TOPS = (5, 10, 100)
_OVERSHOOT = 1.25  # difference scores pass the top of their scale: LIVE's reach 112
_FIVE_POINT_LIMIT = 10  # a lost decimal point takes 1 to 5 past this, and a nine- or ten-point scale does not
# A score is cut off if it is so many times the next: from the first ratio on an even scale to the second on a skewed
# one, where the others reach far beyond their median. Less will do where no usual scale has room for it.
_RATIOS_ON_A_SCALE = (5, 15)
_RATIOS_OFF_EVERY_SCALE = (1.5, 3)
_TAIL_SHARE = 0.25  # the largest scores, which show how fast the scale thins out
_CHANCE = 0.002  # of so wide a gap in a Pareto tail, which is longer than that of any human scale
# More scores than both of these, on a usual scale, are a cluster of real ones.
_FEW_COUNT = 3
_FEW_SHARE = 0.05
_MIN_OTHERS = 2  # one score alone shows no scale

_MISSING_CODES = (-1, 9, -9, 99, -99, 999, -999, 9999, -9999)
_CODE_RATIO = 5  # so 99 is a score beside 20, and a code beside 10
_SURE_OF_FIVE_POINTS = 20  # so many scores of 1 to 5 rule out a nine-point scale
_MAX_DIFFERENCE = 4  # between two ratings of 1 to 5


class ScoreRange(NamedTuple):
    """The ends of a scale, as a user states them."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:g}:{self.high:g}"


def parse_score_range(written: str | Sequence[float]) -> ScoreRange:
    """From "1:5" or (1, 5)."""
    try:
        low, high = map(float, written.split(":") if isinstance(written, str) else written)
    except (TypeError, ValueError):
        low = high = math.nan
    if not low < high:
        raise InputError(f"{written!r} is not a range of scores, such as 1:5 or -3:3")
    return ScoreRange(low, high)


def stray_scores(scores: Sequence[float] | np.ndarray, score_range: ScoreRange | None = None) -> dict[int, str]:
    """The positions of the scores that are not on the scale, each with the cause and the remedy.

    Without `score_range`, the scale is the one that most of the scores are on.
    """
    values = np.asarray(scores, float)
    if score_range:
        is_stray = (values < score_range.low) | (values > score_range.high)
        cause = f"is outside the score range {score_range}; correct it, or widen the range"
    else:
        is_stray = _is_off_the_scale(values)
        if not is_stray.any():
            return {}
        others = values[~is_stray]
        cause = (
            f"does not fit the others, which run from {others.min():g} to {others.max():g}; correct it, or if it is "
            "real, give the ends of the scale with --score-range LOW:HIGH"
        )
    return {int(at): f"{values[at]:g} {cause}" for at in np.flatnonzero(is_stray)}


def refuse_stray_scores(scores: Sequence[float], place: Callable[[int], str], score_range: ScoreRange | None) -> None:
    """`place` says where the score at a position stands, such as "videos.csv line 3: mos"."""
    if strays := stray_scores(scores, score_range):
        first, *rest = strays
        also = f". Likewise {listed(f'{place(at)} {scores[at]:g}' for at in rest)}" if rest else ""
        raise InputError(f"{place(first)} {strays[first]}{also}")


def usual_limit(largest: float) -> float:
    """How far scores can go on the smallest usual scale that reaches `largest`."""
    return _OVERSHOOT * next((top for top in _USUAL_TOPS if largest <= top), largest)


def _is_off_the_scale(values: np.ndarray) -> np.ndarray:
    """Codes go first, because they can be any share of a table. Slips could hide one, so they are sought twice."""
    is_stray = _is_code(values)
    kept = values[~is_stray]
    is_stray |= np.abs(values) >= _smallest_slip(kept)
    kept = values[~is_stray]
    is_stray[~is_stray] = _is_code(kept) | _has_a_stray_sign(kept)
    return is_stray


def _is_code(values: np.ndarray) -> np.ndarray:
    others = values[~np.isin(values, _MISSING_CODES)]
    codes = [code for code in _MISSING_CODES if len(others) >= _MIN_OTHERS and _stands_apart(code, others)]
    return np.isin(values, codes)


def _stands_apart(code: int, others: np.ndarray) -> bool:
    if code == -1 and _are_comparisons(others):
        return False
    if code == 9:
        return len(others) >= _SURE_OF_FIVE_POINTS and _are_five_point(np.abs(others))
    reach = others.max() if code > 0 else -others.min()
    return abs(code) > _CODE_RATIO * reach


def _has_a_stray_sign(values: np.ndarray) -> np.ndarray:
    is_negative = values < 0
    others = values[~is_negative]
    is_rare = is_negative.sum() <= _FEW_SHARE * len(values)
    return is_negative & (is_rare and _are_five_point(others))


def _smallest_slip(values: np.ndarray) -> float:
    """The size from which a minority of the values is cut off from the rest; infinite if none is."""
    sizes = np.sort(np.abs(values[values != 0]))
    first = max(len(sizes) // 2 + 1, _MIN_OTHERS)
    for count in range(first, len(sizes)):
        if sizes[count] > usual_limit(sizes[count - 1]) and _is_cut_off(sizes[count:], sizes[:count], values):
            return sizes[count]
    return math.inf


def _is_cut_off(suspects: np.ndarray, others: np.ndarray, values: np.ndarray) -> bool:
    """Both hold sorted sizes. A skewed scale thins out slowly, so the gap must be wide beside those below it."""
    if suspects[0] > _FIVE_POINT_LIMIT and _are_five_point(values[np.abs(values) < suspects[0]]):
        return True
    are_few = len(suspects) <= max(_FEW_COUNT, _FEW_SHARE * len(values))
    are_tenfold = max(others[-1], suspects[-1] / 10) <= _USUAL_TOPS[0]  # as if on 0 to 5, with the point one place off
    skew = others[-1] / np.median(others)
    if suspects[0] > usual_limit(_USUAL_TOPS[-1]) >= others[-1]:
        far_ratio = np.clip(skew, *_RATIOS_OFF_EVERY_SCALE)
    elif are_few or are_tenfold:
        far_ratio = np.clip(skew**2, *_RATIOS_ON_A_SCALE)
    else:
        return False
    return math.log(suspects[0] / others[-1]) > min(math.log(far_ratio), _rare_gap(others))


def _rare_gap(sizes: np.ndarray) -> float:
    """How far, in logarithms, one more value would go beyond the sorted `sizes` with a chance of `_CHANCE`."""
    count = math.ceil(_TAIL_SHARE * len(sizes))
    tail = np.log(sizes[-count - 1 :])
    usual_gap = (tail[1:] - tail[0]).mean()  # Hill's estimate
    usual_gap = max(usual_gap, 1 / len(sizes))  # a few equal ratings do not show that the scale ends there
    return usual_gap * count * (_CHANCE ** (-1 / count) - 1)


def _are_five_point(scores: np.ndarray) -> bool:
    return bool(((scores >= 1) & (scores <= 5)).all())


def _are_comparisons(scores: np.ndarray) -> bool:
    """Small whole numbers from 0, or a choice between -1 and 1: there, -1 is the next step."""
    are_steps = np.isin(scores, range(_MAX_DIFFERENCE + 1)).all()
    return bool(are_steps and (scores.min() == 0 or scores.max() == 1))
