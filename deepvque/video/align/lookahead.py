"""Reading the inputs ahead, to decide something or to drain a pipe, and then delivering the frames in their turn."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Protocol, TypeVar

from deepvque.errors import InputError
from deepvque.video.align.store import FrameStore
from deepvque.video.frame import Frame
from deepvque.video.read.inputs import PREVIEW_FRAMES, Input
from deepvque.video.read.prefetching import Prefetched

MEMORY_BYTES = 24 << 20  # for each input: nine frames of 1080p
_GLANCE_STEP_ROWS = 64  # so few rows tell most frames apart

# Of two pipes.
_PATIENCE_SECONDS = 2.0  # without a frame; a writer that is merely slow seldom takes as long
_POLL_SECONDS = 0.002
_LEAD_FRAMES = 64  # that the other input may gain each time that patience runs out
_MOST_LEAD_FRAMES = 18_000  # the longest stall, at 60 fps


class Readable(Protocol):
    ended: bool

    @property
    def seconds(self) -> float:
        """How far it has been read."""

    def read(self) -> object: ...


_Readable = TypeVar("_Readable", bound=Readable)
_SECONDS = attrgetter("seconds")


def read_in_turn(inputs: Iterable[Readable]) -> None:
    """Read a frame of the input that is behind. One process may be writing both pipes, and waits if either is full."""
    min([each for each in inputs if not each.ended], key=_SECONDS).read()


def read_until(goal_seconds: Mapping[_Readable, float]) -> None:
    """Read each input as far as its goal, or to its end."""
    while behind := [each for each, seconds in goal_seconds.items() if not each.ended and each.seconds < seconds]:
        read_in_turn(behind)


class Lookahead:
    """The frames of one input that were read early, by their numbers. Repeats, as in a black lead-in, are held once."""

    def __init__(self, source: Input, fps: float) -> None:
        self.source = source
        self.fps = fps
        self.frames_read = source.first_number  # with those that were passed over
        self.bytes_stored = 0  # in all, with frames that have since been taken
        self.ended = False
        self.failure: InputError | None = None  # why it ended, which matters only if later frames are needed
        self._frames = iter(source)
        # A plain pair is read no further than its preview, which need not go to disk. An interlaced one goes anyway.
        self._store = FrameStore[Frame](MEMORY_BYTES, least_frames=0 if source.format.interlaced else PREVIEW_FRAMES)
        self._waiting: dict[int, tuple[int, Frame]] = {}  # the key of its samples, and the frame without them
        self._latest: Frame | None = None  # of those that wait

    @property
    def seconds(self) -> float:
        return self.frames_read / self.fps

    @property
    def waiting(self) -> range:
        """The numbers of the frames that were read and not yet taken."""
        return range(self.frames_read - len(self._waiting), self.frames_read)

    @property
    def has_flagged_frames(self) -> bool:
        """Whether any that waits is marked as interlaced."""
        return any(frame.format.interlaced for _, frame in self._waiting.values())

    def read(self) -> Frame | None:
        """Add a frame to those that wait."""
        frame = self._next()
        if frame:
            self._keep(frame)
        return frame

    def frame(self, number: int) -> Frame:
        key, frame = self._waiting[number]
        return replace(frame, planes=self._store.get(key).planes)

    def take(self) -> Frame:
        """The first frame that waits."""
        number = self.waiting[0]
        frame = self.frame(number)
        key, _ = self._waiting.pop(number)
        self._store.discard(key)
        if not self._waiting:
            self._latest = None
        return frame

    def rest(self) -> Iterator[Frame]:
        """Every frame not yet taken. The input may still be read ahead meanwhile."""
        while frame := (self.take() if self._waiting else self._next()):
            yield frame

    def rewound(self) -> Input:
        """The input from its first frame not yet taken, with an empty preview."""

        def frames() -> Iterator[Frame]:
            yield from self.rest()
            if self.failure:
                raise self.failure

        return self.source.with_frames(frames())

    def _next(self) -> Frame | None:
        if self.ended:
            return None
        try:
            frame = next(self._frames, None)
        except InputError as failure:
            self.failure = failure
            frame = None
        if frame:
            self.frames_read += 1
        else:
            self.ended = True
        return frame

    def _keep(self, frame: Frame) -> None:
        number = self.frames_read - 1
        if self._latest and _are_equal(self._latest, frame):
            key, _ = self._waiting[number - 1]
        else:
            key = number
            self._latest = frame
            self.bytes_stored += frame.nbytes
        try:
            self._store.put(key, frame)
        except InputError as failure:  # the frame is lost, so the input must not go on without it
            self.frames_read = number
            self.ended = True
            self.failure = failure
            raise
        self._waiting[number] = key, replace(frame, planes=())


def _are_equal(one: Frame, other: Frame) -> bool:
    def rows_match(step: int) -> bool:
        planes = zip(one.planes, other.planes, strict=True)
        return all((a.samples[::step, : a.width] == b.samples[::step, : b.width]).all() for a, b in planes)

    return one.format == other.format and rows_match(_GLANCE_STEP_ROWS) and rows_match(1)


class _Pipe:
    def __init__(self, decoded: Prefetched) -> None:
        self.decoded = decoded
        self.allowed_lead = 0
        self._store: FrameStore[Frame] = FrameStore(MEMORY_BYTES, least_frames=0)
        self._taken = self._given = 0

    @property
    def lead(self) -> int:
        return self._taken - self._given

    def take_early(self) -> None:
        if self.decoded.queue and self.lead < self.allowed_lead:
            self._store.put(self._taken, next(self.decoded))
            self._taken += 1

    def give_back(self) -> Frame:
        frame = self._store.get(self._given)
        self._store.discard(self._given)
        self._given += 1
        return frame


def side_by_side(one: Prefetched, other: Prefetched) -> list[Iterator[Frame]]:
    """Two inputs that one process may be writing. It waits while either pipe is full, so neither may be left unread."""
    pipes = _Pipe(one), _Pipe(other)
    return [_frames(*pipes), _frames(*pipes[::-1])]


def _frames(own: _Pipe, other: _Pipe) -> Iterator[Frame]:
    while True:
        if own.lead:
            yield own.give_back()
            continue
        since = time.monotonic()
        while not own.decoded.has_arrived(_POLL_SECONDS):
            if time.monotonic() - since > _PATIENCE_SECONDS and other.decoded.queue:
                other.allowed_lead = min(other.lead + _LEAD_FRAMES, _MOST_LEAD_FRAMES)
                since = time.monotonic()
            other.take_early()
        frame = next(own.decoded, None)
        if frame is None:
            return
        yield frame
