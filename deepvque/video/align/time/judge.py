"""Questions about a move of the distorted video in time, answered from the two timelines."""

import math
from bisect import bisect
from dataclasses import replace
from itertools import product

import numpy as np

from deepvque.video.align.time.evidence import (
    CLEAR_CORRELATION,
    COST_OF_A_MOVE,
    REACH_SECONDS,
    STILL,
    Evidence,
    Move,
    misfit,
)
from deepvque.video.align.time.motion import FEWEST_FRAMES, Fit, meet_their_best
from deepvque.video.align.time.timeline import (
    HISTORY_FRAMES,
    LONGEST_LOSS_SECONDS,
    Intervals,
    TimedFrame,
    Timeline,
    are_unlike,
    distance,
    nearest,
)
from deepvque.video.picture import Plane

_MOST_STEPS = 4 * HISTORY_FRAMES  # weighed in each direction, however long a gap in the timestamps is
_BEYOND_CHANCE = 0.9  # a correlation that no wrong stretch reaches, however simple its motion
_MOST_FRAMES = 0.8  # a share that a wrong alignment does not win
_FRAMES_BEFORE_A_GAP = 48  # as far back as a search may have begun
_DISPLACED_PIXELS = 3  # `fast_bilinear` stretches a picture by about this much
_STRIPS, _SAMPLED_ROWS, _SAMPLED_FRAMES = 6, 60, 4  # enough to follow that stretch
_EQUAL_PHASES = 1.02  # a ratio of differences that rounding explains
_MOST_COUNTED_FRAMES = 90  # to tell a mislabelled rate; rates that part more slowly count as slips
_ROUNDED_FRAMES = 1.5  # by which a frame that is in step may lie from the one that it resembles most
AS_GOOD = 2.0  # a ratio of differences, between a keyframe and the frames that lean on it


