"""What judder, freezes and stalls cost: each gives a factor from 0 to 1, which is 1 if the video plays as its source.

Judder is charged for the time that a picture stays, however long. A freeze or a stall is an event besides.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from deepvque.model.timing import Judder, Playback, Waiting
from deepvque.video.picture import Showing

_HALF_NOTICED_SECONDS = 0.25  # chosen, since the viewing tests have too few pauses as short as this
_HITCH_SECONDS = 0.1  # by which the pictures of an uneven rate may outstay the others; that is judder, and no freeze
_PLAIN_MOTION = 4.0  # in squared 8-bit levels; below it a pause fades fast, since encoders skip such faint motion
_LEAST_LISTED_SECONDS = 0.1  # a shorter pause costs a little, and would only crowd the list
# A wait before the first picture. A few frames are an encoder's delay, at any usual rate, and viewers do not mind them.
FREE_OPENING_SECONDS = 0.5
OPENING_SHARE = 0.75  # of the cost of a later stall; `eval.accuracy.playback` prints the viewing tests' own

_Numbers = np.ndarray | float


@dataclass(frozen=True)
class Interruption:
    """After a freeze the video goes on where the reference is, and after a stall where it stopped."""

    kind: Literal["freeze", "stall"]
    frame: int  # of the reference: the first that a freeze hides, or the one that a stall follows or opens with
    time: float  # of that frame, in seconds
    seconds: float


def judder_factor(judder: Judder, due_seconds: _Numbers, seconds: _Numbers, motion: _Numbers) -> np.ndarray:
    """For pictures that stay `seconds` and not `due_seconds`, while the source changes by `motion`."""
    slowness = seconds**judder.exponent - due_seconds**judder.exponent
    return np.exp(-judder.weight * slowness * motion / (motion + judder.half_motion))


def waiting_factor(waiting: Waiting, pauses: np.ndarray, video_seconds: _Numbers, seen: _Numbers = 1.0) -> np.ndarray:
    """`pauses` has the seconds of a video's freezes and stalls along its last axis, and `seen` how much each shows."""
    noticed = pauses**2 / (pauses**2 + _HALF_NOTICED_SECONDS**2)
    lost_seconds = np.sum(seen * (pauses + waiting.onset_seconds * noticed), axis=-1)
    share = lost_seconds / (video_seconds + waiting.added_seconds)
    return np.exp(-waiting.weight * share)


def as_a_pause(opening_seconds: _Numbers) -> np.ndarray:
    """The part of a wait before the first picture that is charged, at `OPENING_SHARE`."""
    return np.maximum(np.subtract(opening_seconds, FREE_OPENING_SECONDS), 0)


def charged(picture_scores: _Numbers, factors: _Numbers, worst_score: float, higher_is_better: bool) -> np.ndarray:
    """Scores that keep only this share of their lead over the worst score."""
    lead = np.subtract(picture_scores, worst_score)
    lead = np.maximum(lead, 0) if higher_is_better else np.minimum(lead, 0)
    return picture_scores - lead * (1 - factors)


