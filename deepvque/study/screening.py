"""From raw ratings to MOS: screening participants, intervals, and the noise ceiling.

Every matrix is [video, participant], with NaN where there is no rating.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from deepvque.errors import InputError, listed
from deepvque.stats.correlation import MIN_VIDEOS, fisher_average, fisher_weights, pearson, ratio, spearman
from deepvque.study.ratings import Ratings

SCREENINGS = ("bt500", "correlation", "p910", "none")

_MIN_CORRELATION = 0.75  # with MOS, as in ITU-T P.913
_DECIMALS = 12  # a mean is rounded to these, so that equal opinions tie whatever the order of their sums
_INTERVAL_QUANTILE = 0.975  # leaves 2.5% on either side
_SPLITS = 200  # of the panel into halves; the ceiling's own noise falls with their square root

# The figures of ITU-R BT.500.
_FEW_FOR_BT500 = 15  # the least that it asks for
_NORMAL_KURTOSIS = (2, 4)
_FAR_IF_NORMAL = 2  # standard deviations from a video's mean
_FAR_OTHERWISE = math.sqrt(20)
_MAX_FAR_SHARE = 0.05  # of a participant's ratings
_MIN_ONE_SIDEDNESS = 0.3  # one whose far ratings lean to a side is only strict or kind, and is kept

_P910_EPSILON = 1e-8  # as in Li et al. 2020: it bounds a participant's weight, and ends the iteration
_P910_MAX_ROUNDS = 1000  # a panel that is too small need not converge


@dataclass(frozen=True)
class Participant:
    """What each of the three screenings finds. `reason` is why the chosen one rejected them, if it did."""

    participant: str
    ratings: int
    far_above: int  # BT.500's P
    far_below: int  # and Q
    correlation: float
    bias: float
    inconsistency: float
    rejected: bool
    reason: str


@dataclass(frozen=True)
class Opinions:
    mos: np.ndarray  # NaN for a video that only rejected participants rated
    ci: np.ndarray  # half the width of the 95% interval; NaN for a single rating
    ratings: np.ndarray  # less the biases, under P.910
    weights: np.ndarray  # 0 for a rating that is missing or rejected
    participants: list[Participant]
    notes: list[str]


@dataclass(frozen=True)
class NoiseCeiling:
    """The split-half SROCC of the participants, corrected to the whole panel."""

    srcc_pooled: float  # over all videos together
    srcc_weighted: float  # within scenes, averaged as the rules' SROCC is


def screen(ratings: Ratings, screening: str) -> Opinions:
    if screening not in SCREENINGS:
        raise InputError(f"no screening is called {screening!r}; choose from {', '.join(SCREENINGS)}")
    matrix = ratings.matrix
    rated = ~np.isnan(matrix)
    participants = _participants(ratings, screening)
    weights = rated * np.array([float(not one.rejected) for one in participants])
    if not weights.any():
        raise InputError(f"--screening {screening} rejects every participant; check the ratings, or choose another")
    if screening == "p910":
        matrix = matrix - [one.bias for one in participants]
        weights /= np.square([one.inconsistency for one in participants]) + _P910_EPSILON
    mos = _weighted_mean(matrix, weights).round(_DECIMALS)
    freedom = (weights > 0).sum(axis=1) - 1
    standard_error = np.sqrt(ratio(_weighted_mean((matrix - mos[:, None]) ** 2, weights), freedom))
    ci = special.stdtrit(freedom.clip(1), _INTERVAL_QUANTILE) * standard_error
    notes = []
    panel = int(np.median(rated.sum(axis=1)))
    if screening == "bt500" and panel < _FEW_FOR_BT500:
        notes.append(f"With {panel} ratings a video, BT.500 screening has almost no power to reject anyone.")
    fitted_exactly = [one.participant for one in participants if one.inconsistency**2 < _P910_EPSILON]
    if screening == "p910" and fitted_exactly:
        notes.append(f"P.910 has too few ratings: it gives nearly all weight to {listed(fitted_exactly)}.")
    return Opinions(mos, ci, matrix, weights, participants, notes)


def _participants(ratings: Ratings, screening: str) -> list[Participant]:
    rated = ~np.isnan(ratings.matrix)
    correlations = _correlations(ratings.matrix, one_at_a_time=screening == "correlation")
    far_above, far_below = _far_from_the_others(ratings.matrix)
    bias, inconsistency = soft_rejection(ratings.matrix)
    participants = []
    for at, name in enumerate(ratings.participants):
        count = int(rated[:, at].sum())
        above = int(far_above[at])
        below = int(far_below[at])
        correlation = correlations[at]
        reason = ""
        if screening == "bt500":
            reason = _bt500_reason(above, below, count)
        elif screening == "correlation":
            reason = _correlation_reason(correlation, count)
        figures = correlation, float(bias[at]), float(inconsistency[at])
        participants.append(Participant(name, count, above, below, *figures, rejected=bool(reason), reason=reason))
    return participants


def _correlations(matrix: np.ndarray, *, one_at_a_time: bool) -> list[float]:
    """Each participant's with MOS. In P.913 only the worst is rejected, and MOS is then taken again without them.

    So a rejected participant keeps the figure that they were rejected with.
    """
    rated = ~np.isnan(matrix)
    kept = list(range(matrix.shape[1]))
    found = [math.nan] * len(kept)
    while kept:
        mos = _weighted_mean(matrix[:, kept], rated[:, kept])
        for at in kept:
            found[at] = float(pearson(matrix[rated[:, at], at], mos[rated[:, at]]))
        failing = [at for at in kept if _correlation_reason(found[at], int(rated[:, at].sum()))]
        # Where all fail, going on would only find the last few, who agree with a MOS that is their own.
        if not (one_at_a_time and failing) or len(failing) == len(kept):
            break
        kept.remove(min(failing, key=lambda at: np.nan_to_num(found[at], nan=-1)))
    return found


def soft_rejection(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each participant's bias and inconsistency, by P.910 (Li et al. 2020)."""
    rated = ~np.isnan(matrix)
    mos = _weighted_mean(matrix, rated)
    bias = np.nanmean(matrix - mos[:, None], axis=0)
    for _ in range(_P910_MAX_ROUNDS):
        inconsistency = np.nanstd(matrix - mos[:, None] - bias, axis=0)
        previous = mos
        mos = _weighted_mean(matrix - bias, rated / (inconsistency**2 + _P910_EPSILON))
        bias = np.nanmean(matrix - mos[:, None], axis=0)
        if np.linalg.norm(mos - previous) < _P910_EPSILON:
            break
    return bias - bias.mean(), inconsistency


