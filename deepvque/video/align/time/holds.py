"""Stalls that show as a held picture: where each begins and ends, from the best path through the next seconds.

A search by votes needs clear motion just after a stall. A path also uses the hold itself, and any motion that comes
later, so it copes with a stall beside a very poor encode or beside another stall.
"""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from deepvque.video.align.time.evidence import REACH_SECONDS, STILL, misfit, squared_distances
from deepvque.video.align.time.motion import FEW_CHANGES, is_grain, share_followed
from deepvque.video.align.time.timeline import Intervals, TimedFrame, Timeline, are_unlike, nearest, read_until

SHORTEST_STALL_SECONDS = 0.2  # a shorter hold may be a low rate, and a search by votes sees both its sides
_GLANCE_FRAMES = 3  # over which a hold is first noticed
_FIRST_LOOK_SECONDS = 2.5  # doubled until the path ends in clear motion
_LONGEST_LOOK_SECONDS = 10.0  # whose pictures wait on disk; a longer stall is left to `StallFinder`
_MOST_FRAMES = 720  # of a path, whose tables grow with their square
_COMPARED_FRAMES = 60  # enough for the usual motion of a lead-in
_OVERLAID_SHARE = 0.03  # of a picture, that a spinner may cover
_KEPT_MOTION = 0.03  # the share of the source's change at which a frame is as likely playing as held
_FAINTEST_CHANGE = 0.005  # in squared 8-bit levels
_USUAL_EXCESS = 0.05  # the logarithm of a ratio of differences that a codec's trailing explains
# A path gathers points. A frame that changes just as its source does earns about 3, and one of a very poor encode 0.2.
_COST_OF_MOVING = 0.3  # for a frame that changes, if no source frame explains that
_COST_OF_FREEZING = 0.05  # for a held frame that is taken to play; it only puts a stall where the picture fits
_COST_OF_A_STALL = 3.0
_COST_OF_A_JUMP = 8.0
_POINTS_FOR_ENDING_TOGETHER = 4.0
_CLEAR_POINTS = 4.0
_PLAYS, _WAITS, _JUMPS = range(3)


class HeldStall(NamedTuple):
    first: TimedFrame
    resumed: TimedFrame


