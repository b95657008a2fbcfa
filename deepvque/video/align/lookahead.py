"""Reading far into an input before pairing starts, and then playing it from its first frame."""

from collections.abc import Iterator

from deepvque.video.align.backlog import Backlog
from deepvque.video.frame import Frame
from deepvque.video.read.inputs import DEFAULT_FPS, Input


class Lookahead:
    def __init__(self, source: Input, partner: Input) -> None:
        self.source = source
        self.seconds: list[float] = []  # of each frame read, since the first
        self._backlog = Backlog(source, source.fps or partner.fps or DEFAULT_FPS)
        self._backlog.is_watched = False

    @property
    def bytes_held(self) -> int:
        return self._backlog.spool.bytes_held

    def read(self) -> Frame | None:
        self._backlog.read()
        if self._backlog.ended:
            return None
        self.seconds.append(self.seconds[-1] + self._last_step_seconds() if self.seconds else 0.0)
        return self.frame(-1)

    def frame(self, index: int) -> Frame:
        return self._backlog.spool.frame(self._backlog.waiting[index].held)

    def rewound(self) -> Input:
        """The input as it was, but with an empty preview."""
        return self.source.with_frames(_replayed(self._backlog))

    def _last_step_seconds(self) -> float:
        earlier, later = (self._backlog.waiting[at].held.hollow.timestamp for at in (-2, -1))
        step = later - earlier if self.source.has_timestamps and earlier is not None and later is not None else 0
        return step if 0 < step < self.source.header.longest_gap else 1 / self._backlog.fps


def _replayed(backlog: Backlog) -> Iterator[Frame]:
    yield from backlog.rest()
    if backlog.failure:
        raise backlog.failure
