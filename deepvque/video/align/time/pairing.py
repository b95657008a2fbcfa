"""Which distorted frame is on screen at each reference frame, and which others come and go before the next."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import TypeVar

import numpy as np

from deepvque.errors import InputError
from deepvque.video.align.time.ending import waiting_frames
from deepvque.video.align.time.evidence import STILL
from deepvque.video.align.time.holds import SHORTEST_STALL_SECONDS
from deepvque.video.align.time.judge import order_fits_better
from deepvque.video.align.time.screen import Match, Screen
from deepvque.video.align.time.shifts import Shifts
from deepvque.video.align.time.timeline import Intervals, TimedFrame, Timeline, are_unlike, distance
from deepvque.video.align.time.watch import Watch
from deepvque.video.options import Settings
from deepvque.video.read.inputs import PREVIEW_FRAMES
from deepvque.video.report import Alignment, FrameList, Notes, Slip, frames

MILLISECOND_ROUNDING = 0.0021  # of a step between timestamps, in two files
_FASTEST_DRIFT = 0.012  # of a step: just over what close rates may differ by
_HALF = 0.49  # of an interval; a frame that lies just halfway belongs to the later reference frame

_Seconds = TypeVar("_Seconds", float, np.ndarray)


class Pairing:
    def __init__(
        self, reference: Timeline, distorted: Timeline, settings: Settings, notes: Notes, head: "Pairing | None" = None
    ) -> None:
        """Timelines that begin later go on with the alignment of their `head`, which must have had no slip."""
        self.timelines = reference, distorted
        self._reference, self._distorted, self._settings, self._notes = reference, distorted, settings, notes
        reference.at(reference.first_index)
        distorted.at(distorted.first_index)
        self._by_order: bool = head._by_order if head else self._pairs_by_order()
        if self._by_order:
            reference.count_frames(reference.interval)
            distorted.count_frames(reference.interval)
        self._shifts = Shifts(reference, distorted, None if head else settings.offset, notes)
        if head:
            self._shifts.take_over(head._shifts)
        self._watch = Watch(reference, distorted, self._shifts)
        self._intervals = Intervals(reference.interval, distorted.interval)
        self.screen = Screen(reference, distorted, self._intervals)
        self.is_in_step: bool = head.is_in_step if head else self._intervals.are_close
        self._drifted = 0.0  # seconds by which keeping in step has moved the distorted video
        self._shown: TimedFrame | None = None  # the latest distorted frame whose time has come
        self._previous: TimedFrame | None = None  # the one before that
        self._paired: TimedFrame | None = None  # the distorted frame that the latest reference frame began with
        self._unseen = distorted.first_index  # the index of the first distorted frame that has had no match
        self._begin_counting()

    def _begin_counting(self) -> None:
        """The report's counts are of the frames from --start on, however those before were passed over."""
        self._held = self._skipped = 0
        self._lost = FrameList()
        self.screen.forget_faults()

    def is_settled(self) -> bool | None:
        """Whether the pairs so far prove the alignment, and nothing but an offset was needed. None if too few tell."""
        shifts = self._shifts
        if shifts.slips or shifts.suspicion or (self._distorted.first_index and shifts.last_moved_number >= 0):
            return False
        if self._unseen <= max(shifts.resume_index + 1, PREVIEW_FRAMES):
            return None
        return self._watch.is_sure()

    def _pairs_by_order(self) -> bool:
        reference, distorted = self._reference.source, self._distorted.source
        if self._settings.pair_by:
            return self._settings.pair_by == "order"
        if reference.settings.forced_fps or distorted.settings.forced_fps:
            return False
        if Intervals(self._reference.interval, self._distorted.interval).are_close:
            if not distorted.has_timestamps or not (reference.has_timestamps or distorted.starts_evenly):
                return True
            if reference.starts_evenly and (distorted.starts_evenly or distorted.only_pauses):
                return False
        if self._settings.offset or not order_fits_better(self._reference, self._distorted):
            return False
        self._notes.warn(
            f"{distorted.name} ({1 / self._distorted.interval:.5g} fps) is timed differently from the reference "
            f"({1 / self._reference.interval:.5g} fps), but their frames match one for one, so they are paired by order"
        )
        return True

    def matches(self) -> Iterator[Match]:
        """To the end of the shorter video. Each one's pictures can be had until the next is asked for."""
        index = self._reference.first_index
        while reference := self._reference.at(index):
            index += 1
            yield from self._advance(reference)
            if self._distorted.ended and not self._upcoming() and self._has_ended_by(reference):
                break
            distorted = self._settle_tie(reference)
            if distorted is None or self._awaits_offset(reference, distorted):
                if not self._paired:  # or else extra frames may yet need the last that was paired
                    self._reference.release_before(reference.index)
                continue
            yield from self._extras_before(distorted.index)
            yield from self._stall_before(distorted)
            self._reference.release_before(reference.index)
            if reference.index == self._settings.start:
                self._begin_counting()
            self._unseen, self.latest = distorted.index + 1, (reference, distorted)
            yield self.screen.on_time(reference, distorted, self._time_on_screen(reference, distorted))
            self._observe(reference, distorted)
        yield from self._extras_until(reference.time if reference else self._reference.end()[1])
        if not reference and self._ends_on_another_picture():
            yield from self._extras_before(self._unseen + 1)
        shorter = self._distorted if reference else self._reference
        if shorter.failure:
            raise shorter.failure
        unpaired = self._distorted.at(self._unseen)
        if reference:
            self._watch.read_past_the_end()
        self._review()
        if self._settings.shortest:
            return
        waiting = []
        if unpaired and self._paired and not reference:
            waiting = waiting_frames(self._reference, self._distorted, self._paired, unpaired)
        if waiting:
            yield from self._stall_at_the_end(waiting)
        else:
            self._check_lengths(self._reference if reference else self._distorted if unpaired else None)

    def stop(self) -> Iterator[Match]:
        """In place of the rest of `matches`: the extra frames that belong to the latest reference frame."""
        reference, distorted = self.latest
        self._observe(reference, distorted)
        yield from self._extras_until(reference.time + reference.on_screen)
        self._review()
        # How far the search has looked beyond the range is chance.
        self._shifts.slips = [slip for slip in self._shifts.slips if slip.frame <= reference.index]

    def _review(self) -> None:
        self._watch.finish(self._paired.index + 1 if self._paired else 0)

    def _upcoming(self) -> TimedFrame | None:
        return self._distorted.at(self._shown.index + 1 if self._shown else self._distorted.first_index)

    def _show(self, frame: TimedFrame) -> None:
        self._previous, self._shown = self._shown, frame

    def _advance(self, reference: TimedFrame) -> Iterator[Match]:
        """Put on screen the distorted frame nearest in time, unless it belongs to a later reference frame."""
        while upcoming := self._upcoming():
            self._watch.look_ahead(max(min(reference.time, upcoming.time), 0), upcoming.index)
            upcoming = self._upcoming() or upcoming  # it may have been taken out
            early_by = upcoming.time - reference.time
            late_by = reference.time - self._shown.time if self._shown else float("inf")
            if early_by > _HALF * self._intervals.reference or early_by > max(late_by, 0) + 1e-6:
                return
            self._show(upcoming)
            yield from self._extras_before(upcoming.index - 1)
            self._distorted.release_before(min(upcoming.index, self._unseen) - 1)

    def _extras_before(self, index: int) -> Iterator[Match]:
        """The frames up to there that no reference frame begins with."""
        for frame in self._distorted.span(self._unseen, index - 1):
            self._unseen = frame.index + 1
            if self._paired and not self._is_lead_in(frame, self._paired):
                yield from self._stall_before(frame)
                self._skipped += 1
                yield self.screen.extra(frame)

    def _extras_until(self, end: float) -> Iterator[Match]:
        while self._paired and (frame := self._distorted.at(self._unseen)):
            if frame.time > end - self._intervals.shorter / 2:
                return
            yield from self._extras_before(frame.index + 1)
            self._distorted.release_before(frame.index)

    def _ends_on_another_picture(self) -> bool:
        """Whether the distorted video has just one frame more, which is neither a repeat nor more of the same shot."""
        frame = self._distorted.at(self._unseen)
        if not frame or not self._paired or self._settings.shortest or self._distorted.at(frame.index + 1):
            return False
        return are_unlike(frame, self._paired) and are_unlike(frame, self._reference.frames[-1])

    def _stall_at_the_end(self, waiting: list[TimedFrame]) -> Iterator[Match]:
        seconds = self._distorted.end()[1] - self._reference.end()[1]
        self._shifts.slips.append(Slip(self._reference.frames[-1].index, self._shifts.steps(seconds)))
        yield from self._stall_before(replace(waiting[-1], stalled=seconds, inserted=waiting))

    def _stall_before(self, frame: TimedFrame) -> Iterator[Match]:
        if frame.stalled and self._paired:
            self._skipped += len(frame.inserted)
            yield from self.screen.stall(frame)
            frame.stalled = 0.0

    def _is_lead_in(self, frame: TimedFrame, paired: TimedFrame) -> bool:
        """Whether an offset leaves it out. It must be more of the lead-in that both videos began with."""
        return paired.index < self._shifts.resume_index <= frame.index and not are_unlike(frame, paired)

    def _time_on_screen(self, reference: TimedFrame, distorted: TimedFrame) -> float:
        self._reference.at(reference.index + 1)
        following = self._distorted.at(distorted.index + 1)
        if following and distorted is self._paired:  # it has had some of its time
            left = following.time - reference.time
            return left if 0 < left < reference.on_screen - self._intervals.longer else reference.on_screen
        return min(reference.on_screen, distorted.on_screen)

    def _settle_tie(self, reference: TimedFrame) -> TimedFrame | None:
        """Rounded timestamps may bring a frame on screen a little early or late. The pixels must clearly show that."""
        shown, previous, upcoming, intervals = self._shown, self._previous, self._upcoming(), self._intervals
        if shown is None or (intervals.are_close and abs(shown.time - reference.time) < intervals.shorter / 4):
            return shown
        following = self._reference.at(reference.index + 1)
        slack = intervals.tolerance_seconds + intervals.shorter / 8
        if (
            upcoming
            and upcoming.time <= reference.time + slack
            and _is_clearly_nearer(reference, upcoming, shown)
            and not (following and distance(upcoming, following) < distance(upcoming, reference))
        ):
            self._show(upcoming)
            return upcoming
        if (
            previous
            and following
            and shown is not self._paired
            and previous.index >= self._unseen - 1
            and shown.time >= reference.time - slack
            and _is_clearly_nearer(reference, previous, shown)
            and _is_clearly_nearer(shown, following, reference)
        ):
            return previous
        return shown

    def _has_ended_by(self, reference: TimedFrame) -> bool:
        return reference.time > self._distorted.end()[1] - self._intervals.shorter / 4

    def _awaits_offset(self, reference: TimedFrame, distorted: TimedFrame) -> bool:
        """Whether this reference frame is one of those that the offset leaves out, after a shared lead-in."""
        upcoming = self._upcoming()
        if not upcoming or upcoming.index != self._shifts.resume_index:
            return False
        return reference.time > distorted.time + upcoming.step - self._intervals.shorter / 2

    def _observe(self, reference: TimedFrame, distorted: TimedFrame) -> None:
        last, self._paired = self._paired, distorted
        self._watch.saw_pair(reference, distorted, is_repeat=self.screen.is_repeat)
        if distorted is last:
            self._held += 1
            upcoming, interval = self._upcoming(), self._intervals.distorted
            in_a_gap = upcoming and upcoming.step > 1.5 * interval and reference.time > distorted.time + 0.9 * interval
            source_moves = reference.change > STILL
            if (in_a_gap or self._intervals.are_close) and source_moves:
                self._lost.add(reference.index)
            return
        # Rates such as 23.976 and 24 are the same frames under different labels: the drift must not add up.
        drift = reference.time - distorted.time
        allowed = allowed_drift(distorted.step)
        if distorted.index == 1:  # recorders often stamp their first frame late
            allowed = self._intervals.shorter / 4
        self.is_in_step &= abs(drift) < allowed
        if self.is_in_step:
            self._distorted.move(distorted.index, drift)
            self._drifted += drift
        elif self._drifted and distorted.index < PREVIEW_FRAMES:  # it was rounding after all, and would bias every tie
            self._distorted.move(distorted.index, -self._drifted)
            self._drifted = 0.0

    def _check_lengths(self, longer: Timeline | None) -> None:
        lines = self._reference, self._distorted
        for line in lines:
            line.skip()
            if line.failure:
                raise line.failure
        (reference_earliest, reference_latest), (earliest, latest) = (line.end() for line in lines)
        allowed = (
            self._intervals.longer * 1.02
            + MILLISECOND_ROUNDING
            + (0 if self.is_in_step else self._intervals.shorter / 2)
        )
        apart_seconds = max(reference_earliest - latest, earliest - reference_latest)
        if apart_seconds <= allowed:
            if longer and self._intervals.are_close:
                self._notes.warn(f"{longer.source.name} has one more frame than the other input; its last is left out")
            return
        # In a very poor encode, or at another rate, a stall's length can be off by a few frames.
        if longer and self._has_waited() and apart_seconds < SHORTEST_STALL_SECONDS:
            self._notes.warn(f"{longer.source.name} has {apart_seconds:.2f} s more after alignment; that is left out")
            return
        if longer is self._reference and self._has_waited() and self._was_cut_to_length(allowed):
            self._notes.warn(
                f"{self._distorted.source.name} lasts as long as the reference though it stalls, so it never shows "
                f"the last {apart_seconds:.2f} s; those are left out"
            )
            return
        counts = [line.frames[-1].number + 1 for line in lines]
        lengths = [
            f"{line.source.name} has {frames(count)} ({line.frames[-1].seconds + line.own_interval:.2f} s)"
            for line, count in zip(lines, counts, strict=True)
        ]
        moved = " even after alignment" if self._shifts.offset or self._shifts.slips else ""
        other = "--offset aligns their starts"
        if counts[0] == counts[1] and not moved:
            other = "--pair-by order ignores the timestamps"
        remedies = [*self._assumed_rate(), f"--shortest scores the common part, and {other}"]
        if self._shifts.suspicion:
            remedies.insert(0, self._shifts.suspicion)
        raise InputError(f"the lengths differ{moved}: {' and '.join(lengths)}; {'; '.join(remedies)}")

    def _has_waited(self) -> bool:
        stalls = [slip.shift * self._intervals.reference for slip in self._shifts.slips]
        return max([self._distorted.waited_seconds, *stalls]) > SHORTEST_STALL_SECONDS

    def _was_cut_to_length(self, allowed_seconds: float) -> bool:
        """Whether it was recorded only for as long as the reference lasts."""
        reference, distorted = (line.played_at(line.frames[-1]) + line.interval for line in self.timelines)
        return abs(reference - distorted) <= allowed_seconds

    def _assumed_rate(self) -> Iterator[str]:
        """A likely cause of a pair that does not line up."""
        for line, other in ((self._reference, self._distorted), (self._distorted, self._reference)):
            if other.source.fps and not line.source.fps:
                yield f"{line.source.name} has no rate: {other.source.fps:.5g} fps was assumed, which --fps changes"

    def alignment(self) -> Alignment:
        shifts = self._shifts
        gaps = self._held + self._skipped > sum(
            abs(slip.shift) for slip in shifts.slips if slip.frame >= (self._settings.start or 0)
        )
        method = "order" if self._by_order or (self._intervals.are_close and not gaps) else "time"
        found = bool(shifts.offset) and not shifts.offset_is_given
        return Alignment(method, shifts.offset, found, self._held, self._skipped, tuple(shifts.slips))

    def warnings(self) -> Iterator[str]:
        name = self._distorted.source.name
        if self._lost.count:
            yield f"{name} has lost or dropped frames, so its last picture stays on screen for {self._lost}"
        yield from self.screen.warnings()
        if self.screen.has_doubts or self._shifts.slips:
            yield from self._assumed_rate()


def until_settled(pairing: Pairing, matches: Iterator[Match], last_index: int) -> tuple[bool | None, Iterator[Match]]:
    """`Pairing.is_settled`, once it tells or at this reference frame, and the matches from the latest on."""
    is_settled, latest = None, []
    for match in matches:
        is_settled, latest = pairing.is_settled(), [match]
        if is_settled is not None or match.reference.index >= last_index:
            break
    return is_settled, chain(latest, matches)


def allowed_drift(step_seconds: _Seconds) -> _Seconds:
    """Over one step, of videos that are in step."""
    return _FASTEST_DRIFT * step_seconds + MILLISECOND_ROUNDING


def _is_clearly_nearer(target: TimedFrame, one: TimedFrame, other: TimedFrame) -> bool:
    """Whether `target` lies over three quarters of the way from `other` to `one`."""
    return distance(target, other) - distance(target, one) > distance(one, other) / 2
