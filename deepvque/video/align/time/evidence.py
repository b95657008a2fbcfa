"""What the thumbnails say about shifting the distorted video in time.

The main measure is the correlation between the *change* since the previous frame in the distorted video and the
change in the reference over the same interval. Blur, noise, level shifts and logos lower it at every shift alike, and a
still or frozen frame, having no change, says nothing for any shift. The plain difference only has to agree.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from deepvque.video.align.time.timeline import Intervals, TimedFrame, are_unlike

REACH_SECONDS = 1.0  # the largest shift that a search is sure to find
STILL = 0.02  # a mean squared change, in 8-bit levels, that is too small to go by
NOISE = 0.05  # a difference of misfit that chance explains
LAG_BIAS = 0.1  # one that a codec explains: it trails slow motion, and that must not add up to a move
COST_OF_A_MOVE = 2.5  # in votes, of which one frame casts at most one
CLEAR_CORRELATION = 0.6  # the wrong stretch of a quiet shot does not keep this up
_CONFIRMING_CORRELATION = 0.35  # twice what unrelated changes reach in a small thumbnail
_MATCHING_VOTES = 0.8  # against a move, from the frames before it: nearly one frame that is sure
_FEWEST_FOR_BLAS = 2000  # products; for fewer, waking its threads costs more than they save
_RELUCTANCE = 1e-3  # in votes a frame, so that a move comes after a freeze, never before it
_LEAST_OVERLAP = 1 / 3  # of a run's frames, for another shift to be compared with it
_EQUAL_FIT = 0.03  # a share of the misfit
_LONGEST_BLEND_FRAMES = 8  # more than temporal denoisers and `tmix` are given
_SHARED_CORRELATION = 0.6  # of that at the shift: a blend keeps more than this with the current frame
# A faint shift must fit this share of the frames better, and this many, and lower the difference to this ratio.
_FAINT_SHARE, _FAINT_FRAMES, _FAINT_RATIO = 0.7, 12, 0.93


def squared_distances(
    thumbnails: Sequence[np.ndarray], among: Sequence[TimedFrame], *, within: bool = False
) -> np.ndarray:
    """The mean squared difference of each thumbnail (rows) from each frame's (columns), from one table of products.

    `within` adds a row for each of those frames.
    """
    points = np.array([*thumbnails, *(frame.thumbnail for frame in among)])
    points -= among[0].thumbnail  # keeps float32 products accurate
    rows = slice(None if within else len(thumbnails))
    columns = slice(len(thumbnails), None)
    energy = np.vecdot(points, points)
    if len(points[rows]) * len(among) > _FEWEST_FOR_BLAS:
        products = points[rows] @ points[columns].T
    else:
        products = np.vecdot(points[rows, None], points[columns])
    return np.maximum(energy[rows, None] + energy[columns] - 2 * products, 0)


class Evidence:
    """Measures of each distorted frame (rows) at each shift (columns). Shifts are in reference frames."""

    def __init__(
        self, frames: list[TimedFrame], reference: list[TimedFrame], steps: range, intervals: Intervals
    ) -> None:
        self.frames = frames
        self.reference = reference
        self.steps = np.array(steps)
        self.intervals = intervals
        self.current = steps.index(0)  # the column of no shift
        self._rows = np.arange(len(frames))[:, None]
        self._reference_times = np.array([frame.time for frame in reference])
        count = len(frames)
        thumbnails = [frame.thumbnail for frame in frames] + [frame.previous_thumbnail for frame in frames]
        distances = squared_distances(thumbnails, reference, within=True)
        of_frames = distances[:count]
        of_previous_frames = distances[count : 2 * count]
        self._within_reference = distances[2 * count :]
        # But for a constant in each row, the product of the frame's change with that reference frame.
        self._along_change = (of_previous_frames - of_frames) / 2
        self.change = np.array([frame.change for frame in frames], np.float32)

        times = np.array([frame.time for frame in frames])[:, None] + self.steps * intervals.reference
        previous_times = times - np.array([frame.step for frame in frames])[:, None]
        self.shown = self._best_shown(times, of_frames)
        shown_before = self._best_shown(previous_times, of_previous_frames)
        has_begun = previous_times > reference[0].time - intervals.tolerance_seconds
        self.known = has_begun & (times < reference[-1].time + intervals.tolerance_seconds)
        self.cost = np.where(self.known, of_frames[self._rows, self.shown], np.inf)
        self.correlation = self.correlation_over(shown_before, self.shown) * self.known
        self.misfit = misfit(self.correlation)

    def correlation_over(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Of each frame's change with the reference's change between two of its frames."""
        product = self._along_change[self._rows, end] - self._along_change[self._rows, start]
        reference_change = self._within_reference[start, end]
        return np.clip(product / np.sqrt((np.abs(self.change[:, None]) + STILL) * (reference_change + STILL)), -1, 1)

    def votes(self) -> np.ndarray:
        """From -1 to 1: how much each frame prefers each shift to the current alignment."""
        loss = np.minimum(self.misfit - self.misfit.min(axis=1, keepdims=True), 1)
        gain = loss[:, [self.current]] - loss
        gain = np.sign(gain) * np.maximum(np.abs(gain) - np.where(self.steps < 0, LAG_BIAS, NOISE), 0)
        return np.where(self.cost < self.cost[:, [self.current]], gain, np.minimum(gain, 0)) * self.known

    def confirmations(self) -> np.ndarray:
        """For each frame, whether it clearly fits where it is, and nowhere else better."""
        here = self.misfit[:, self.current]
        neighbours = self.misfit[:, np.abs(self.steps) == self.intervals.neighbour_steps].min(axis=1)
        stands_out = (here < neighbours - 1.5 * LAG_BIAS) & (here < self.misfit.min(axis=1) + LAG_BIAS)
        return stands_out & (self.correlation[:, self.current] > _CONFIRMING_CORRELATION)

    def _on_screen(self, times: np.ndarray) -> np.ndarray:
        return np.maximum(np.searchsorted(self._reference_times, times) - 1, 0)

    def _best_shown(self, times: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """The reference frame that each frame resembles most, of those that rounding lets it show."""
        intervals = self.intervals
        best = first = self._on_screen(times + intervals.reference - intervals.tolerance_seconds)
        last = self._on_screen(times + intervals.tolerance_seconds)
        for later in range(1, int((last - first).max()) + 1):
            other = np.minimum(first + later, last)
            best = np.where(costs[self._rows, other] < costs[self._rows, best], other, best)
        return best


def misfit(correlation: np.ndarray) -> np.ndarray:
    """On this scale 0.95 beats 0.9 as clearly as 0.4 beats 0, as it must for slow, smooth motion."""
    return np.log(1.02 - np.maximum(correlation, 0))


class Move(NamedTuple):
    first: TimedFrame  # the first distorted frame to shift
    steps: int  # reference frames by which it is to come later
    votes: float
    cost: float  # the mean difference after the move
    follows_a_match: bool  # frames before it speak for the current alignment
    correlation: float = 0.0  # the mean after the move


def find_move(evidence: Evidence) -> Move | None:
    """The first lasting change of alignment among the frames, if the evidence for one is clear."""
    votes = evidence.votes()
    first = 0
    for column, frames in groupby(_best_path(votes, evidence.current).tolist()):
        run = slice(first, first + len(list(frames)))
        first = run.stop
        if column != evidence.current and (move := _move_of(evidence, votes, run, column)):
            return move
    return None


def _move_of(evidence: Evidence, votes: np.ndarray, run: slice, column: int) -> Move | None:
    """A run of frames voted for this shift by their changes. Their plain differences must agree."""
    first, current = run.start, evidence.current
    column = _plainest_equivalent(evidence, run, column)
    both = evidence.known[run, column] & evidence.known[run, current]
    # A video at a lower rate may lie between two reference frames for good, nearer now to one and now to the other.
    needed = 0.5 if abs(evidence.steps[column]) < evidence.intervals.neighbour_steps else 1
    if both.any() and evidence.cost[run, column][both].sum() >= needed * evidence.cost[run, current][both].sum():
        return None
    pairs = zip(evidence.frames[run], evidence.shown[run, column], evidence.known[run, column], strict=True)
    unlike = [are_unlike(frame, evidence.reference[shown]) for frame, shown, known in pairs if known]
    if all(unlike) or _is_blend(evidence, run, column):
        return None
    # The change into the first frame after a cut spans the cut, so only its plain difference can place it.
    cost = evidence.cost
    if evidence.steps[column] > 0 and first > 0 and cost[first - 1, column] < cost[first - 1, current]:
        first -= 1
    return Move(
        evidence.frames[first],
        int(evidence.steps[column]),
        float(votes[run, column].sum()),
        float(cost[run, column][evidence.known[run, column]].mean()),
        bool(votes[:first, column].sum() <= -_MATCHING_VOTES) or _began_in_step(evidence, first, column),
        float(evidence.correlation[run, column][evidence.known[run, column]].mean()),
    )


def _began_in_step(evidence: Evidence, first: int, column: int) -> bool:
    """Whether frames fit well that a move would put before the reference's start, where they can cast no vote."""
    if abs(evidence.steps[column]) <= evidence.intervals.longest_lag_steps:
        return False
    fit_well = evidence.confirmations() & (evidence.correlation[:, evidence.current] > CLEAR_CORRELATION)
    return int((fit_well & ~evidence.known[:, column])[:first].sum()) >= 2


def find_faint_move(evidence: Evidence) -> Move | None:
    """A shift that fits most frames a little better. Blur and heavy compression can both hide and feign that."""
    here = [evidence.current]
    shared = evidence.known & evidence.known[:, here]
    cost, cost_here = np.where(shared, evidence.cost, 0), np.where(shared, evidence.cost[:, here], 0)
    wins = ((cost < cost_here) & (evidence.misfit < evidence.misfit[:, here])).sum(axis=0)
    ratio = (cost.sum(axis=0) + STILL) / (cost_here.sum(axis=0) + STILL)
    ratio[wins < max(_FAINT_SHARE * len(evidence.frames), _FAINT_FRAMES)] = 1
    ratio[np.abs(evidence.steps) < evidence.intervals.neighbour_steps] = 1
    column = int(ratio.argmin())
    if ratio[column] > _FAINT_RATIO:
        return None
    return Move(evidence.frames[0], int(evidence.steps[column]), 0.0, 0.0, False)


def _best_path(votes: np.ndarray, current: int) -> np.ndarray:
    """The shift of each frame that gathers the most votes, less the cost of each move (Viterbi)."""
    reluctance = np.full(votes.shape[1], _RELUCTANCE)
    reluctance[current] = 0
    totals = np.where(reluctance, -np.inf, 0.0)
    leaders, stayed = [], []
    for row in votes:
        leaders.append(int(totals.argmax()))
        after_a_move = totals.max() - COST_OF_A_MOVE
        stayed.append(totals >= after_a_move)
        totals = np.maximum(totals, after_a_move) + row - reluctance
    path = [int(totals.argmax())]
    for leader, stays in zip(leaders[:0:-1], stayed[:0:-1], strict=True):
        path.append(path[-1] if stays[path[-1]] else leader)
    return np.array(path[::-1])


def _plainest_equivalent(evidence: Evidence, run: slice, column: int) -> int:
    """Periodic motion fits several shifts, as do unequal rates. Take the best of the smallest."""
    shared = evidence.known[run] & evidence.known[run, [column]]
    counts = shared.sum(axis=0)
    worse_by = ((evidence.misfit[run] - evidence.misfit[run, [column]]) * shared).sum(axis=0) / np.maximum(counts, 1)
    worse_by[(counts < _LEAST_OVERLAP * counts[column]) | (evidence.steps == 0)] = np.inf
    equivalent = np.flatnonzero(worse_by <= worse_by.min() - _EQUAL_FIT * evidence.misfit[run, column].mean())
    steps = evidence.steps[equivalent]
    near = equivalent[np.abs(steps - steps[np.abs(steps).argmin()]) <= evidence.intervals.neighbour_steps]
    return int(near[worse_by[near].argmin()])


def _is_blend(evidence: Evidence, run: slice, column: int) -> bool:
    """Whether each frame averages the current reference frame with earlier ones, which only looks like a delay."""
    lag = -int(evidence.steps[column])
    if not 0 < lag <= _LONGEST_BLEND_FRAMES or not evidence.intervals.are_close:
        return False
    now = evidence.shown[:, [evidence.current]]
    # The mean of n frames changes by the difference between frames n apart.
    spans = np.arange(lag + 1, 2 * lag + 3)
    blended = evidence.correlation_over(np.maximum(now - spans, 0), now)[run].mean(axis=0).max()
    here, there = evidence.correlation[run][:, [evidence.current, column]].mean(axis=0)
    # Blur on a pan also resembles a blend, but less, and with one frame standing out.
    return bool(misfit(there) - misfit(blended) > (2 if here > _SHARED_CORRELATION * there else 4) * LAG_BIAS)
