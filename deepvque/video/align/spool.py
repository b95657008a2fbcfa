"""Holding frames that were read early: in memory up to a budget, then in a temporary file."""

import tempfile
import weakref
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import IO, NamedTuple

import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import Frame
from deepvque.video.picture import Plane

MEMORY_BYTES = 24 << 20  # for each input


@dataclass
class _Samples:
    """Their room is given back when the last frame that shows them is let go."""

    planes: tuple[Plane, ...]  # empty ones, if they are in the file
    position: int | None = None


class Held(NamedTuple):
    hollow: Frame  # without its planes
    samples: _Samples


class Spool:
    """Frames that repeat, as in a black lead-in, are held once."""

    def __init__(self) -> None:
        self.bytes_held = 0  # ever
        self._in_memory: weakref.WeakValueDictionary[int, _Samples] = weakref.WeakValueDictionary()
        self._free_positions: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)  # by the planes' sizes
        self._last: tuple[Frame, _Samples] | None = None
        self._file: IO[bytes] | None = None

    def hold(self, frame: Frame) -> Held:
        hollow = replace(frame, planes=())
        if self._last and _are_equal(self._last[0], frame):
            return Held(hollow, self._last[1])
        self.bytes_held += frame.nbytes
        if len(self._in_memory) * frame.nbytes < MEMORY_BYTES:
            samples = self._in_memory[self.bytes_held] = _Samples(frame.planes)
        else:
            samples = self._written(frame)
        self._last = frame, samples
        return Held(hollow, samples)

    def frame(self, held: Held) -> Frame:
        planes, position = held.samples.planes, held.samples.position
        if position is not None:
            assert self._file
            self._file.seek(position)
            planes = tuple(replace(plane, samples=np.load(self._file)) for plane in planes)
        return replace(held.hollow, planes=planes)

    def _written(self, frame: Frame) -> _Samples:
        free = self._free_positions[tuple(plane.samples.nbytes for plane in frame.planes)]
        try:
            if not self._file:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            position = self._file.seek(free.pop()) if free else self._file.seek(0, 2)
            for plane in frame.planes:
                np.save(self._file, plane.samples)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"reading ahead needs room in {tempfile.gettempdir()} ({error.strerror or error}); "
                "free some, or set TMPDIR"
            ) from error
        samples = _Samples(tuple(replace(plane, samples=np.empty(0)) for plane in frame.planes), position)
        weakref.finalize(samples, free.append, position)
        return samples


def _are_equal(one: Frame, other: Frame) -> bool:
    def match(rows: slice) -> bool:
        planes = zip(one.planes, other.planes, strict=True)
        return all(np.array_equal(a.samples[rows, : a.width], b.samples[rows, : b.width]) for a, b in planes)

    # A few rows tell most frames apart.
    return one.format == other.format and match(slice(None, None, 64)) and match(slice(None))