class Played:
    """How a video played, from the columns of `Showing`, which have a row for each pair."""

    def __init__(self, showing: np.ndarray, *, opens_the_video: bool = True) -> None:
        columns = Showing(*showing.T)
        self._seconds = np.asarray(columns.seconds)
        self._is_stalled = np.asarray(columns.is_stalled) > 0
        self._playing_seconds = self._seconds * ~self._is_stalled
        missed = np.asarray(columns.missed_motion)
        self._is_late = (missed > 0) & ~self._is_stalled

        # A hold is the time of one picture, however often it is repeated.
        self._holds = _Runs(np.asarray(columns.is_repeat) == 0)
        first_seconds = self._seconds[self._holds.starts]
        late_seconds = self._holds.total(self._seconds * self._is_late)
        hold_seconds = self._holds.total(self._playing_seconds)
        # A picture that is never the right one, as in a stutter, was due for a frame and stayed for at least two.
        self._due_seconds = np.maximum(hold_seconds - late_seconds, first_seconds)
        self._late_seconds = np.maximum(hold_seconds - self._due_seconds, np.minimum(late_seconds, first_seconds))
        # Only its later half tells whether a picture stays for long enough to miss anything that it could show.
        is_in_later_half = 2 * self._holds.so_far(self._seconds * self._is_late) > self._holds.spread(late_seconds)
        self._hold_motion = self._holds.most(missed * self._is_late * is_in_later_half)
        # A low rate, however low, is no row of freezes: they are what goes beyond the usual.
        usual_seconds = np.percentile(self._late_seconds, 50, method="lower") + max(
            np.median(first_seconds), _HITCH_SECONDS
        )
        self._freeze_seconds = np.maximum(self._late_seconds - usual_seconds, 0)

        self._stretches = _Runs(np.diff(self._is_stalled, prepend=False))
        self._stall_seconds = self._stretches.total(self._seconds * self._is_stalled)
        self._stall_motion = self._stretches.most(missed * self._is_stalled)
        self._lead_in_seconds = float(np.sum(columns.waited_seconds))
        holds_first_picture = (self._stretches.starts == 1) & (self._stall_seconds > 0)
        self._is_opening = holds_first_picture & opens_the_video

    def factor(self, playback: Playback) -> float:
        video_seconds = self._playing_seconds.sum()
        # Where the source rested before it moved on, the picture was right until then.
        jerky_seconds = self._late_seconds + self._seconds[self._holds.starts]
        lost_to_judder = min((1 - self._hold_factors(playback.judder)) @ jerky_seconds / video_seconds, 1)
        opening = as_a_pause(self._lead_in_seconds + self._stall_seconds @ self._is_opening)
        pauses = np.hstack([opening, *self._pause_seconds()])
        seen = np.hstack([OPENING_SHARE, _seen(self._hold_motion), _seen(self._stall_motion)])
        return float((1 - lost_to_judder) * waiting_factor(playback.waiting, pauses, video_seconds, seen))

    def pair_factors(self, judder: Judder) -> np.ndarray:
        """For each pair, the factor of a video whose every picture stayed as long."""
        before_seconds = self._seconds[np.maximum(self._stretches.starts - 1, 0)]
        of_stalls = judder_factor(judder, before_seconds, before_seconds + self._stall_seconds, self._stall_motion)
        of_holds = self._holds.spread(self._hold_factors(judder))
        # A picture that comes on time has its share in judder, but not in the freeze that follows it.
        is_jerky = self._is_late | (self._holds.begins & self._holds.spread(self._freeze_seconds == 0))
        return np.select([self._is_stalled, is_jerky], [self._stretches.spread(of_stalls), of_holds], 1.0)

    def interruptions(self, frames: np.ndarray, times: np.ndarray) -> tuple[Interruption, ...]:
        """In order. `frames` and `times` are those of the pairs."""
        times = times[np.searchsorted(frames, frames)]  # a frame's own time is that of its first pair
        found = []
        if self._lead_in_seconds > FREE_OPENING_SECONDS:
            found.append(Interruption("stall", int(frames[0]), float(times[0]), self._lead_in_seconds))
        late_rows = np.flatnonzero(self._is_late)
        for hold in np.flatnonzero(self._freeze_seconds * _seen(self._hold_motion) >= _LEAST_LISTED_SECONDS):
            row = late_rows[np.searchsorted(late_rows, self._holds.starts[hold])]
            found.append(Interruption("freeze", int(frames[row]), float(times[row]), float(self._late_seconds[hold])))
        is_seen = self._stall_seconds * _seen(self._stall_motion) >= _LEAST_LISTED_SECONDS
        for stall in np.flatnonzero(np.where(self._is_opening, self._stall_seconds > FREE_OPENING_SECONDS, is_seen)):
            row = self._stretches.starts[stall]
            found.append(Interruption("stall", int(frames[row]), float(times[row]), float(self._stall_seconds[stall])))
        return tuple(sorted(found, key=lambda interruption: interruption.frame))

    def _pause_seconds(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the freezes and of the stalls. A player that waits and then skips a part of that time pauses only once."""
        freezes, stalls = self._freeze_seconds.copy(), self._stall_seconds * ~self._is_opening
        seen_of_freezes, seen_of_stalls = _seen(self._hold_motion), _seen(self._stall_motion)
        for stall in np.flatnonzero(stalls):
            hold = self._holds.run_of_row[self._stretches.starts[stall]]
            if seen_of_stalls[stall] >= seen_of_freezes[hold]:
                stalls[stall] += freezes[hold] * seen_of_freezes[hold]
                freezes[hold] = 0
        return freezes, stalls

    def _hold_factors(self, judder: Judder) -> np.ndarray:
        return judder_factor(judder, self._due_seconds, self._due_seconds + self._late_seconds, self._hold_motion)


class _Runs:
    """Rows in runs, each of which begins at a marked row or at the first."""

    def __init__(self, begins: np.ndarray) -> None:
        self.begins = np.concatenate([[True], begins[1:]])
        self.starts = np.flatnonzero(self.begins)
        self.run_of_row = np.cumsum(self.begins) - 1

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts)

    def so_far(self, values: np.ndarray) -> np.ndarray:
        totals = np.cumsum(values)
        return totals - self.spread((totals - values)[self.starts])

    def most(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, self.starts)

    def spread(self, of_runs: np.ndarray) -> np.ndarray:
        return of_runs[self.run_of_row]


def _seen(motion: np.ndarray) -> np.ndarray:
    return np.minimum(motion / _PLAIN_MOTION, 1) ** 2
