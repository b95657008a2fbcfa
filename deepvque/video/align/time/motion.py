"""Whether frames move as those of the other video do or stand still, and where in that video they belong."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deepvque.video.align.time.evidence import STILL, squared_distances
from deepvque.video.align.time.timeline import TimedFrame, Timeline, distance

FEWEST_FRAMES = 8  # that say anything about motion
VISIBLE_MOTION = 1.0  # in squared 8-bit levels; below it, two encodes of a still picture wander as much
_LIKE_AMOUNTS = 3.0  # a ratio of motion; a hard encode keeps less than a third, and then proves nothing
_NEARLY_AS_GOOD = 1.15  # a ratio of differences that coding noise explains
_MOST_COMPARED = 24
# On quiet shots, the best of the wrong stretches reach these. Encodes that keep the motion lie above them.
_CHANCE_AGREEMENT = 0.65
_CHANCE_CORRELATION = 0.45
FEW_CHANGES = 0.1  # the share of the source's change that a codec's touching up of a held picture can feign
TOUCHED_UP = 0.25  # of the source's change: a picture that changes less may be a repeat, coded again
_ADDS_UP = 1.3  # times the latest change
_STRONGEST_GRAIN = 200.0  # the mean squared change that noise of ten levels makes
# In `way_along`, 0.5 is halfway, where blur and grain put a frame. These are clearly to one side of that.
NEARER_THE_START = 0.4
AT_THE_START = 0.25


class Fit(NamedTuple):
    """Of frames with their counterparts. Motion is the variance over time that lasts, which leaves out noise."""

    cost: float  # the mean squared difference
    correlation: float  # of the changes from frame to frame
    shared_motion: float
    motions: tuple[float, float]

    @classmethod
    def of(cls, frames: Sequence[TimedFrame], counterparts: Sequence[TimedFrame]) -> "Fit":
        one, other = (np.array([moment.thumbnail for moment in side]) for side in (frames, counterparts))
        difference = one - other
        cost = _mean_product(difference, difference)
        one -= one.mean(axis=0)
        other -= other.mean(axis=0)
        steps, other_steps = np.diff(one, axis=0), np.diff(other, axis=0)
        energies = (_mean_product(steps, steps) + STILL) * (_mean_product(other_steps, other_steps) + STILL)
        motions = _mean_product(one[1:], one[:-1]), _mean_product(other[1:], other[:-1])
        return cls(cost, _mean_product(steps, other_steps) / math.sqrt(energies), _mean_product(one, other), motions)

    @property
    def agreement(self) -> float:
        """The share of the lesser motion that both have. Neither blur nor noise takes it far below 1."""
        return abs(self.shared_motion) / max(min(self.motions), STILL)

    @property
    def agrees(self) -> bool:
        return min(self.motions) > VISIBLE_MOTION and self.agreement > _CHANCE_AGREEMENT

    @property
    def is_certain(self) -> bool:
        return self.agreement > _CHANCE_AGREEMENT and self.correlation > _CHANCE_CORRELATION

    @property
    def moves_as_much(self) -> bool:
        return min(self.motions) > VISIBLE_MOTION and max(self.motions) < _LIKE_AMOUNTS * min(self.motions)

    @property
    def is_apart(self) -> bool:
        """Whether both move about as much, but each in its own way."""
        return self.moves_as_much and not self.agrees


class Place(NamedTuple):
    seconds: float  # by which the frames must move to get there
    fit: Fit


def best_place(frames: Sequence[TimedFrame], among: Sequence[TimedFrame], tolerance: float) -> Place | None:
    """Where the frames differ least from those that they meet; of equal places, the nearest.

    Their end may overhang. `tolerance` is how far rounding may have moved a timestamp.
    """
    times, places = (np.array([moment.time for moment in side]) for side in (frames, among))
    shifts = places - times[0]
    moved = times + shifts[:, None]
    met = np.searchsorted(places, moved + tolerance) - 1
    known = moved < places[-1] + tolerance
    counts = known.sum(axis=1)
    if counts[0] < 2:
        return None
    costs = squared_distances([frame.thumbnail for frame in frames], among)
    means = (costs[np.arange(len(frames)), met] * known).sum(axis=1) / np.maximum(counts, 1)
    means[counts < min(FEWEST_FRAMES, len(frames), counts[0])] = np.inf
    equal = np.flatnonzero(means <= means.min() + STILL)
    best = equal[np.abs(shifts[equal]).argmin()]

    def place(row: int) -> Place:
        counterparts = [among[position] for position in met[row, : counts[row]]]
        return Place(float(shifts[row]), Fit.of(frames[: counts[row]], counterparts))

    # A codec trails slow motion, so the least difference may lie a frame early. The changes tell.
    rows = [row for row in (best, best + 1) if row < len(means) and np.isfinite(means[row])]
    return max(map(place, rows), key=lambda place: place.fit.correlation)


def meet_their_best(frames: Sequence[TimedFrame], line: Timeline, seconds: float, slack: float) -> bool | None:
    """Whether, moved by `seconds`, most frames come within `slack` seconds of the one that they resemble most.

    Motion as simple as a nod fits many places roughly, but then other frames fit better. None if too few frames move.
    """
    among = line.searched
    places = np.array([moment.time for moment in among])
    met = [frame for frame in frames if places[0] - slack < frame.time + seconds < places[-1] + slack]
    moving = [frame for frame in met if frame.change > STILL]
    if len(moving) < 3:
        return None
    moving = moving[:: math.ceil(len(moving) / _MOST_COMPARED)]
    times = np.array([frame.time + seconds for frame in moving])[:, None]
    is_near = (places < times + slack) & (np.append(places[1:], np.inf) > times - slack / 2)
    costs = squared_distances([frame.thumbnail for frame in moving], among)
    is_best = costs.min(axis=1, where=is_near, initial=np.inf) < _NEARLY_AS_GOOD * costs.min(axis=1) + STILL
    return bool(is_best.mean() > 0.5)


def _mean_product(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.vecdot(one, other).mean())


def share_followed(before: TimedFrame, after: TimedFrame, source_before: TimedFrame, source_after: TimedFrame) -> float:
    """How much of the source's change the frames have too. A spinner, which lies elsewhere, adds little."""
    source_change = np.square(source_after.thumbnail - source_before.thumbnail)
    change = np.square(after.thumbnail - before.thumbnail)
    return float(np.minimum(change, source_change).sum() + STILL / 2) / float(source_change.sum() + STILL / 2)


def is_grain(source: TimedFrame, recent: Sequence[TimedFrame]) -> bool:
    """Whether only grain changes from `source` to the last of three frames. Motion adds up, and grain does not."""
    if len(recent) < 2:
        return False
    due = recent[-1]
    change = max(distance(source, due), distance(recent[0], due))
    return change < min(_ADDS_UP * distance(recent[-2], due), _STRONGEST_GRAIN)


def changes_alike(frame: TimedFrame, source: TimedFrame) -> bool:
    """Since the frame before each."""
    product = (frame.thumbnail - frame.previous_thumbnail) @ (source.thumbnail - source.previous_thumbnail)
    return bool(product > _CHANCE_CORRELATION * math.sqrt((frame.change + STILL) * (source.change + STILL)))


def way_along(frame: TimedFrame, start: TimedFrame, end: TimedFrame) -> float:
    """0 for a copy of `start`, and 1 for a copy of `end`. It is 0.5 if those two are alike."""
    return 0.5 + (distance(frame, start) - distance(frame, end)) / (2 * distance(start, end) + STILL)