class HoldFinder:
    def __init__(self, reference: Timeline, distorted: Timeline, intervals: Intervals) -> None:
        self._reference, self._distorted, self._intervals = reference, distorted, intervals
        self._settled_number = -1  # the frames up to this one need no further path
        self._obstacle_number = -1  # no path gets past this frame until it has been paired

    def stalls(self, frames: list[TimedFrame], upcoming: TimedFrame) -> list[HeldStall]:
        """If a picture is held among these frames: the stalls from `upcoming` on, in order."""
        if not self._intervals.are_close or upcoming.number <= self._obstacle_number:
            return []
        held = next(filter(self._is_held, frames), None)
        if not held:
            return []
        self._settled_number = held.number
        earlier = self._distorted.on_screen_at(upcoming.time - REACH_SECONDS)
        began_long_ago = upcoming.time > REACH_SECONDS and self._stays(earlier, held)
        path = None if began_long_ago else self._path_past(held, upcoming)
        if not path:
            return []
        stalls, obstacle = path.stalls(max(self._frames_in(SHORTEST_STALL_SECONDS), _GLANCE_FRAMES))
        if obstacle:
            self._obstacle_number = obstacle.number
        elif path.shown[-1] is self._distorted.frames[-1] and self._distorted.ended:
            self._settled_number = path.shown[-1].number
        else:  # a hold that begins in its last second may not have shown yet
            self._settled_number = max(path.shown[-1].number - self._frames_in(REACH_SECONDS), held.number)
        return stalls

    def _path_past(self, held: TimedFrame, upcoming: TimedFrame) -> "_Path | None":
        reference, distorted = self._reference, self._distorted
        latest = upcoming.time + _MOST_FRAMES * self._intervals.reference
        seconds = _FIRST_LOOK_SECONDS
        while True:
            end = min(held.time + seconds, latest)
            read_until(reference, distorted, end + REACH_SECONDS, end)
            ahead = distorted.until(upcoming.index, end)
            shown = self._evenly_timed(ahead)
            around = reference.between(upcoming.time - REACH_SECONDS, shown[-1].time + REACH_SECONDS)
            sources = self._evenly_timed(around)
            if shown[-1].index < held.index or sources[-1].time < upcoming.time:
                return None
            is_whole = distorted.ended and shown[-1] is distorted.frames[-1]
            have_ended = is_whole and reference.ended and sources[-1] is reference.frames[-1]
            path = _Path(shown, sources, have_ended=have_ended)
            can_go_on = not is_whole and len(shown) == len(ahead) and (distorted.ended or distorted.has_room())
            # A stall that fills the whole look has not shown its end yet.
            has_seen_enough = seconds >= _LONGEST_LOOK_SECONDS and not path.waits_in(self._frames_in(seconds / 4))
            if not can_go_on or end == latest or has_seen_enough or path.is_settled(self._frames_in(REACH_SECONDS)):
                return path
            seconds *= 2

    def _frames_in(self, seconds: float) -> int:
        return max(round(seconds / self._intervals.reference), 1)

    def _is_held(self, frame: TimedFrame) -> bool:
        """Whether the picture on screen a moment ago stays, though the source moves on."""
        if frame.fits_clearly or frame.number <= self._settled_number or frame.index < _GLANCE_FRAMES:
            return False
        start = self._distorted.span(frame.index - _GLANCE_FRAMES, frame.index)[0]
        if not self._stays(start, frame):
            return False
        end = start.time + SHORTEST_STALL_SECONDS
        read_until(self._reference, self._distorted, end, end)
        hold = self._distorted.until(start.index, end)
        sources = self._reference.between(start.time, end)
        return len(hold) > 1 and self._stays(start, hold[-1]) and is_a_wait(hold[1:], sources)

    def _stays(self, start: TimedFrame, end: TimedFrame) -> bool:
        source, due = (nearest(self._reference.frames, frame.time) for frame in (start, end))
        if share_followed(start, end, source, due) > FEW_CHANGES:
            return False
        # Twice, since one step of a source that repeats its frames would pass for grain.
        recent = (self._reference.span(last - 2, last) for last in (due.index - 1, due.index))
        return are_unlike(end, due) or not all(is_grain(source, frames) for frames in recent)

    def _evenly_timed(self, frames: list[TimedFrame]) -> list[TimedFrame]:
        """Up to the first gap in the timestamps. A path counts frames."""
        interval = self._intervals.reference
        for row, frame in enumerate(frames[1:], start=1):
            if frame.closed_gap or abs(frame.step - interval) > interval / 2:
                return frames[:row]
        return frames


def is_a_wait(frames: list[TimedFrame], sources: list[TimedFrame]) -> bool:
    """Whether they stand still, but for a spinner. Other footage moves, as does an earlier part of the same shot."""
    motion, usual = (np.median(_without_overlay(_changes(side[:_COMPARED_FRAMES]))) for side in (frames, sources))
    return bool(motion < _KEPT_MOTION * usual + _FAINTEST_CHANGE)


class _Path:
    """The source frame of each shown frame. Column 0 stands for the time before the sources."""

    def __init__(self, shown: list[TimedFrame], sources: list[TimedFrame], *, have_ended: bool) -> None:
        self.shown, self._sources = shown, sources
        playing, waiting = _points(shown, sources)
        # Past the last source, nothing speaks for or against a frame.
        beyond = np.repeat(waiting[:, -1:] - _COST_OF_FREEZING, len(shown), axis=1)
        self._playing = np.hstack([np.full((len(shown), 1), -np.inf), playing, beyond])
        self._waiting = np.hstack([waiting, waiting[:, -1:], beyond])
        self._final = np.zeros(self._playing.shape[1])
        self._final[len(sources)] = _POINTS_FOR_ENDING_TOGETHER * have_ended
        start = nearest(sources, shown[0].time).index - sources[0].index
        self._columns, self._steps = _best_path(self._playing, self._waiting, start, self._final)

    def is_settled(self, frames: int) -> bool:
        """Whether reading on is of no use: it jumps, or these many last frames clearly play."""
        if _JUMPS in self._steps:
            return True
        rows = np.flatnonzero(self._steps == _PLAYS)
        rows = rows[rows >= len(self._steps) - frames]
        return len(rows) == frames and self._playing[rows, self._columns[rows]].sum() > _CLEAR_POINTS

    def waits_in(self, last_frames: int) -> bool:
        return _WAITS in self._steps[-last_frames:]

    def stalls(self, fewest_frames: int) -> tuple[list[HeldStall], TimedFrame | None]:
        """Up to the first move that is not clearly one, and the frame on which that move ends."""
        stalls: list[HeldStall] = []
        end = 0
        for step, run in groupby(self._steps.tolist()):
            start, end = end, end + len(list(run))
            if step == _PLAYS:
                continue
            is_a_hold = step == _WAITS and end - start >= fewest_frames and end < len(self.shown)
            if not (is_a_hold and self._is_a_stall(start, end)):
                return stalls, self.shown[end - 1]
            stalls.append(HeldStall(self.shown[start], self.shown[end]))
        return stalls, None

    def _is_a_stall(self, start: int, end: int) -> bool:
        column = self._columns[end]
        if column > len(self._sources) or are_unlike(self.shown[end], self._sources[column - 1]):
            return False
        is_still = self._waiting[start:end, column - 1].mean() > -_COST_OF_MOVING / 2
        return bool(is_still) and self._lead_over_a_freeze(start, end) >= _CLEAR_POINTS

    def _lead_over_a_freeze(self, start: int, end: int) -> float:
        rows = end + np.flatnonzero(self._steps[end:] != _WAITS)
        stalled = self._columns[rows]
        frozen = np.minimum(stalled + end - start, len(self._final) - 1)
        lead = self._playing[rows, stalled].sum() - self._playing[rows, frozen].sum()
        return float(lead + self._final[self._columns[-1]])


