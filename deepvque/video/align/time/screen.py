"""For each picture that is shown: which source frame it is a copy of, and what to compare it with."""

from collections.abc import Iterator
from typing import NamedTuple

from deepvque.video.align.time.evidence import STILL
from deepvque.video.align.time.motion import (
    AT_THE_START,
    FEW_CHANGES,
    NEARER_THE_START,
    TOUCHED_UP,
    changes_alike,
    is_grain,
    share_followed,
    way_along,
)
from deepvque.video.align.time.timeline import Intervals, TimedFrame, Timeline, are_unlike, distance
from deepvque.video.picture import Picture, Showing
from deepvque.video.report import FrameList, frames

_RUN_ON_SECONDS = 2.0  # of the source that a stalled picture is compared with; the rest of a stall meets its last frame
_VISIBLE = 4.0  # a mean squared difference, in 8-bit levels, that is worth a warning
_CLEARLY_NEARER = 0.2  # a ratio of differences
_UNTOUCHED = 0.01  # of the source's change: a picture that changes less is a repeat
_RESTS = 1.5  # intervals for which a frame of a variable-rate source must stay, to count as resting
_LISTED_STALLS = 5


class Copy(NamedTuple):
    """A match as `Copies` sees it."""

    showing: Showing
    source: Picture | None = None  # None if the match's own reference picture is the one to compare with
    source_index: int | None = None
    is_held: bool = False  # it looks as the picture before it does, and has the same source


class Match(NamedTuple):
    """A distorted frame for as long as it meets one reference picture."""

    reference: TimedFrame  # the frame in whose time it falls
    distorted: TimedFrame
    compared: TimedFrame  # the reference frame to compare it with
    source: TimedFrame | None  # the reference frame that it is a copy of, if any
    duration: float
    later_by: float = 0.0  # seconds after the start of `reference`
    stalled: float = 0.0  # seconds of stalls so far
    stall_seconds: float = 0.0  # of the whole stall that it is a part of, if any
    leads_to: TimedFrame | None = None  # it lies between `compared` and this frame
    copy: Copy | None = None

    @property
    def is_stalled(self) -> bool:
        return self.stall_seconds > 0


