"""Frames of one input that were read early, to see what its fields need, and wait for their turn."""

import math
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from deepvque.errors import InputError
from deepvque.video.combs import CombMeter, Reading
from deepvque.video.frame import Frame
from deepvque.video.inputs import Input
from deepvque.video.picture import Picture, Plane
from deepvque.video.store import PictureStore

# A frame with this much motion, in mean squared 8-bit levels, would plainly show combs. A quieter one counts in part.
_PLAIN_MOTION = 15.0
_QUIET_MOTION = 0.5  # less is a still
_MOVED_FRAMES = 3  # one may be a cut from a still to a still
# Once this many such frames have shown none, only two in each cycle are looked at.
_PLAIN_FRAMES = 12
_CYCLE_FRAMES = 11  # it shares no factor with a telecine's five


@dataclass(frozen=True, slots=True)
class Waiting:
    index: int
    reading: Reading
    hollow: Frame  # without its colour planes
    key: int  # of those in the store; exact repeats share them


class Backlog:
    def __init__(self, source: Input, fps: float) -> None:
        self.source, self.fps = source, fps
        self._meter = CombMeter()
        self.waiting: deque[Waiting] = deque()
        self.count = self.nbytes_read = 0
        self.moving_frames = 0.0
        self.is_watched = True
        self.is_watched_closely = source.format.interlaced
        self.observe: Callable[[Frame], None] | None = None  # is shown each frame that is read
        self.ended = False
        self.failure: InputError | None = None  # why it ended, which matters only if later frames are needed
        self._frames = iter(source)
        self._changing_frames = 0
        self._last: Frame | None = None
        self._store = PictureStore()
        weakref.finalize(self, self._store.close)

    @property
    def seconds(self) -> float:
        """How far it has been read."""
        return self.count / self.fps

    @property
    def has_moved(self) -> bool:
        return self._changing_frames >= _MOVED_FRAMES

    @property
    def has_moved_plainly(self) -> bool:
        return self.moving_frames >= _PLAIN_FRAMES

    def read(self, *, sparingly: bool = False) -> None:
        if self.ended:
            return
        try:
            frame = next(self._frames)
        except (StopIteration, InputError) as end:
            self.ended, self.failure = True, end if isinstance(end, InputError) else None
            return
        if self.observe:
            self.observe(frame)
        reading = self._measure(frame, sparingly) if self.is_watched else Reading()
        key = self.count
        if self.waiting and self._last and reading.change == 0 and _are_equal(frame, self._last):
            key = self.waiting[-1].key
        else:
            self._store.put(key, Picture(*(frame.planes * 3)[:3]))
            self.nbytes_read += frame.nbytes
        self.waiting.append(Waiting(self.count, reading, replace(frame, planes=frame.planes[3:]), key))
        self._last = frame
        self.count += 1

    def _measure(self, frame: Frame, sparingly: bool) -> Reading:
        is_plain = self._changing_frames >= _PLAIN_FRAMES and not (
            frame.format.interlaced or self._meter.suspects_combs
        )
        if sparingly and is_plain and self.count % _CYCLE_FRAMES > 1:
            self._meter.skip()
            return Reading()
        reading = self._meter.read(frame, closely=self.is_watched_closely)
        self.moving_frames += min(max(reading.motion, 0) / _PLAIN_MOTION, 1)
        self._changing_frames += reading.motion > _QUIET_MOTION
        return reading

    def frame(self, entry: Waiting) -> Frame:
        picture = self._store.get(entry.key)
        self._store.discard(entry.key)  # fetching it took it into memory, whatever the budget
        self._store.put(entry.key, picture)
        return _filled(entry.hollow, picture)

    def window(self, start_seconds: float = 0, end_seconds: float = math.inf) -> "Window":
        return Window(self, [one for one in self.waiting if start_seconds <= one.index / self.fps <= end_seconds])

    def take(self) -> Frame:
        entry = self.waiting.popleft()
        picture = self._store.get(entry.key)
        if not (self.waiting and self.waiting[0].key == entry.key):
            self._store.discard(entry.key)
        return _filled(entry.hollow, picture)

    def rest(self) -> Iterator[Frame]:
        """Every frame not yet taken."""
        while self.waiting or not self.ended:
            if self.waiting:
                yield self.take()
            else:
                self.read()


class Window(NamedTuple):
    """Consecutive frames that wait."""

    backlog: Backlog
    entries: list[Waiting]

    @property
    def mean_combs(self) -> float:
        """Positive for top field first."""
        return sum(entry.reading.combs for entry in self.entries) / max(len(self.entries), 1)

    @property
    def combed_share(self) -> float:
        return sum(entry.reading.is_combed for entry in self.entries) / max(len(self.entries), 1)

    def frames(self) -> Iterator[Frame]:
        return map(self.backlog.frame, self.entries)


def _filled(hollow: Frame, picture: Picture) -> Frame:
    colours: tuple[Plane, ...] = picture.planes
    if hollow.format.family == "grey":
        colours = colours[: 1 + hollow.format.has_alpha]
    return replace(hollow, planes=colours + hollow.planes)


def _are_equal(one: Frame, other: Frame) -> bool:
    return one.format == other.format and all(
        np.array_equal(mine.samples[:, : mine.width], theirs.samples[:, : theirs.width])
        for mine, theirs in zip(one.planes, other.planes, strict=True)
    )


def read_until(backlogs: tuple[Backlog, Backlog], seconds: float) -> None:
    """Whichever is behind first, since one process may be writing both pipes."""
    while behind := [backlog for backlog in backlogs if not backlog.ended and backlog.seconds < seconds]:
        min(behind, key=lambda backlog: backlog.seconds).read()