class Judge:
    def __init__(self, reference: Timeline, distorted: Timeline) -> None:
        self._reference, self._distorted = reference, distorted
        self.intervals = Intervals(reference.interval, distorted.interval)

    def weigh(self, block: list[TimedFrame], back: float, forward: float) -> Evidence:
        """Evidence for shifts of up to these many seconds, and at least for the neighbouring frames."""
        intervals, step = self.intervals, self.intervals.reference
        fewest, most = (
            max(min(round(seconds / step), _MOST_STEPS), intervals.neighbour_steps) for seconds in (back, forward)
        )
        steps = range(-fewest, most + 1)
        start = min(frame.time - frame.step for frame in block) + steps[0] * step - intervals.longer / 2
        end = block[-1].time + steps[-1] * step + intervals.longer / 2
        return Evidence(block, self._reference.between(start, end)[: 3 * _MOST_STEPS], steps, intervals)

    def at_reference_rate(self, block: list[TimedFrame]) -> list[TimedFrame]:
        """Of a faster distorted video, only the frames that pairing will use, each following on from the last."""
        intervals = self.intervals
        if intervals.shorter == intervals.reference or not block:
            return block
        earlier = self._distorted.span(
            block[0].index - math.ceil(intervals.reference / intervals.distorted), block[-1].index
        )
        ticks = [moment.time for moment in self._reference.between(earlier[0].time, block[-1].time)]
        used: list[TimedFrame] = []
        for frame in earlier:
            arrival = frame.time + 0.501 * intervals.distorted  # a tie goes to the earlier frame
            if (arrival - ticks[max(bisect(ticks, arrival) - 1, 0)]) % intervals.reference < intervals.distorted:
                last = used[-1] if used else frame
                step = frame.seconds - last.seconds or intervals.reference
                used.append(replace(frame, previous_thumbnail=last.thumbnail, step=step))
        return [frame for frame in used if frame.index >= block[0].index]

    def best_phase(self, move: Move) -> float:
        """At unequal rates the shift is a fraction of a frame: the one at which frames meet their nearest match."""
        intervals, coarse = self.intervals, move.steps * self.intervals.reference
        if intervals.are_close:
            return coarse
        start, end = move.first.time + intervals.longer, move.first.time + 2 * self.intervals.window_seconds
        distorted = self._distorted.until(move.first.index, end + intervals.longer)
        reference = self._reference.between(start + coarse - intervals.longer, end + coarse + intervals.longer)
        sparse, dense, sign = (distorted, reference, 1)
        if intervals.distorted < intervals.reference:
            sparse, dense, sign = reference, distorted, -1
        sparse = [frame for frame in sparse if dense[0].time < frame.time + sign * coarse < dense[-1].time]

        def cost(shift: float) -> float:
            return sum(distance(frame, nearest(dense, frame.time + sign * shift)) for frame in sparse)

        eighths = np.arange(-4 * intervals.neighbour_steps - 2, 4 * intervals.neighbour_steps + 3)
        costs = np.array([cost(coarse + eighth * intervals.reference / 8) for eighth in eighths])
        best = eighths[costs <= _EQUAL_PHASES * costs.min()]
        whole_frames = best[best % 8 == 0]
        eighth = min(whole_frames, key=abs) if len(whole_frames) else np.median(best)
        return coarse + float(eighth) * intervals.reference / 8

    def holds_up(self, move: Move, *, is_offset: bool) -> bool:
        """On a quiet shot, some wrong shift always fits for a moment. The right one goes on fitting."""
        if move.correlation > (_BEYOND_CHANCE if is_offset else CLEAR_CORRELATION):
            return True
        seconds, reference = move.steps * self.intervals.reference, self._reference.frames
        end = min(move.first.time + 2 * REACH_SECONDS, reference[-1].time - seconds)
        later = self.at_reference_rate(
            self._distorted.until(0 if is_offset else move.first.index, end)[-HISTORY_FRAMES:]
        )
        later = [
            frame for frame in later if frame.time + seconds > reference[0].time - self.intervals.tolerance_seconds
        ]
        if is_offset and self.meet_their_best(later, seconds) is False:
            return False
        if len(later) < FEWEST_FRAMES or move.correlation > CLEAR_CORRELATION:
            return True
        return not Fit.of(later, [nearest(reference, frame.time + seconds) for frame in later]).is_apart

    def is_displaced(self, move: Move) -> bool:
        """Whether the picture lies a little to one side, as some scalers put it. In a pan that resembles a delay."""
        if move.correlation > CLEAR_CORRELATION or abs(move.steps) > self.intervals.neighbour_steps:
            return False
        costs = np.zeros(2)
        waiting = list(filter(self._distorted.has_picture, self._distorted.until(move.first.index, math.inf)))
        for frame in waiting[: 4 * _SAMPLED_FRAMES : 4]:
            times = frame.time, frame.time + move.steps * self.intervals.reference
            sources = [nearest(self._reference.frames, time) for time in times]
            if all(map(self._reference.has_picture, sources)):
                shown = self._distorted.picture(frame).y
                costs += [_least_cost_nearby(shown, self._reference.picture(source).y) for source in sources]
        return bool(costs[0] < costs[1])

    def meet_their_best(self, frames: list[TimedFrame], seconds: float) -> bool | None:
        return meet_their_best(frames, self._reference, seconds, _ROUNDED_FRAMES * self.intervals.longer)

    def began_in_step(self, move: Move) -> bool | None:
        """Whether the frames before the move were where they belong. None if they hardly moved."""
        begins = move.first.time + min(move.steps * self.intervals.reference, 0)
        earlier = self._distorted.until(0, begins - self.intervals.shorter)
        if begins < self.intervals.shorter / 2:
            return False
        return self.meet_their_best(earlier, 0) if earlier[0].index == 0 else True

    def begins_rightly(self, move: Move) -> bool:
        """Whether the very first frame is the reference's first, and the one that an offset would put there is not."""
        source, first = self._reference.frames[0], self._distorted.frames[0]
        if source.index or first.index or move.steps > 0 or not self.intervals.are_close:
            return False
        rival = nearest(self._distorted.frames, -move.steps * self.intervals.reference)
        return are_unlike(rival, source) and not are_unlike(first, source)

    def closes_a_gap(self, move: Move) -> bool:
        """Whether it only takes back a long gap in the timestamps, which came after the video had begun to play."""
        seconds = -move.steps * self.intervals.reference
        played = self._distorted.span(2, move.first.index)
        return any(self.intervals.is_a_gap_of(frame, seconds) for frame in played)

    def fits_before(self, move: Move) -> bool:
        """Whether most frames before the move are nearer to the reference without it, if each only a little."""
        seconds, reference = move.steps * self.intervals.reference, self._reference.frames
        gains = []
        end = move.first.time + min(seconds, 0) - self.intervals.window_seconds
        for frame in self._distorted.until(0, end)[-HISTORY_FRAMES:]:
            if not reference[0].time <= frame.time + seconds <= reference[-1].time:
                continue
            here, there = (distance(frame, nearest(reference, frame.time + shift)) for shift in (0, seconds))
            if abs(here - there) > STILL and not are_unlike(frame, nearest(reference, frame.time)):
                gains.append(here < there)
        return len(gains) >= FEWEST_FRAMES and sum(gains) > _MOST_FRAMES * len(gains)

    def is_a_slip(self, move: Move) -> bool:
        # A decoder that lost frames applies later motion to an old picture, which trails until the next keyframe.
        if 0 < -move.steps * self.intervals.reference <= (move.first.lost + 0.1) * self.intervals.distorted:
            return self._is_a_pause(move)
        end = self._reference.frames[-1].time + self.intervals.tolerance_seconds
        if not self._reference.ended or move.first.time <= end:
            return True
        # Past the reference's end any match beats none, so it must be clear, and come after frames that were astray.
        begins = move.first.time + move.steps * self.intervals.reference
        if begins > end or move.correlation < CLEAR_CORRELATION:
            return False
        return not self.meet_their_best(self._distorted.between(begins, end), 0)

    def _is_a_pause(self, move: Move) -> bool:
        """Whether nothing was lost in a gap in the timestamps: the pictures after it are as good as those before."""
        recent = self._distorted.span(move.first.index - _FRAMES_BEFORE_A_GAP, move.first.index)
        if any(frame.damaged for frame in recent):
            return False
        if -move.steps * self.intervals.reference > LONGEST_LOSS_SECONDS:
            return True
        costs = [distance(frame, nearest(self._reference.frames, frame.time)) for frame in recent if not frame.lost]
        return bool(costs) and move.cost < AS_GOOD * max(costs[-FEWEST_FRAMES:]) + STILL


