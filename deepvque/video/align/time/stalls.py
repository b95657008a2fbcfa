"""Looking past a held picture, to see whether the video resumes where it stopped (a stall) or on time (a freeze)."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from deepvque.video.align.time.evidence import STILL
from deepvque.video.align.time.motion import (
    FEW_CHANGES,
    FEWEST_FRAMES,
    NEARER_THE_START,
    Fit,
    Place,
    best_place,
    share_followed,
    way_along,
)
from deepvque.video.align.time.timeline import (
    Intervals,
    TimedFrame,
    Timeline,
    are_unlike,
    distance,
    nearest,
    read_until,
)

_LONGEST_FAINT_STALL_SECONDS = 60.0  # where the match is unclear, the source must be read as far, to rule out a freeze
_MATCHED_SECONDS = 1.0
_DETAILED_SECONDS = 5.0  # of a hold; after that its frames share thumbnails, so that a long one costs no memory
_USUAL_SPREAD = 1.5  # of the difference, between frames of one encode
_FAINT_CORRELATION = 0.2  # which a held picture does not reach by chance
_CORRELATION_AFTER_A_GAP = 0.1  # where the match is just as late as the gap in the timestamps is long
_CLEAR_CORRELATION = 0.7  # at which a match needs no comparing with the one on time


class Stall(NamedTuple):
    held: TimedFrame
    playing: list[TimedFrame]  # frames that matched; at least the later half come after it
    place: Place


class StallFinder:
    def __init__(self, reference: Timeline, distorted: Timeline, intervals: Intervals) -> None:
        self._reference, self._distorted, self._intervals = reference, distorted, intervals
        self._seconds = max(_MATCHED_SECONDS, 4 * intervals.longer)
        self._searched_to = -1  # a frame's number

    def reopen_gaps(self, first_index: int) -> None:
        """A jump in a transport stream's clock is a joint if the reference has it too, and otherwise a hold."""
        for frame in self._distorted.span(first_index, self._distorted.frames[-1].index):
            if frame.closed_gap:
                read_until(self._reference, self._distorted, frame.time + self._seconds, frame.time)
                nearby = self._reference.between(frame.time - self._seconds, frame.time + self._seconds)
                if not any(other.closed_gap for other in nearby):
                    self._distorted.reopen_gap(frame)

    def is_held(self, frame: TimedFrame, seconds: float) -> bool:
        """Whether this picture is still on screen that much later, though the source has moved on."""
        if frame.number < self._searched_to:
            return False
        time = frame.time + seconds + self._intervals.shorter / 2
        later, due = self._distorted.on_screen_at(time), self._reference.on_screen_at(time)
        source = self._source_of(frame)
        if later.index == frame.index and not self._distorted.at(frame.index + 1):
            return False
        if due is source:  # the source has ended, or rests
            return False
        if share_followed(frame, later, source, due) > FEW_CHANGES:
            return False
        return way_along(later, source, due) < NEARER_THE_START or are_unlike(later, due)

    def first_among(self, frames: list[TimedFrame], confirmed_time: float) -> Stall | None:
        """The stall that begins at one of these frames and outlasts the window of a search. A freeze is none.

        Other moving pictures, such as an advert, are looked past only if the videos were in step just before.
        """
        seconds = self._intervals.window_seconds
        for frame in frames:
            for lag in (seconds, 3 * seconds):  # a quiet shot takes longer to move on
                if self.is_held(frame, lag):
                    still_held = self._distorted.on_screen_at(frame.time + lag)
                    return self._look_past(frame, still_held, partial(self._moves_again, frame))
            if frame.number >= self._searched_to and frame.time < confirmed_time + seconds:
                others = self._distorted.between(frame.time, frame.time + seconds)
                if all(are_unlike(other, self._source_of(other)) for other in others):
                    return self._look_past(frame, others[-1], partial(self._is_alike_again, frame))
        return None

    def _look_past(
        self, held: TimedFrame, still_held: TimedFrame, is_over: Callable[[list[TimedFrame]], bool]
    ) -> Stall | None:
        """Match one block of frames after another with the source where it stopped."""
        best: tuple[Place, list[TimedFrame]] | None = None
        start, was_over = still_held.index + 1, False
        while frames := self._block_from(start):
            self._searched_to = frames[0].number
            place = self._place(frames, held, held.time + 3 * self._seconds) if _changes(frames) else None
            if place and place.fit.is_certain and place.fit.correlation > _CLEAR_CORRELATION:
                return self._stall(held, frames, place)
            is_faint_match = place is not None and place.fit.correlation > _FAINT_CORRELATION
            if place and (not best or place.fit.correlation > best[0].fit.correlation):
                best = place, frames
            if was_over or not self._distorted.at(frames[-1].index + 1):
                break
            was_over = is_faint_match or is_over(frames)
            if not was_over and frames[0].time > held.time + _DETAILED_SECONDS and not are_unlike(frames[0], held):
                _share_a_thumbnail(self._distorted.span(start - 2 * len(frames), start - len(frames)))
            start = max(frames[len(frames) // 2].index, start + 1)
        if not best:
            return None
        has_matched = best[0].fit.correlation > _FAINT_CORRELATION
        return self._against_on_time(held, best[1] if has_matched or not frames else frames)

    def _moves_again(self, held: TimedFrame, frames: list[TimedFrame]) -> bool:
        """In both halves, since a keyframe changes a held picture once."""
        source, due = self._source_of(held), self._reference.on_screen_at(held.time + self._seconds)
        middle = frames[len(frames) // 2]
        halves = (frames[0], middle), (middle, frames[-1])
        return all(share_followed(*half, source, due) > FEW_CHANGES for half in halves)

    def _is_alike_again(self, first: TimedFrame, frames: list[TimedFrame]) -> bool:
        is_in_reach = self._read_reference_to(frames[-1].time, first)
        return not (is_in_reach and are_unlike(frames[0], self._source_of(frames[0])))

    def _against_on_time(self, held: TimedFrame, frames: list[TimedFrame]) -> Stall | None:
        later = self._block_from(frames[-1].index + 1)
        if not self._read_reference_to((frames + later)[-1].time, held):
            return None
        # The first block may be mostly of the hold, and the second of another hold.
        blocks = [frames, later, frames + later]
        if not later:  # the video ends soon after the hold
            blocks += [frames[-len(frames) // parts :] for parts in (2, 4, 8)]
        places = [(self._place(block, held, block[-1].time), block) for block in blocks if len(block) > 1]
        found = [(place, block) for place, block in places if place and self._beats_on_time(block, place, held)]
        if not found:
            return None
        place, block = max(found, key=lambda one: one[0].fit.correlation * math.sqrt(len(one[1])))
        return self._stall(held, block, place)

    def _block_from(self, index: int) -> list[TimedFrame]:
        first = self._distorted.at(index)
        if not first or not (self._distorted.ended or self._distorted.has_room()):
            return []
        end = first.time + self._seconds
        read_until(self._reference, self._distorted, -math.inf, end)
        block = [frame for frame in self._distorted.between(first.time, end) if first.time <= frame.time <= end]
        # A frame alone before a gap in the timestamps can be matched only with those after it.
        return block if len(block) > 1 else self._distorted.span(index, index + 1)

    def _place(self, frames: list[TimedFrame], held: TimedFrame, until: float) -> Place | None:
        among = self._reference.between(held.time - self._seconds, until + self._intervals.longer)
        return best_place(frames, among, self._intervals.reference / 2)

    def _read_reference_to(self, time: float, held: TimedFrame) -> bool:
        reference = self._reference
        if time > held.time + _LONGEST_FAINT_STALL_SECONDS and not reference.ended:
            return False
        while reference.frames[-1].time < time and reference.has_room():
            reference.read()
        return reference.ended or reference.frames[-1].time >= time

    def _beats_on_time(self, frames: list[TimedFrame], place: Place, held: TimedFrame) -> bool:
        on_time = Fit.of(frames, [self._source_of(frame) for frame in frames])
        if self._closes_a_gap(self._distorted.span(held.index + 1, frames[-1].index), -place.seconds):
            is_better = place.fit.correlation > max(on_time.correlation, _CORRELATION_AFTER_A_GAP)
        else:
            moves_better = place.fit.correlation > max(on_time.correlation, _FAINT_CORRELATION)
            is_better = moves_better and place.fit.cost < on_time.cost
        sources = (nearest(self._reference.frames, frame.time + place.seconds) for frame in frames)
        is_alike = not all(map(are_unlike, frames, sources))
        return is_better and is_alike and not place.fit.is_apart

    def _closes_a_gap(self, frames: list[TimedFrame], seconds: float) -> bool:
        """After packet loss, too, the picture goes on from where it stopped."""
        has_that_gap = any(self._intervals.is_a_gap_of(frame, seconds) for frame in frames)
        return has_that_gap and not any(frame.damaged for frame in frames)

    def _stall(self, held: TimedFrame, frames: list[TimedFrame], place: Place) -> Stall | None:
        if place.seconds >= -self._intervals.tolerance_seconds:
            return None
        # After a mere pause the video plays on, and what lies past the reference's end may match by chance.
        end = self._reference.frames[-1].time
        on_time = self._distorted.between(max(end - self._seconds, held.time), end)
        if self._reference.ended and frames[-1].time > end and len(on_time) > FEWEST_FRAMES:
            fit = Fit.of(on_time, [self._source_of(frame) for frame in on_time])
            if fit.correlation > max(place.fit.correlation, _FAINT_CORRELATION):
                return None
        return Stall(held, frames, place)

    def _source_of(self, frame: TimedFrame) -> TimedFrame:
        return self._reference.on_screen_at(frame.time + self._intervals.shorter / 2)


def stall_bounds(
    frames: list[TimedFrame], reference: list[TimedFrame], seconds: float, usual_cost: float, intervals: Intervals
) -> tuple[TimedFrame, TimedFrame]:
    """The first inserted frame of a stall that lies among `frames`, and the frame that resumes after it.

    The frames before it should fit the reference as they are, and those after it `seconds` earlier.
    """
    after_gaps = [frame for frame in frames if intervals.is_a_gap_of(frame, seconds)]
    if len(after_gaps) == 1:
        return after_gaps[0], after_gaps[0]

    def misfits(shift: float) -> Iterator[float]:
        for frame in frames:
            source = _source_near(frame, reference, frame.time + shift, intervals)
            before = nearest(reference, source.time - min(frame.step, intervals.longer))
            followed = (frame.thumbnail - frame.previous_thumbnail) @ (source.thumbnail - before.thumbnail)
            is_past_the_end = frame.time + shift > reference[-1].time + intervals.tolerance_seconds
            yield max(distance(frame, source) - _USUAL_SPREAD * usual_cost, 0) - (0 if is_past_the_end else followed)

    # Each sum runs over the frames before a position.
    here, there = (np.cumsum([0, *misfits(shift)]) for shift in (0, -seconds))
    times = [frame.time for frame in frames]
    choices = []
    for end, resumed in enumerate(frames):
        start = bisect_left(times, resumed.time - seconds - intervals.shorter / 2, hi=end)
        if start or resumed.time - seconds > times[0] - frames[0].step + intervals.shorter / 4:
            total = here[start] + there[-1] - there[end]
            choices.append((total, -end, start))
    _, end, start = min(choices, default=(0, 1 - len(frames), 0))
    return frames[start], frames[-end]


def _source_near(frame: TimedFrame, reference: list[TimedFrame], time: float, intervals: Intervals) -> TimedFrame:
    slack = 0 if intervals.are_close else intervals.longer / 2
    return min((nearest(reference, time + error) for error in (0, -slack, slack)), key=partial(distance, frame))


def _share_a_thumbnail(frames: list[TimedFrame]) -> None:
    for frame in frames[1:]:
        frame.thumbnail = frame.previous_thumbnail = frames[0].thumbnail


def _changes(frames: list[TimedFrame]) -> bool:
    return any(distance(one, other) > STILL for one, other in pairwise(frames))
