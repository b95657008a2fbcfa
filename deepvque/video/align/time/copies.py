"""Each shown picture with the source frame that it is a copy of, for models that judge playback apart.

A `Match` follows the reference's clock, so a picture that stays meets source frames that it does not depict.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from deepvque.video.align.time.covers import VISIBLE_SHARE, Uncovered, shows_through
from deepvque.video.align.time.evidence import STILL
from deepvque.video.align.time.holds import SHORTEST_STALL_SECONDS
from deepvque.video.align.time.motion import TOUCHED_UP, is_grain, share_followed
from deepvque.video.align.time.screen import Copy, Match
from deepvque.video.align.time.timeline import Intervals, TimedFrame, Timeline, distance, nearest
from deepvque.video.picture import Picture, Plane, Showing

_REACH_FRAMES = (2, 6)  # the least and the most by which a change of rate moves a picture; each stays in memory
_REMEMBERED_FRAMES = 24  # after a repeat, in which the rate may have been changed, as from 25 to 24
_STAYS_OF_A_RATE = 4  # pictures that stay within those frames; an encoder's skips come more seldom
_UNSEEN = 1e-30  # missed motion that costs nothing, but whose time counts if the picture goes on to freeze
_LAST_FRAMES = 8  # of a source, in which even a quiet shot moves
_CLEARLY_NEARER = 0.5  # a ratio of differences
_LOST_SHARE = 0.02  # of a picture's own error; a miss below that is no motion at all
_LOW_RATE_SECONDS = 0.09  # for which a picture is late at 10 fps
_RECODED = 2.0  # times a picture's error: its difference from a repeat that is coded afresh
_COMPARED_ROWS = 3  # one in this many, and others in the next frame
_PEAK_NOISE = 10  # times the root of a picture's error; a sample that changes by more is no coding noise


class _Source(NamedTuple):
    frame: TimedFrame
    picture: Picture


class _Compared(NamedTuple):
    source: _Source
    frame: TimedFrame
    picture: Picture


class Copies:
    """Is shown every match in order. It changes nothing about the matches that follow."""

    def __init__(self, reference: Timeline, distorted: Timeline) -> None:
        self._reference = reference
        self._distorted = distorted
        steps = Intervals(reference.interval, distorted.interval).neighbour_steps
        self._reach = int(np.clip(steps, *_REACH_FRAMES))
        self._recent: deque[_Source] = deque(maxlen=self._reach + 1)  # the timeline has let go of their pictures
        self._source: _Source | None = None  # of the picture on screen, unless that is a copy of none
        self._compared: _Compared | None = None  # the latest that was not held
        self._error = 0.0  # of that picture, when it first appeared
        self._uncovered: tuple[Uncovered, _Source] | None = None
        self._is_covered = False
        self._last_frame: TimedFrame | None = None
        self._has_stayed = False  # whether the picture on screen has missed any motion
        self._frames_since_repeat = 0  # or since the start
        self._stays: deque[int] = deque(maxlen=_STAYS_OF_A_RATE)  # the first frames that the latest pictures hid

    def __call__(self, match: Match) -> Match:
        if not self._recent or self._recent[-1].frame is not match.reference:
            self._recent.append(self._read(match.reference))
        if match.is_stalled:
            copy = self._stalled(match)
        elif covered := self._covered(match):
            copy = covered
        elif self._source and self._repeats(match, self._source.frame):
            copy = self._repeated(match, self._source)
        else:
            copy = self._new(match)
        if not self._last_frame:
            copy = copy._replace(showing=copy.showing._replace(waited_seconds=self._distorted.waited_seconds))
        self._last_frame = match.distorted
        return match._replace(copy=copy)

    def _stalled(self, match: Match) -> Copy:
        source = self._source or self._recent[-1]
        index = match.reference.index
        # At the source's end, what is missed is the motion that it had until then.
        around = self._reference.span(index + 1, index + 1) or self._reference.span(index - _LAST_FRAMES, index)
        missed = max(distance(source.frame, due) for due in (match.compared, around[0]))
        # A spinner or another picture interrupts even a source that stands still.
        missed = max(missed, distance(match.distorted, source.frame) - _RECODED * self._error)
        if (
            match.source and self._has_stayed
        ):  # a stall that was placed late, so these may be the frames that it held back
            source = self._nearest(match.distorted, source)
        return self._copy(match, source, Showing(match.duration, is_repeat=True, is_stalled=True, missed_motion=missed))

    def _covered(self, match: Match) -> Copy | None:
        """If an earlier picture stays, behind a spinner or the like."""
        was_covered, self._is_covered = self._is_covered, False
        frame, last = match.distorted, self._last_frame
        if not self._uncovered or not last or (frame is last and not was_covered):
            return None
        uncovered, source = self._uncovered
        if not uncovered.stays_under(frame, match.compared, was_covered=was_covered):
            return None
        # In slow motion, it takes a moment to show that the picture stays.
        moments = (frame, match.compared), self._ahead(frame, SHORTEST_STALL_SECONDS)
        if not was_covered and not any(self._is_left_behind(uncovered, *moment) for moment in moments):
            return None
        missed = self._missed(source.frame, match.compared)
        self._is_covered = self._has_stayed = True
        self._source, self._error, self._frames_since_repeat = source, uncovered.error, 0
        return self._copy(match, source, Showing(match.duration, is_repeat=True, missed_motion=missed))

    def _is_left_behind(self, uncovered: Uncovered, frame: TimedFrame, due: TimedFrame) -> bool:
        is_visible = uncovered.visibly_misses(due) and self._missed(uncovered.source, due) > STILL
        return is_visible and uncovered.stays_under(frame, due, was_covered=True)

    def _ahead(self, frame: TimedFrame, seconds: float) -> tuple[TimedFrame, TimedFrame]:
        """What is shown and what is due this much later, as far as both have been read."""
        shown = nearest(self._distorted.frames, min(frame.time + seconds, self._reference.seconds))
        return shown, nearest(self._reference.frames, shown.time)

    def _repeats(self, match: Match, source: TimedFrame) -> bool:
        frame, due, last = match.distorted, match.compared, self._last_frame
        assert last
        if frame.picture_key == last.picture_key:
            return True
        if due is source and match.source is source:
            return True
        # The screen names no source for an extra picture but the frames around it, even in a freeze.
        if not self._has_stayed and (match.source is None or match.source is due):
            return False
        error = distance(frame, source)
        is_unchanged = distance(frame, last) < TOUCHED_UP * distance(source, due) + _RECODED * distance(last, source)
        return is_unchanged and distance(frame, due) - error > VISIBLE_SHARE * error

    def _repeated(self, match: Match, source: _Source) -> Copy:
        self._frames_since_repeat = 0
        missed = self._missed(source.frame, match.compared)
        if missed < _LOST_SHARE * self._error:  # the source all but repeats itself, and the encoder skipped that
            missed = 0.0
        is_lasting = match.compared.time - source.frame.time > _LOW_RATE_SECONDS
        if missed and not self._has_stayed:
            self._stays.append(match.compared.index)
        # A very poor encode skips motion that it is too coarse to show.
        if distance(match.distorted, match.compared) < (1 + VISIBLE_SHARE) * self._error:
            if not self._is_of_a_lower_rate(match):
                missed = min(missed, _UNSEEN)
            elif is_lasting:
                missed = min(missed, STILL)
        showing = Showing(match.duration, is_repeat=True, missed_motion=missed)
        if not missed and match.compared is not source.frame:
            # The source stands still, or changes in a way that only all its pixels show.
            return self._compare(match, self._read(match.compared), showing)
        self._has_stayed |= missed > 0
        return self._copy(match, source, showing)

    def _is_of_a_lower_rate(self, repeat: Match) -> bool:
        """By its timestamps, or because pictures keep staying."""
        recent = sum(repeat.compared.index - index <= _REMEMBERED_FRAMES for index in self._stays)
        return repeat.distorted is self._last_frame or recent == _STAYS_OF_A_RATE

    def _new(self, match: Match) -> Copy:
        may_be_off_time = self._frames_since_repeat < _REMEMBERED_FRAMES or match.source is not match.compared
        self._frames_since_repeat += 1
        self._has_stayed = False
        if match.source is None:
            self._source = self._compared = None
            if self._uncovered and self._uncovered[0].is_replaced_by(match.distorted, math.inf):
                self._uncovered = None
            return Copy(Showing(match.duration))
        source = self._read(match.compared)
        if may_be_off_time:
            source = self._nearest(match.distorted, source)
        self._source = source
        self._error = distance(match.distorted, source.frame)
        if not self._uncovered or self._uncovered[0].is_replaced_by(match.distorted, self._error):
            self._uncovered = Uncovered(match.distorted, source.frame, self._error), source
        showing = Showing(match.duration, missed_motion=self._missed(source.frame, match.compared))
        return self._compare(match, source, showing)

    def _nearest(self, frame: TimedFrame, due: _Source) -> _Source:
        now = self._recent[-1].frame.index
        later = self._reference.span(now + 1, now + self._reach)
        best = min([*(one.frame for one in self._recent), *later], key=lambda other: distance(frame, other))
        if distance(frame, best) >= _CLEARLY_NEARER * distance(frame, due.frame) or distance(best, due.frame) < STILL:
            return due
        return next((one for one in self._recent if one.frame is best), None) or self._read(best)

    def _missed(self, source: TimedFrame, due: TimedFrame) -> float:
        """Grain is no motion, but a video that lacks some of it is not the source either."""
        if source is due:
            return 0.0
        missed = distance(source, due)
        if missed < STILL:
            return 0.0
        return STILL if is_grain(source, self._reference.span(due.index - 2, due.index)) else missed

    def _copy(self, match: Match, source: _Source, showing: Showing) -> Copy:
        before = self._compared
        if not before or before.source.frame.picture_key != source.frame.picture_key:
            return self._compare(match, source, showing)
        if self._looks_as(match, before) or (showing.missed_motion and self._waits_behind_a_cover(match, before)):
            return Copy(showing, source.picture, source.frame.index, is_held=True)
        return self._compare(match, source, showing)

    def _waits_behind_a_cover(self, match: Match, before: _Compared) -> bool:
        """A spinner or dimming is a part of the pause, which playback charges. In a mere hitch it is damage."""
        frame, source = match.distorted, before.source.frame
        if match.is_stalled:
            is_a_pause = match.stall_seconds >= SHORTEST_STALL_SECONDS
        elif (left := source.time + SHORTEST_STALL_SECONDS - match.compared.time) > self._distorted.interval / 2:
            later, due = self._ahead(frame, left)
            has_lasted = later.time > frame.time + left - self._distorted.interval
            is_a_pause = has_lasted and share_followed(frame, later, match.compared, due) < TOUCHED_UP
        else:
            is_a_pause = True
        is_mended = distance(frame, source) < _CLEARLY_NEARER * distance(before.frame, source)
        return is_a_pause and not is_mended and shows_through(before.frame, source, frame)

    def _compare(self, match: Match, source: _Source, showing: Showing) -> Copy:
        self._compared = _Compared(source, match.distorted, self._distorted.picture(match.distorted))
        if source.frame is match.compared and not match.leads_to:
            return Copy(showing)
        return Copy(showing, source.picture, source.frame.index)

    def _looks_as(self, match: Match, before: _Compared) -> bool:
        """Whether it differs from that picture by no more than coding it again does."""
        frame = match.distorted
        if frame.picture_key == before.frame.picture_key:
            return True
        error = distance(before.frame, before.source.frame)
        if distance(frame, before.source.frame) < _CLEARLY_NEARER * error:  # mending it is a change of just that size
            return False
        rows = slice(frame.number % _COMPARED_ROWS, None, _COMPARED_ROWS)
        planes = zip(self._distorted.picture(frame).planes, before.picture.planes, strict=True)
        return error > 0 and all(_differ_by_noise(one, other, rows, error) for one, other in planes)

    def _read(self, frame: TimedFrame) -> _Source:
        return _Source(frame, self._reference.picture(frame))


def _differ_by_noise(one: Plane, other: Plane, rows: slice, squared_noise: float) -> bool:
    if (one.height, one.width, one.gain, one.offset) != (other.height, other.width, other.gain, other.offset):
        return False
    change = np.subtract(one.samples[rows, : one.width], other.samples[rows, : one.width], dtype=np.float32)
    squares = np.square(change, out=change)
    limit = squared_noise / one.gain**2
    return bool(squares.mean() <= limit and squares.max() <= _PEAK_NOISE**2 * limit)
