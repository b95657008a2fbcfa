"""Two inputs that one process may be writing. It waits while either pipe is full, so neither may be left unread."""

from collections import deque
from collections.abc import Iterator

from deepvque.video.align.spool import Held, Spool
from deepvque.video.frame import Frame
from deepvque.video.read.inputs import Prefetched

_PATIENCE_SECONDS = 2.0  # without a frame; a writer that is merely slow seldom takes as long
_POLL_SECONDS = 0.002
_LEAD_FRAMES = 64  # that the other input may gain each time that patience runs out
_MOST_LEAD_FRAMES = 18_000  # the longest stall, at 60 fps


class _Pipe:
    def __init__(self, decoded: Prefetched[Frame]) -> None:
        self.decoded = decoded
        self.spool = Spool()
        self.taken_early: deque[Held] = deque()
        self.allowed_lead = 0

    def take_early(self) -> None:
        if self.decoded.queue and len(self.taken_early) < self.allowed_lead:
            self.taken_early.append(self.spool.hold(next(self.decoded)))


def side_by_side(one: Prefetched[Frame], other: Prefetched[Frame]) -> list[Iterator[Frame]]:
    pipes = _Pipe(one), _Pipe(other)
    return [_frames(*pipes), _frames(*pipes[::-1])]


def _frames(own: _Pipe, other: _Pipe) -> Iterator[Frame]:
    while True:
        if own.taken_early:
            yield own.spool.frame(own.taken_early.popleft())
            continue
        waited = 0.0
        while not own.decoded.has_arrived(_POLL_SECONDS):
            waited += _POLL_SECONDS
            if waited > _PATIENCE_SECONDS and other.decoded.queue:
                other.allowed_lead = min(len(other.taken_early) + _LEAD_FRAMES, _MOST_LEAD_FRAMES)
                waited = 0.0
            other.take_early()
        frame = next(own.decoded, None)
        if frame is None:
            return
        yield frame
