"""Keeping the distorted video aligned: a cheap check of every frame, and a search only when it raises doubt."""

import math

import numpy as np

from deepvque.errors import InputError
from deepvque.video.align.time.audit import Audit, Delay
from deepvque.video.align.time.evidence import (
    CLEAR_CORRELATION,
    COST_OF_A_MOVE,
    REACH_SECONDS,
    Evidence,
    Move,
    find_faint_move,
    find_move,
)
from deepvque.video.align.time.holds import HoldFinder
from deepvque.video.align.time.judge import Judge
from deepvque.video.align.time.motion import FEWEST_FRAMES
from deepvque.video.align.time.shifts import Shifts
from deepvque.video.align.time.stalls import StallFinder
from deepvque.video.align.time.timeline import (
    HISTORY_FRAMES,
    Intervals,
    TimedFrame,
    Timeline,
    are_unlike,
    distance,
    read_until,
)

_REVIEW_EVERY = 100  # frames without a confirmation
_FEWEST_REVIEWED, _MOST_REVIEWED = 4, 48  # frames
_ENOUGH_PROOF = 24  # points; chance gives a few
_FLAT = 1.0  # the variance of a thumbnail with nothing in it
# Pairs made before an offset is found are harmless if they differ at most this many times as much as aligned ones,
_HARMLESS_RATIO = 3
_HARMLESS_COST = 10  # and this much more, in squared 8-bit levels, as in a shared black lead-in.
# Doubt is counted in votes, of which one frame casts at most one.
_LIMIT = 1.4
_JUMP_VOTE, _CALM_VOTE = 0.5, -0.05  # three jumps in a row start a search, and a lone one is soon forgotten
_COST_JUMP, _CHANGE_JUMP = 1.5, 3.0  # times the usual
_LEAST_JUMP = 0.1  # in squared 8-bit levels
_USUAL_FRAMES = 16  # that the usual values follow


class Doubt:
    def __init__(self, intervals: Intervals) -> None:
        self.level = 0.0
        self.proof = 0  # a point for each frame that confirmed the alignment, and another if it fitted clearly
        self.confirmed: list[TimedFrame] = []  # the first two frames that confirmed the alignment, and the latest
        self._limit = min(_LIMIT, intervals.ahead_seconds / intervals.longer / 4)  # few frames lie ahead at a low rate
        self._usual_cost = self._usual_change = 0.0

    @property
    def last_confirmed_index(self) -> int:
        return max((frame.index for frame in self.confirmed), default=0)

    def is_raised_by(self, evidence: Evidence) -> bool:
        """Doubt grows when a neighbouring frame fits better, or the difference or the motion jumps."""
        costs = evidence.cost[:, evidence.current].tolist()
        confirmations = evidence.confirmations().tolist()
        rows = zip(
            evidence.frames,
            confirmations,
            [0.0] * len(costs) if all(confirmations) else evidence.votes().max(axis=1).tolist(),
            costs,
            evidence.change.tolist(),
            evidence.correlation[:, evidence.current].tolist(),
            strict=True,
        )
        worst = self.level
        for frame, confirms, vote, cost, change, correlation in rows:
            frame.fits_clearly = confirms and correlation > CLEAR_CORRELATION
            self.proof += confirms + frame.fits_clearly
            if math.isinf(cost):  # the reference has no frame here
                cost = self._usual_cost
            if confirms:
                self.confirmed[2:] = [frame]
                self.level = max(self.level - 1, 0)
            else:
                jumped = cost > _COST_JUMP * self._usual_cost + _LEAST_JUMP
                jumped |= change > _CHANGE_JUMP * self._usual_change + _LEAST_JUMP
                self.level = max(self.level + vote + (_JUMP_VOTE if jumped else _CALM_VOTE), 0)
            self._usual_cost += (cost - self._usual_cost) / _USUAL_FRAMES
            self._usual_change += (change - self._usual_change) / _USUAL_FRAMES
            worst = max(worst, self.level)
        return worst >= self._limit

    def settle(self, evidence: Evidence, rows: list[int]) -> None:
        """A search found these frames where they belong."""
        for row in np.flatnonzero(evidence.confirmations()[rows]):
            self.confirmed[2:] = [evidence.frames[row]]
        recent = rows[-3:]
        self._usual_cost = float(np.nan_to_num(evidence.cost[recent, evidence.current], posinf=0).mean())
        self._usual_change = float(evidence.change[recent].mean())

    def restart(self, first: TimedFrame, cost: float) -> None:
        """A move has put the video right from this frame on."""
        self.confirmed, self._usual_cost = [first] * 3, cost


