"""Frames of one input that were read early, to see what its fields need, and wait for their turn."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from deepvque.errors import InputError
from deepvque.video.align.fields.combs import CombMeter, Reading
from deepvque.video.align.spool import Held, Spool
from deepvque.video.frame import Frame
from deepvque.video.read.inputs import Input

# Motion is in mean squared 8-bit levels. A frame with plain motion would show any combs; a quieter one counts in part.
_QUIET_MOTION, _PLAIN_MOTION = 0.5, 15.0
_MOVED_FRAMES = 3  # fewer may be a cut from a still to a still
_PLAIN_FRAMES = 12  # once so many have moved without combs, only two in each cycle are looked at
_CYCLE_FRAMES = 11  # it shares no factor with a telecine's five


class Waiting(NamedTuple):
    number: int
    reading: Reading
    held: Held

    @property
    def is_plainly_progressive(self) -> bool:
        return self.reading.motion >= _PLAIN_MOTION and not self.reading.combs


class Backlog:
    def __init__(self, source: Input, fps: float) -> None:
        self.source, self.fps = source, fps
        self.spool = Spool()
        self.waiting: deque[Waiting] = deque()
        self.count = 0
        self.is_watched = True
        self.is_watched_closely = source.format.interlaced
        self.observe: Callable[[Frame], None] | None = None  # is shown each frame that is read
        self.ended = False
        self.failure: InputError | None = None  # why it ended, which matters only if later frames are needed
        self._frames = iter(source)
        self._meter = CombMeter()
        self._moving_frames = 0
        self._plainly_moving_frames = 0.0

    @property
    def seconds(self) -> float:
        """How far it has been read."""
        return self.count / self.fps

    @property
    def has_moved(self) -> bool:
        return self._moving_frames >= _MOVED_FRAMES

    @property
    def has_moved_plainly(self) -> bool:
        return self._plainly_moving_frames >= _PLAIN_FRAMES

    def read(self) -> None:
        if frame := self._next():
            self._keep(frame, self._measure(frame) if self.is_watched else Reading())

    def peek(self) -> Waiting | None:
        if not self.waiting:
            self.read()
        return self.waiting[0] if self.waiting else None

    def take_until(self, stops: Callable[[Waiting], bool]) -> Iterator[Frame]:
        while (entry := self.peek()) and not stops(entry):
            yield self.take()

    def take(self) -> Frame:
        return self.spool.frame(self.waiting.popleft().held)

    def pass_uncombed(self) -> Frame | None:
        """When nothing waits: the next frame, after a glance. One with combs is left waiting instead."""
        frame = self._next()
        if frame is None:
            return None
        is_plain = self._moving_frames >= _PLAIN_FRAMES and not (frame.format.interlaced or self._meter.suspects_combs)
        if is_plain and self.count % _CYCLE_FRAMES > 1:
            self._meter.skip()
            return frame
        reading = self._measure(frame)
        if not reading.is_combed:
            return frame
        self._keep(frame, reading)
        return None

    def rest(self) -> Iterator[Frame]:
        """Every frame not yet taken. It may still be read ahead meanwhile."""
        while frame := self.take() if self.waiting else self._next():
            yield frame

    def window(self, start_seconds: float = 0, end_seconds: float = math.inf) -> "Window":
        return Window(self, [one for one in self.waiting if start_seconds <= one.number / self.fps <= end_seconds])

    def _next(self) -> Frame | None:
        if self.ended:
            return None
        try:
            frame = next(self._frames)
        except (StopIteration, InputError) as end:
            self.ended, self.failure = True, end if isinstance(end, InputError) else None
            return None
        self.count += 1
        if self.observe:
            self.observe(frame)
        return frame

    def _keep(self, frame: Frame, reading: Reading) -> None:
        self.waiting.append(Waiting(self.count - 1, reading, self.spool.hold(frame)))

    def _measure(self, frame: Frame) -> Reading:
        reading = self._meter.read(frame, closely=self.is_watched_closely)
        self._moving_frames += reading.motion > _QUIET_MOTION
        self._plainly_moving_frames += min(max(reading.motion, 0) / _PLAIN_MOTION, 1)
        return reading


class Window(NamedTuple):
    """Some of the frames that wait."""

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
        return (self.backlog.spool.frame(entry.held) for entry in self.entries)


def read_until(backlogs: tuple[Backlog, Backlog], seconds: float) -> None:
    """Whichever is behind first, since one process may be writing both pipes."""
    while behind := [backlog for backlog in backlogs if not backlog.ended and backlog.seconds < seconds]:
        min(behind, key=lambda backlog: backlog.seconds).read()
