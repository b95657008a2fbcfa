"""The moves of the distorted video in time: making them, and refusing or naming those that cannot be made."""

from deepvque.errors import InputError
from deepvque.video.align.time.evidence import REACH_SECONDS, Move
from deepvque.video.align.time.stalls import stall_bounds
from deepvque.video.align.time.timeline import Intervals, TimedFrame, Timeline, nearest, read_until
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

    @property
    def is_past_the_start(self) -> bool:
        """Whether any further move is a slip, and not part of the offset."""
        return bool(self.slips or self.resume_index)

    def steps(self, seconds: float) -> int:
        return round(seconds / self._intervals.reference)

    def offset_by(self, seconds: float, upcoming: TimedFrame) -> None:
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
        is_lead_in = first.index == 0 and not self.offset_is_given
        self._distorted.take_out_stall(first, resumed, -seconds)
        if is_lead_in:
            self.offset -= steps
        else:
            self.slips.append(Slip(self._reference_frame_at(resumed.time), -steps))
        return resumed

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
