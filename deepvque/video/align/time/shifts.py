"""The moves of the distorted video in time: making them, and refusing or naming those that cannot be made."""

from deepvque.errors import InputError
from deepvque.video.align.time.evidence import REACH_SECONDS, STILL, Move
from deepvque.video.align.time.holds import HeldStall, is_a_wait
from deepvque.video.align.time.judge import AS_GOOD
from deepvque.video.align.time.stalls import stall_bounds
from deepvque.video.align.time.timeline import (
    Intervals,
    TimedFrame,
    Timeline,
    are_unlike,
    distance,
    nearest,
    read_until,
)
from deepvque.video.report import Notes, Slip, frames


class Shifts:
    def __init__(self, reference: Timeline, distorted: Timeline, given_offset: int | None, notes: Notes) -> None:
        self._reference, self._distorted, self._notes = reference, distorted, notes
        self._intervals = Intervals(reference.interval, distorted.interval)
        self.offset = given_offset or 0
        self.offset_is_given = given_offset is not None
        self.slips: list[Slip] = []
        self.resume_index = 0  # of the distorted frame from which the offset applies
        self.suspicion: str | None = None  # the first shift that was seen, and not followed
        self.last_moved_number = -1
        distorted.move(0, -self.offset * reference.interval)

    def take_over(self, earlier: "Shifts") -> None:
        self.offset, self.offset_is_given = earlier.offset, earlier.offset_is_given
        self.resume_index = earlier.resume_index

    @property
    def is_past_the_start(self) -> bool:
        """Whether any further move is a slip, and not part of the offset."""
        return bool(self.slips or self.resume_index)

    def steps(self, seconds: float) -> int:
        return round(seconds / self._intervals.reference)

    def offset_by(self, seconds: float, upcoming: TimedFrame) -> None:
        if seconds < 0 and not upcoming.index:
            self._note_a_wait(-seconds)
        self.offset -= self.steps(seconds)
        self.resume_index = upcoming.index
        self._distorted.move(upcoming.index if seconds > 0 else 0, seconds)

    def slip_by(self, seconds: float, move: Move, upcoming: TimedFrame) -> TimedFrame:
        """Gives the first frame that moved."""
        steps = self.steps(seconds)
        # A change of rate drifts, and inserts nothing.
        is_drift = not self._intervals.are_close and -steps <= self._intervals.neighbour_steps
        if seconds > 0 or is_drift:
            first = max(move.first, upcoming, key=lambda frame: frame.index)
            self.slips.append(Slip(self._reference_frame_at(first.time), -steps))
            self._distorted.move(first.index, seconds)
            return first
        first, resumed = self._stall_bounds(-seconds, move, upcoming)
        if resumed.time - move.first.time > REACH_SECONDS:  # the source frames of those between are gone
            raise InputError(self.out_of_step(seconds, move.first.time + seconds))
        self._take_out(first, resumed, -seconds)
        return resumed

    def follow_hold(self, stall: HeldStall, upcoming: TimedFrame, *, has_played: bool) -> bool:
        """False if it is for a search to place. `has_played` says that the videos have moved in step."""
        is_under_way = has_played or self.is_past_the_start
        is_at_the_start = not is_under_way and (stall.first.index <= 1 or self._prolongs_a_still(stall))
        if stall.first.number <= self.last_moved_number or (is_at_the_start and self.offset_is_given):
            return False
        seconds = stall.resumed.time - stall.first.time
        is_short = self.steps(seconds) <= self.steps(REACH_SECONDS)
        if is_at_the_start and not upcoming.index:
            stall = self._opening(stall.resumed.index - stall.first.index, is_short=is_short)
        if is_at_the_start and upcoming.index and is_short:
            self.offset_by(-seconds, upcoming)
        else:
            self._take_out(stall.first, stall.resumed, seconds)
        self.last_moved_number = stall.resumed.number
        return True

    def _opening(self, count: int, *, is_short: bool) -> HeldStall:
        """These many frames wait before the source's first picture, or after it."""
        frames, source = self._distorted.span(0, count + 1), self._reference.frames[0]
        begins_rightly = distance(frames[0], source) < AS_GOOD * distance(frames[count], source) + STILL
        is_a_stall = begins_rightly and (not is_short or are_unlike(frames[count], frames[0]))
        start = 1 if is_a_stall and len(frames) > count + 1 else 0
        return HeldStall(frames[start], frames[start + count])

    def _prolongs_a_still(self, stall: HeldStall) -> bool:
        """Whether it is only more of a still picture, such as black, that both videos begin with."""
        source, *later = self._reference.until(0, stall.first.time - self._intervals.reference / 2)
        held = self._distorted.on_screen_at((stall.first.time + stall.resumed.time) / 2)
        is_the_same = distance(held, source) < AS_GOOD * distance(self._distorted.frames[0], source) + STILL
        return is_the_same and all(distance(source, frame) < STILL for frame in later)

    def _take_out(self, first: TimedFrame, resumed: TimedFrame, seconds: float) -> None:
        is_lead_in = first.index == 0 and not self.offset_is_given
        if is_lead_in:
            self._note_a_wait(seconds)
        self._distorted.take_out_stall(first, resumed, seconds)
        if is_lead_in:
            self.offset += self.steps(seconds)
            resumed.stalled = 0.0
        else:
            self.slips.append(Slip(self._reference_frame_at(resumed.time), self.steps(seconds)))

    def opens_with_a_wait(self, seconds: float) -> bool:
        lead_in = self._distorted.until(0, seconds - self._intervals.shorter / 2)
        return lead_in[0].index == 0 and is_a_wait(lead_in, self._reference.frames)

    def _note_a_wait(self, seconds: float) -> None:
        if self.opens_with_a_wait(seconds):
            self._distorted.waited_seconds += seconds

    def suspect(self, message: str) -> None:
        if not self.suspicion:
            self.suspicion = message
            self._notes.warn(message)

    def refuse_unless_given(self, message: str) -> None:
        """A given offset is kept against the pixels."""
        if not self.offset_is_given:
            raise InputError(message)
        self.suspect(message)

    def out_of_step(self, seconds: float, since: float | None) -> str:
        """Of a move by `seconds`. `since` is None if it holds from the start."""
        name, shift = self._distorted.source.name, -self.steps(seconds)
        how = f"{frames(abs(shift))} {'behind' if shift > 0 else 'ahead of'} the reference"
        if since is None:
            return f"{name} seems to run {how}; pass --offset {self.offset + shift} to align them"
        frame = self._reference_frame_at(since)
        return f"{name} seems to run {how} from about frame {frame}; score the part before that with --frames"

    def _stall_bounds(self, seconds: float, move: Move, upcoming: TimedFrame) -> tuple[TimedFrame, TimedFrame]:
        end = max(move.first.time, upcoming.time - upcoming.step + seconds) + 2 * self._intervals.longer
        read_until(self._reference, self._distorted, end - seconds, end)
        earliest = max(upcoming.index, 1) if self.offset_is_given else upcoming.index  # or it would be a lead-in
        unpaired = self._distorted.span(earliest, self._distorted.on_screen_at(end).index + 1)
        candidates = [frame for frame in unpaired if frame.number > self.last_moved_number]
        return stall_bounds(candidates, self._reference.frames, seconds, move.cost, self._intervals)

    def _reference_frame_at(self, time: float) -> int:
        return nearest(self._reference.frames, time).index
