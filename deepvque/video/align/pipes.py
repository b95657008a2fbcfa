"""Two inputs that one process may be writing. It waits while either pipe is full, so neither may be left unread."""

import time
from collections.abc import Iterator

from deepvque.video.align.store import FrameStore
from deepvque.video.frame import Frame
from deepvque.video.read.inputs import Prefetched

_PATIENCE_SECONDS = 2.0  # without a frame; a writer that is merely slow seldom takes as long
_POLL_SECONDS = 0.002
_LEAD_FRAMES = 64  # that the other input may gain each time that patience runs out
_MOST_LEAD_FRAMES = 18_000  # the longest stall, at 60 fps
_MEMORY_BYTES = 24 << 20


class _Pipe:
    def __init__(self, decoded: Prefetched[Frame]) -> None:
        self.decoded = decoded
        self.allowed_lead = 0
        self._store: FrameStore[Frame] = FrameStore(_MEMORY_BYTES, least_frames=0)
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


def side_by_side(one: Prefetched[Frame], other: Prefetched[Frame]) -> list[Iterator[Frame]]:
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