class Screen:
    """Is shown every distorted frame in order, and gives each its `Match`."""

    def __init__(self, reference: Timeline, distorted: Timeline, intervals: Intervals) -> None:
        self._reference, self._distorted, self._intervals = reference, distorted, intervals
        self.is_repeat = False  # of the latest match
        self._last: Match | None = None
        self._original: Match | None = None  # the first showing of the picture that is on screen
        self._stalled = 0.0
        self._repeating_since = 0  # a reference frame; the repeats from there may yet prove to be a freeze
        self._stalls: list[str] = []
        self.forget_faults()

    def forget_faults(self) -> None:
        self._frozen, self._stray, self._unlike = FrameList(), FrameList(), FrameList()

    def on_time(self, reference: TimedFrame, frame: TimedFrame, duration: float) -> Match:
        """The frame that is on screen as `reference` begins."""
        is_held = self._last is not None and frame is self._last.distorted
        self.is_repeat = is_held or self._repeats(frame, reference)
        if self._last and self.is_repeat:
            source = self._last.source
            if not is_held:
                self._note_repeat(frame, reference)
        else:
            source, self._repeating_since = self._source_near(frame, reference), 0
        return self._record(Match(reference, frame, reference, source, duration))

    def extra(self, frame: TimedFrame) -> Match:
        """A frame that comes and goes before the next reference frame begins."""
        last = self._last
        assert last
        reference, following = last.reference, self._reference.at(last.reference.index + 1)
        later_by = min(last.later_by + last.duration, reference.on_screen)
        match = Match(reference, frame, reference, reference, frame.on_screen, later_by)
        self.is_repeat = frame.picture_key == last.distorted.picture_key
        if self.is_repeat:
            match = match._replace(compared=last.compared, source=last.source, leads_to=last.leads_to)
        elif are_unlike(frame, reference) and (not following or are_unlike(frame, following)):
            match = match._replace(source=None)
            self._unlike.add(reference.index)
        elif following and reference.on_screen - later_by < _RESTS * self._intervals.longer:
            match = self._between(match, last.distorted, following)
        return self._record(match)

    def stall(self, resumed: TimedFrame) -> Iterator[Match]:
        """What is on screen before `resumed`, against the source as it would have run on."""
        last = self._last
        assert last
        gap = resumed.stalled - sum(frame.on_screen for frame in resumed.inserted)
        stays = [(frame, frame.on_screen) for frame in resumed.inserted]
        if gap > self._intervals.shorter / 2:  # in the timestamps
            stays.append((stays[-1][0] if stays else last.distorted, gap))
        held, elapsed, is_another_picture = last.source or last.reference, 0.0, False
        later_by = min(last.later_by + last.duration, last.reference.on_screen)
        self.is_repeat = True
        for frame, seconds in stays:
            source = None if are_unlike(frame, held) else held
            is_another_picture |= source is None
            while seconds > self._intervals.shorter / 100:
                due, left = self._run_on(last.reference, elapsed)
                duration = seconds if seconds < left + self._intervals.shorter / 4 else left
                match = Match(last.reference, frame, due, source, duration, later_by, stall_seconds=resumed.stalled)
                yield self._record(match)
                self._stalled += duration
                elapsed += duration
                seconds -= duration
        count = round(resumed.stalled / self._intervals.reference)
        if (count > 1 or is_another_picture) and len(self._stalls) <= _LISTED_STALLS:
            self._stalls.append(f"{frames(count)} ({resumed.stalled:.2f} s) after frame {last.reference.index}")

    def warnings(self) -> Iterator[str]:
        name = self._distorted.source.name
        if self._stalls:
            listed = self._stalls[:_LISTED_STALLS] + ["..."] * (len(self._stalls) > _LISTED_STALLS)
            yield f"{name} stalls or shows inserted pictures for {', '.join(listed)}; all is scored as shown"
        if self._frozen.count:
            yield f"{name} freezes, repeating a picture while the reference moves on, for {self._frozen}"
        if self._stray.count:
            yield f"{name} shows a neighbour's picture at {self._stray}: a stutter, scored as shown"
        if self._unlike.count:
            yield f"{name} hardly resembles the reference in {self._unlike}; check the files, and any --offset"

    @property
    def has_doubts(self) -> bool:
        return bool(self._frozen.count or self._stray.count or self._unlike.count)

    def _repeats(self, frame: TimedFrame, due: TimedFrame) -> bool:
        """Where the source stands still, nothing is a repeat."""
        if frame.fits_clearly or not self._original or not self._original.source:
            return False
        original, source = self._original.distorted, self._original.source
        motion = distance(source, due)
        if motion < STILL or distance(frame, due) < STILL * _UNTOUCHED:
            return False
        if changes_alike(frame, due):  # such as where the reference alone gains a caption, which dwarfs the motion
            return False
        change, way = distance(frame, original), way_along(frame, source, due)
        if way > 1 - NEARER_THE_START:
            return False
        if change < _UNTOUCHED * motion or (self.is_repeat and way < AT_THE_START and change < motion):
            return True
        return way < NEARER_THE_START and share_followed(original, frame, source, due) < TOUCHED_UP

    def _note_repeat(self, frame: TimedFrame, due: TimedFrame) -> None:
        """A run of repeats is a freeze once it has missed visible motion, which grain is not."""
        assert self._original and self._original.source
        original, source = self._original.distorted, self._original.source
        self._repeating_since = self._repeating_since or due.index
        is_late = due.time - source.time > self._intervals.longer * 0.75
        is_visible = distance(frame, due) - distance(frame, source) > max(_VISIBLE, distance(frame, source) / 4)
        is_still = share_followed(original, frame, source, due) < FEW_CHANGES
        recent = self._reference.span(due.index - 2, due.index)
        is_frozen = is_late and is_visible and is_still and not is_grain(source, recent)
        if not is_frozen and self._frozen.last < self._repeating_since:
            return
        first = self._repeating_since
        earlier = self._reference.span(source.index - 1, source.index - 1)
        if due.index > first and earlier and way_along(frame, earlier[0], source) < NEARER_THE_START:
            first = source.index  # the freeze began with a keyframe, whose new noise hid that it was a repeat
        for index in range(max(first, self._frozen.last + 1), due.index + 1):
            self._frozen.add(index)

    def _source_near(self, frame: TimedFrame, due: TimedFrame) -> TimedFrame | None:
        if frame.fits_clearly and self._intervals.are_close:
            return due
        cost = distance(frame, due)
        if cost <= _VISIBLE:
            return due
        self._reference.at(due.index + 1)
        nearby = self._reference.span(
            due.index - self._intervals.neighbour_steps, due.index + self._intervals.neighbour_steps
        )
        best = min(nearby, key=lambda other: cost if other is due else distance(frame, other))
        if best is not due and distance(frame, best) < _CLEARLY_NEARER * cost:
            if self._intervals.are_close:
                self._stray.add(due.index)
            return best
        if are_unlike(frame, due) and are_unlike(frame, best):
            self._unlike.add(due.index)
            return None
        return due

    def _between(self, match: Match, before: TimedFrame, following: TimedFrame) -> Match:
        """It is a copy of the reference frame before it or of the one after it, or else a picture on the way."""
        frame, reference = match.distorted, match.reference
        after = self._distorted.at(frame.index + 1)
        way = way_along(frame, reference, following)
        small_change = _UNTOUCHED * distance(reference, following) + TOUCHED_UP * distance(frame, reference)
        leads_in = after is not None and distance(frame, after) < min(distance(frame, before), small_change)
        if way > 1 - AT_THE_START or (leads_in and way >= 0.5):
            return match._replace(compared=following, source=following)
        if way < AT_THE_START or (distance(frame, before) <= small_change and way <= 0.5 + _UNTOUCHED):
            return match
        return match._replace(source=None, leads_to=following)

    def _run_on(self, held: TimedFrame, elapsed: float) -> tuple[TimedFrame, float]:
        """The reference frame that is due this long into a stall, and the seconds that it has left."""
        # A doubled frame, as every change of rate has, is only shown late.
        if elapsed < self._intervals.reference * 0.75:
            return held, self._intervals.reference - elapsed
        time = held.time + held.on_screen + elapsed - self._intervals.reference
        end = held.time + held.on_screen + _RUN_ON_SECONDS - self._intervals.shorter / 2
        due = self._reference.on_screen_at(min(time + self._intervals.shorter / 4, end))
        following = self._reference.at(due.index + 1)
        while following and following.time < min(time + self._intervals.shorter / 4, end):
            due, following = following, self._reference.at(following.index + 1)
        return due, following.time - time if following and following.time < end else float("inf")

    def _record(self, match: Match) -> Match:
        match = match._replace(stalled=self._stalled)
        if not self.is_repeat:
            self._original = match
        self._last = match
        return match