class Watch:
    """Runs a few frames ahead of the pairing, and moves the distorted timeline before a wrong pair can be made."""

    def __init__(self, reference: Timeline, distorted: Timeline, shifts: Shifts) -> None:
        self._reference, self._distorted, self._shifts = reference, distorted, shifts
        self._judge = Judge(reference, distorted)
        self._intervals = self._judge.intervals
        self._doubt = Doubt(self._intervals)
        self._stalls = StallFinder(reference, distorted, self._intervals)
        self._holds = HoldFinder(reference, distorted, self._intervals)
        self._audit = Audit(reference, distorted, self._intervals)
        self._next_check = self._reviewed = distorted.first_index
        self._last_gap_number = -1
        self._worst_paired_cost = 0.0

    def look_ahead(self, now: float, upcoming_index: int) -> None:
        """Check the frames that are about to be paired. Those from `upcoming_index` on may still move."""
        intervals = self._intervals
        due = now + intervals.ahead_seconds / 2
        while frame := self._distorted.at(self._next_check):
            gap = max(frame.step - intervals.distorted, 0)
            if frame.time - gap > due:
                return
            if gap > intervals.ahead_seconds / 2 and frame.time > due:
                if not self._is_a_new_gap(frame):
                    return
                self._last_gap_number = frame.number
                self._search(now, upcoming_index)
                continue
            end = (
                max(frame.time, now + intervals.ahead_seconds)
                if frame.time >= now
                else frame.time + intervals.ahead_seconds
            )
            read_until(self._reference, self._distorted, end + intervals.longer / 2, end - intervals.shorter / 2)
            had_a_closed_gap = bool(frame.closed_gap)
            self._stalls.reopen_gaps(frame.index)
            if had_a_closed_gap and not frame.closed_gap:  # it comes much later now
                continue
            batch = self._distorted.until(frame.index, end + intervals.shorter / 2) or [frame]
            self._next_check = batch[-1].index + 1
            is_doubtful = self._is_doubtful(batch)
            if not self._follow_holds(batch[-1:], upcoming_index) and is_doubtful:
                self._search(now, upcoming_index)
            if frame.index - max(self._reviewed, self._doubt.last_confirmed_index) >= _REVIEW_EVERY:
                self._review(upcoming_index)

    def is_sure(self) -> bool | None:
        """Whether the frames checked so far prove their place. None until enough of them confirm it."""
        if self._doubt.proof < _ENOUGH_PROOF:
            return None
        return bool(self._judge.meet_their_best(self._distorted.span(0, self._next_check - 1), 0))

    def saw_pair(self, reference: TimedFrame, distorted: TimedFrame, *, is_repeat: bool) -> None:
        if not (self._audit.has_agreed or self._shifts.is_past_the_start):
            self._worst_paired_cost = max(self._worst_paired_cost, distance(reference, distorted))
        if not is_repeat and (delay := self._audit.see(reference, distorted)):
            self._refuse(delay)

    def read_past_the_end(self) -> None:
        """If the distorted video ended unconfirmed, its last frames may match later ones of the reference."""
        if self._distorted.frames[-1].index - self._doubt.last_confirmed_index >= FEWEST_FRAMES:
            self._reference.skip(HISTORY_FRAMES // 2)

    def finish(self, end_index: int) -> None:
        """After the last pair. This may use the inputs up."""
        self._review(end_index)
        if delay := self._audit.finish():
            self._refuse(delay)
        elif self._audit.shows_another_moment:
            self._shifts.refuse_unless_given(
                f"{self._distorted.source.name} shows the reference's scene, but not its motion: it seems to be "
                "another stretch of the shot; give its place with --offset, or --offset 0 to score it as it is"
            )

    def _is_a_new_gap(self, frame: TimedFrame) -> bool:
        """Whether the gap in the timestamps before it has had no search, and the reference does not rest too."""
        source = self._reference.on_screen_at(frame.time - frame.step + self._intervals.shorter / 2)
        return frame.number != self._last_gap_number and source.on_screen <= frame.step - self._intervals.longer

    def _is_doubtful(self, batch: list[TimedFrame]) -> bool:
        paired = self._judge.at_reference_rate(batch)
        if paired and self._doubt.is_raised_by(self._judge.weigh(paired, 0, 0)):
            return True
        # A quiet shot drifts away from a held picture too slowly to raise doubt.
        earlier = self._distorted.on_screen_at(batch[-1].time - self._intervals.ahead_seconds)
        return earlier is not batch[-1] and self._stalls.is_held(earlier, batch[-1].time - earlier.time)

    def _follow_holds(self, frames: list[TimedFrame], upcoming_index: int) -> bool:
        (upcoming,) = self._distorted.span(upcoming_index, upcoming_index)
        has_moved = False
        for stall in self._holds.stalls(frames, upcoming):
            if not self._shifts.follow_hold(stall, upcoming, has_played=self._audit.has_agreed):
                break
            has_moved = True
        if has_moved:
            self._doubt.level, self._next_check = 0.0, upcoming_index
        return has_moved

    def _search(self, now: float, upcoming_index: int) -> None:
        (upcoming,) = self._distorted.span(upcoming_index, upcoming_index)
        window, doubt = self._intervals.window_seconds, self._doubt
        horizon = now + window
        end = horizon + REACH_SECONDS + window
        read_until(self._reference, self._distorted, end, end)
        self._stalls.reopen_gaps(upcoming.index)
        block = [frame for frame in self._distorted.between(now - window, end) if frame.time <= end]
        if self._follow_holds([frame for frame in block if frame.index >= upcoming_index], upcoming_index):
            return
        block = self._judge.at_reference_rate(block) or block
        doubt.level, doubt.confirmed = 0.0, [frame for frame in doubt.confirmed if frame.index < upcoming.index]
        # After a stall, the video resumes as far back as the stall was long.
        since = max(doubt.confirmed[-1].time if doubt.confirmed else 0, self._reference.frames[0].time)
        evidence = self._judge.weigh(block, end - since, REACH_SECONDS + self._intervals.longer)
        move = find_move(evidence)
        if (move and self._follow(move, horizon, upcoming)) or self._follow_a_long_stall(now, upcoming):
            return
        settled = [row for row, frame in enumerate(block) if frame.time <= horizon] or [0]
        doubt.settle(evidence, settled)
        self._next_check = max(self._next_check, block[settled[-1]].index + 1)

    def _follow(self, move: Move, horizon: float, upcoming: TimedFrame) -> bool:
        seconds, is_offset = self._judge.best_phase(move), self._is_offset(move)
        begins = move.first.time + min(seconds, 0)  # a stall lies before the frames that it delays
        is_due = is_offset or (begins <= horizon and self._judge.is_a_slip(move))
        if not is_due or not self._judge.holds_up(move, is_offset=is_offset) or self._judge.is_displaced(move):
            return False
        if is_offset and self._shifts.offset_is_given:
            self._shifts.suspect(self._described(move))
            return False
        if is_offset and self._worst_paired_cost > _HARMLESS_RATIO * move.cost + _HARMLESS_COST:
            if abs(move.steps) > self._intervals.longest_lag_steps:
                raise InputError(self._described(move))
            is_offset = False
        return self._apply(move, seconds, upcoming, is_offset=is_offset)

    def _follow_a_long_stall(self, now: float, upcoming: TimedFrame) -> bool:
        """One whose end the search does not see."""
        intervals, confirmed = self._intervals, self._doubt.confirmed
        candidates = self._distorted.between(now - intervals.window_seconds, now + intervals.window_seconds)
        stall = self._stalls.first_among(
            candidates, confirmed[-1].time + intervals.ahead_seconds if confirmed else -math.inf
        )
        if not stall:
            return False
        seconds, held = stall.place.seconds, stall.held
        move = Move(stall.playing[-1], self._shifts.steps(seconds), 0.0, stall.place.fit.cost, False)
        if not (self._shifts.is_past_the_start or self._audit.has_agreed):
            may_follow = not self._shifts.offset_is_given and self._shifts.opens_with_a_wait(-seconds)
            has_waited = may_follow and -seconds > REACH_SECONDS  # its first frames may be dimmed, and fit nowhere
            if not has_waited and self._judge.meet_their_best(self._distorted.span(0, held.index), 0) is False:
                return False  # it never was in step, which the audit will name
            source = self._reference.on_screen_at(held.time + intervals.shorter / 2)
            is_lead_in = are_unlike(held, source) or held.thumbnail @ held.thumbnail < _FLAT
            if is_lead_in and not (confirmed or may_follow or self._judge.begins_rightly(move)):
                self._shifts.refuse_unless_given(self._shifts.out_of_step(seconds, None))
                return False
        for frame in self._reference.between(upcoming.time, stall.playing[-1].time + seconds):
            if frame.closed_gap and abs(frame.closed_gap + seconds) < intervals.longer:  # the reference rests
                self._reference.reopen_gap(frame)
                return True
        seconds = self._judge.best_phase(move._replace(first=stall.playing[len(stall.playing) // 2]))
        return self._apply(move, seconds, upcoming, is_offset=False)

    def _apply(self, move: Move, seconds: float, upcoming: TimedFrame, *, is_offset: bool) -> bool:
        first = max(move.first, upcoming, key=lambda frame: frame.index)
        # Each move comes later than the last, so searching ends.
        if not self._shifts.steps(seconds) or first.number <= self._shifts.last_moved_number:
            return False
        if is_offset:
            self._shifts.offset_by(seconds, upcoming)
        else:
            first = self._shifts.slip_by(seconds, move, upcoming)
        self._shifts.last_moved_number = first.number
        self._doubt.restart(first, move.cost)
        self._next_check = first.index + 1
        return True

    def _review(self, end_index: int) -> None:
        """Look back over frames that never confirmed their place, for a shift too large or too faint to follow."""
        self._reviewed = self._next_check
        unconfirmed = self._distorted.span(self._doubt.last_confirmed_index + 1, end_index - 1)
        suspects = self._judge.at_reference_rate(unconfirmed)
        if len(suspects) < _FEWEST_REVIEWED:
            return
        suspects = suspects[:: math.ceil(len(suspects) / _MOST_REVIEWED)]
        history = self._reference.searched
        evidence = self._judge.weigh(suspects, suspects[-1].time - history[0].time, history[-1].time - suspects[0].time)
        move = find_move(evidence) or find_faint_move(evidence)
        if move is None or not self._judge.is_a_slip(move):
            return
        is_offset = self._is_offset(move)
        if not self._judge.holds_up(move, is_offset=is_offset):
            return
        is_out_of_reach = (
            abs(move.steps) * self._intervals.reference > REACH_SECONDS + self._intervals.tolerance_seconds
        )
        is_certain = move.votes > 2 * COST_OF_A_MOVE
        is_too_late = is_out_of_reach or (is_offset and move.correlation > CLEAR_CORRELATION)
        if is_certain and is_too_late and not (is_offset and self._shifts.offset_is_given):
            raise InputError(self._described(move))
        self._shifts.suspect(self._described(move))
        self._doubt.level = math.inf

    def _refuse(self, delay: Delay) -> None:
        if delay.since is not None or self._shifts.slips:
            raise InputError(self._shifts.out_of_step(delay.seconds, delay.since or 0.0))
        self._shifts.refuse_unless_given(self._shifts.out_of_step(delay.seconds, None))

    def _is_offset(self, move: Move) -> bool:
        """Whether nothing before the move showed the videos to be aligned."""
        if self._shifts.is_past_the_start or self._judge.begins_rightly(move) or self._judge.closes_a_gap(move):
            return False
        confirmations = sum(frame.index < move.first.index for frame in self._doubt.confirmed[:2])
        seemed_aligned = move.follows_a_match or confirmations == 2 or self._judge.fits_before(move)
        return not seemed_aligned or self._judge.began_in_step(move) is False

    def _described(self, move: Move) -> str:
        since = None if self._is_offset(move) else move.first.time
        return self._shifts.out_of_step(move.steps * self._intervals.reference, since)