def _points(shown: list[TimedFrame], sources: list[TimedFrame]) -> tuple[np.ndarray, np.ndarray]:
    """For each shown frame (rows): if it plays each source frame (columns), and if it waits for that one."""
    changes, source_changes = _changes(shown), _changes(sources)
    energies = [np.vecdot(side, side) + STILL for side in (changes, source_changes)]
    correlation = changes @ source_changes.T / np.sqrt(np.outer(*energies))
    motion = _without_overlay(changes)[:, None]
    waiting = -_COST_OF_MOVING * motion / (motion + _KEPT_MOTION * _without_overlay(source_changes) + _FAINTEST_CHANGE)
    differences = squared_distances([frame.thumbnail for frame in shown], sources) + STILL
    excess = np.maximum(np.log(differences / differences.min(axis=1, keepdims=True)) - _USUAL_EXCESS, 0)
    frozen = waiting - _COST_OF_FREEZING * np.minimum(excess, 1)
    return np.maximum(misfit(np.zeros(1)) - misfit(correlation) - excess, frozen), waiting


def _changes(frames: list[TimedFrame]) -> np.ndarray:
    return np.array([frame.thumbnail - frame.previous_thumbnail for frame in frames])


def _without_overlay(changes: np.ndarray) -> np.ndarray:
    """The mean square of each row, but for its largest few."""
    kept = round(changes.shape[1] * (1 - _OVERLAID_SHARE))
    return np.partition(np.square(changes), kept - 1, axis=1)[:, :kept].sum(axis=1)


def _best_path(
    playing: np.ndarray, waiting: np.ndarray, start: int, final: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The column of each row, and the step that leads there (Viterbi). `start` is the column before the first row."""
    played, waited = np.full((2, playing.shape[1]), -np.inf)
    played[start] = 0
    history = []
    for playing_points, waiting_points in zip(playing, waiting, strict=True):
        best = np.maximum(played, waited)
        in_order, after_a_jump = np.append(-np.inf, best[:-1]), best.max() - _COST_OF_A_JUMP
        stopping = played - _COST_OF_A_STALL - waiting_points / 2  # the picture may well change as a stall begins
        goes_on_waiting = waited >= stopping
        history.append((waited > played, goes_on_waiting, after_a_jump > in_order, int(best.argmax())))
        waited = np.maximum(waited, stopping) + waiting_points
        played = np.maximum(in_order, after_a_jump) + playing_points
    column = int((np.maximum(played, waited) + final).argmax())
    waits = waited[column] > played[column]
    path = []
    for had_waited, goes_on_waiting, jumps, leader in reversed(history):
        if waits:
            path.append((column, _WAITS))
            waits = goes_on_waiting[column]
        else:
            path.append((column, _JUMPS if jumps[column] else _PLAYS))
            column = leader if jumps[column] else column - 1
            waits = had_waited[column]
    columns, steps = np.transpose(path[::-1])
    return columns, steps
