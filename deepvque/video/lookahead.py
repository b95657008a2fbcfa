"""Reading far into an input before pairing starts, and then playing it from its first frame."""

import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, NamedTuple

import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import Frame
from deepvque.video.inputs import DEFAULT_FPS, Input
from deepvque.video.picture import Plane

MEMORY_BYTES = 24 << 20  # for each input; further frames wait in a temporary file


class _Held(NamedTuple):
    frame: Frame
    position: int | None  # in the file, if the frame's own planes are empty


class Lookahead(Input):
    """Stands in for an inspected input. Frames that repeat, as in a black lead-in, are held once."""

    def __init__(self, source: Input, partner: Input) -> None:
        vars(self).update(vars(source))
        self.seconds: list[float] = []  # of each frame read, since the first
        self.is_exhausted = False
        self.bytes_held = 0
        self._interval = 1 / (source.fps or partner.fps or DEFAULT_FPS)
        self._unread = iter(source)
        self._held: list[_Held] = []
        self._last: Frame | None = None
        self._error: InputError | None = None
        self._file: IO[bytes] | None = None

    def read(self) -> Frame | None:
        """The next frame. A failure waits for its turn, as it may lie beyond the frames wanted."""
        try:
            frame = next(self._unread)
        except (StopIteration, InputError) as end:
            self.is_exhausted = True
            self._error = end if isinstance(end, InputError) else None
            return None
        last, self._last = self._last, frame
        self.seconds.append(self.seconds[-1] + self._step(last, frame) if last else 0.0)
        if last and _are_equal(last, frame):
            earlier = self._held[-1]
            self._held.append(_Held(replace(frame, planes=earlier.frame.planes), earlier.position))
        else:
            self.bytes_held += frame.nbytes
            self._held.append(_Held(frame, None) if self.bytes_held <= MEMORY_BYTES else self._written(frame))
        return frame

    def frame(self, index: int) -> Frame:
        return self._restored(self._held[index])

    def __iter__(self) -> Iterator[Frame]:
        self._last = None
        self._held.reverse()
        while self._held:
            yield self._restored(self._held.pop())
        if self._file:
            self._file.close()
        if self._error:
            raise self._error
        yield from self._unread

    def _step(self, last: Frame, frame: Frame) -> float:
        if not self.has_timestamps or last.timestamp is None or frame.timestamp is None:
            return self._interval
        step = frame.timestamp - last.timestamp
        return step if 0 < step < self.header.longest_gap else self._interval

    def _written(self, frame: Frame) -> _Held:
        try:
            if not self._file:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            position = self._file.seek(0, 2)
            for plane in frame.planes:
                np.save(self._file, plane.samples)
        except OSError as error:
            raise InputError(
                f"aligning the pictures needs room in {tempfile.gettempdir()} ({error.strerror or error}); "
                "free some, or set TMPDIR"
            ) from error
        hollow = tuple(replace(plane, samples=np.empty(0)) for plane in frame.planes)
        return _Held(replace(frame, planes=hollow), position)

    def _restored(self, held: _Held) -> Frame:
        if held.position is None:
            return held.frame
        assert self._file
        self._file.seek(held.position)
        planes = tuple(replace(plane, samples=np.load(self._file)) for plane in held.frame.planes)
        return replace(held.frame, planes=planes)


def _are_equal(one: Frame, other: Frame) -> bool:
    def visible(plane: Plane) -> np.ndarray:
        return plane.samples[:, : plane.width]

    planes = zip(one.planes, other.planes, strict=True)
    return one.format == other.format and all(np.array_equal(visible(a), visible(b)) for a, b in planes)