def _least_cost_nearby(shown: Plane, source: Plane) -> float:
    """The difference that is left if each of a few upright strips may move by a few pixels."""
    reach, rows = _DISPLACED_PIXELS, max(shown.height // _SAMPLED_ROWS, 1)
    inner, levels = shown.levels()[reach:-reach:rows, reach:-reach], source.levels()
    starts = np.arange(_STRIPS) * inner.shape[1] // _STRIPS
    costs = []
    for top, left in product(range(2 * reach + 1), repeat=2):
        moved = levels[top::rows, left:][: inner.shape[0], : inner.shape[1]]
        costs.append(np.add.reduceat(np.square(inner - moved).sum(axis=0), starts))
    return float(np.min(costs, axis=0).sum())


def order_fits_better(reference: Timeline, distorted: Timeline) -> bool:
    """Whether the first frames match one for one, though their timestamps say otherwise: a rate was mislabelled."""
    intervals = Intervals(reference.interval, distorted.interval)
    frames_to_part = 0 if intervals.are_close else intervals.shorter / (intervals.longer - intervals.shorter)
    # `ffmpeg -r` also begins one for one, until it is nearly two frames out.
    for frames_apart in (1, 3):
        count = min(FEWEST_FRAMES + math.ceil(frames_apart * frames_to_part), _MOST_COUNTED_FRAMES)
        for index in range(count):
            reference.at(index)
            distorted.at(index)
        count = min(count, len(reference.frames), len(distorted.frames))
        by_time = Evidence(distorted.frames[:count], reference.frames, range(1), intervals)
        shown = np.arange(count)[:, None] + [0, -2, -1, 1, 2]
        last = len(reference.frames) - 1
        by_order = misfit(by_time.correlation_over((shown - 1).clip(0, last), shown.clip(0, last)))
        best_rival = np.hstack([by_time.misfit, by_order[:, 1:]]).min(axis=1)
        if np.clip(best_rival - by_order[:, 0], -1, 1)[-FEWEST_FRAMES:].sum() <= COST_OF_A_MOVE:
            return False
    return True
