"""Planar y4m and raw files, read with one copy of each byte, outside the GIL, into memory that is used again."""

import math
import re
import weakref
from collections.abc import Iterator
from itertools import count

import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import Frame
from deepvque.video.picture import Plane
from deepvque.video.read.bytestream import HEAD_BYTES, ByteStream
from deepvque.video.read.demuxing import Y4M_FRAME_MARKER, truncated
from deepvque.video.read.unpacking import is_planar

_Y4M_FRAME_LINE = re.compile(rb"FRAME.*\n")
_LONGEST_LINE_BYTES = 80  # as in FFmpeg
_PADDING_BYTES = 64  # a scaler may read so far past a plane; it also aligns each buffer
_BLOCK_BYTES, _MOST_IN_A_BLOCK = 16 << 20, 8  # NumPy asks for huge pages for a large block, which saves page faults


class _Buffers:
    def __init__(self, size: int) -> None:
        self._size = size
        self._free: list[np.ndarray] = []

    def lend(self) -> np.ndarray:
        """It comes back once nothing refers to it."""
        if not self._free:
            rows = min(math.ceil(_BLOCK_BYTES / self._size), _MOST_IN_A_BLOCK)
            self._free.extend(np.empty((rows, (self._size // _PADDING_BYTES + 2) * _PADDING_BYTES), np.uint8))
        buffer = self._free.pop()
        lent = np.frombuffer(buffer.data, np.uint8, self._size)  # its views refer to it, unlike those of a slice
        weakref.finalize(lent, self._free.append, buffer)
        return lent


def is_stored_as_read(frame: Frame) -> bool:
    """Whether the file holds its planes as they are, one after the other."""
    is_tight = all(plane.samples.shape[1] == plane.width for plane in frame.planes)
    return is_tight and is_planar(frame.format.pix_fmt) and frame.format.family != "rgb"


def frames_like(first: Frame, stream: ByteStream, name: str, start: int, *, is_y4m: bool) -> Iterator[Frame]:
    """The frames of a plain file, from number `start`. FFmpeg has read the first, which shows their layout."""
    size = first.nbytes
    buffers = _Buffers(size)
    position = stream.peek(0, HEAD_BYTES).find(b"\n") + 1 if is_y4m else 0
    position += start * (size + len(Y4M_FRAME_MARKER) if is_y4m else size)
    for number in count(start):
        left = (stream.size or 0) - position
        if left < (len(Y4M_FRAME_MARKER) if is_y4m else 1):
            return
        if left < size:
            raise truncated(name)
        if is_y4m:
            line = _Y4M_FRAME_LINE.match(stream.peek(position, _LONGEST_LINE_BYTES))
            if not line:
                raise InputError(
                    f"{name} fails to decode near frame {number} (it has no header); use an undamaged copy"
                )
            position += line.end()
        buffer = buffers.lend()
        if stream.read_into(position, buffer.data) < size:
            raise truncated(name)
        position += size
        timestamp = None if first.timestamp is None else number * first.duration
        yield Frame(_planes_in(buffer, first), first.format, timestamp, first.duration)


def _planes_in(buffer: np.ndarray, like: Frame) -> tuple[Plane, ...]:
    planes, start = [], 0
    for plane in like.planes:
        planes.append(Plane(np.ndarray(plane.samples.shape, plane.samples.dtype, buffer, start), plane.width))
        start += plane.samples.nbytes
    return tuple(planes)
