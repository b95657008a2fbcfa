"""Reading far into an input before pairing starts, and then playing it from its first frame."""

import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from deepvque.video.backlog import Backlog
from deepvque.video.frame import Frame
from deepvque.video.inputs import DEFAULT_FPS, Input


class Lookahead:
    def __init__(self, source: Input, partner: Input) -> None:
        self.source = source
        self.seconds: list[float] = []  # of each frame read, since the first
        self._is_rewound = threading.Event()
        copies = source.with_frames(_copied(source, until=self._is_rewound))
        self._backlog = Backlog(copies, source.fps or partner.fps or DEFAULT_FPS)
        self._latest: deque[Frame] = deque(maxlen=1)
        self._backlog.observe = self._latest.append

    @property
    def bytes_held(self) -> int:
        """Frames that repeat, as in a black lead-in, are held once."""
        return self._backlog.nbytes_read

    def read(self) -> Frame | None:
        self._backlog.read()
        if self._backlog.ended:
            return None
        self.seconds.append(self.seconds[-1] + self._last_step_seconds() if self.seconds else 0.0)
        return self._latest.pop()

    def frame(self, index: int) -> Frame:
        return self._backlog.frame(self._backlog.waiting[index])

    def rewound(self) -> Input:
        """The input as it was, but with an empty preview."""
        self._is_rewound.set()
        self._backlog.observe = None
        self._backlog.is_watched = False
        return self.source.with_frames(_replayed(self._backlog))

    def _last_step_seconds(self) -> float:
        earlier, later = (self._backlog.waiting[at].hollow.timestamp for at in (-2, -1))
        step = later - earlier if self.source.has_timestamps and earlier is not None and later is not None else 0
        return step if 0 < step < self.source.header.longest_gap else 1 / self._backlog.fps


def _copied(source: Input, until: threading.Event) -> Iterator[Frame]:
    """A decoder keeps the memory of as many frames as were ever held at once, whereas copies give theirs back."""
    for frame in source:
        if until.is_set():
            yield frame
        else:
            yield replace(frame, planes=tuple(replace(plane, samples=plane.samples.copy()) for plane in frame.planes))


def _replayed(backlog: Backlog) -> Iterator[Frame]:
    yield from backlog.rest()
    if backlog.failure:
        raise backlog.failure