def noise_ceiling(
    ratings: np.ndarray, weights: np.ndarray, scenes: Sequence[np.ndarray], random: np.random.Generator
) -> NoiseCeiling:
    """Averaged over random splits. `scenes` holds the rows of each scene."""
    rated = weights > 0
    halves = np.empty((2, _SPLITS, len(ratings)))
    for split in range(_SPLITS):
        # Dealing out each video's own raters keeps the halves even when panels saw different videos.
        order = random.permutation(ratings.shape[1])
        is_odd = rated[:, order].cumsum(axis=1) % 2
        halves[:, split] = [
            _weighted_mean(ratings[:, order], weights[:, order] * half) for half in (is_odd, 1 - is_odd)
        ]
    usable = rated.sum(axis=1) > 1
    groups = [rows[usable[rows]] for rows in (np.arange(len(ratings)), *scenes)]
    first, second = halves.round(_DECIMALS)
    by_split = [spearman(first[:, rows], second[:, rows]) for rows in groups]
    split_half = np.array([fisher_average(srcc, np.ones(_SPLITS)) for srcc in by_split]).clip(0)
    corrected = 2 * split_half / (1 + split_half)  # Spearman and Brown's formula, for twice as many raters
    counts = np.array([len(rows) for rows in groups[1:]])
    return NoiseCeiling(float(corrected[0]), float(fisher_average(corrected[1:], fisher_weights(counts))))


def _far_from_the_others(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """BT.500's P and Q. A unanimous video would count for everyone, so it is skipped."""
    disputed = matrix[np.nanmax(matrix, axis=1) > np.nanmin(matrix, axis=1)]
    centred = disputed - np.nanmean(disputed, axis=1, keepdims=True)
    kurtosis = np.nanmean(centred**4, axis=1) / np.nanmean(centred**2, axis=1) ** 2
    low, high = _NORMAL_KURTOSIS
    is_normal = (kurtosis >= low) & (kurtosis <= high)
    reach = np.where(is_normal, _FAR_IF_NORMAL, _FAR_OTHERWISE) * np.nanstd(disputed, axis=1, ddof=1)
    return (centred >= reach[:, None]).sum(axis=0), (centred <= -reach[:, None]).sum(axis=0)


def _bt500_reason(above: int, below: int, count: int) -> str:
    if (above + below) / count > _MAX_FAR_SHARE and abs(above - below) / (above + below) < _MIN_ONE_SIDEDNESS:
        return f"{above + below} of {count} ratings are far from the others', {above} above and {below} below"
    return ""


def _correlation_reason(correlation: float, count: int) -> str:
    if math.isnan(correlation) and count >= MIN_VIDEOS:
        return "the ratings do not vary with MOS"
    if correlation < _MIN_CORRELATION:
        return f"the ratings correlate with MOS at {correlation:.3f}, below {_MIN_CORRELATION}"
    return ""


def _weighted_mean(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return ratio(np.nansum(matrix * weights, axis=1), weights.sum(axis=1))
