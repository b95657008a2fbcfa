"""Holding frames that were read early: in memory up to a budget, then in a temporary file."""

import os
import tempfile
import weakref
from collections import Counter, defaultdict
from dataclasses import replace
from typing import IO, Generic, NamedTuple, TypeVar

import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import Frame
from deepvque.video.picture import Picture, Plane

Stored = TypeVar("Stored", Frame, Picture)

# Twelve frames of 10-bit 4:2:0 take 36. As many of a wider format would break the limit on memory.
_MOST_BYTES_A_PIXEL = 44


class _OnDisk(NamedTuple):
    position: int
    nbytes: int
    shapes: list[tuple[int, ...]]


class FrameStore(Generic[Stored]):
    """A frame is kept once under its key, until it has been discarded as often as it was put.

    `least_frames` stay in memory even beyond `memory_bytes`, so that a large but aligned pair does not touch the disk.
    """

    def __init__(self, memory_bytes: int, least_frames: int) -> None:
        self.bytes_on_disk = 0
        self._memory_bytes = memory_bytes
        self._least_frames = least_frames
        self._users: Counter[int] = Counter()
        self._frames: dict[int, Stored] = {}  # without their samples, if those are on disk
        self._on_disk: dict[int, _OnDisk] = {}
        self._last_read: dict[int, Stored] = {}  # a frozen picture is asked for again and again
        self._free_positions: defaultdict[int, list[int]] = defaultdict(list)  # by size
        self._file: IO[bytes] | None = None

    def put(self, key: int, frame: Stored) -> None:
        self._users[key] += 1
        if self._users[key] > 1:
            return
        if self._has_memory_for(frame):
            self._frames[key] = frame
            return
        self._on_disk[key] = self._write(frame)
        self.bytes_on_disk += frame.nbytes
        emptied = [replace(plane, samples=np.empty(0, plane.samples.dtype)) for plane in frame.planes]
        self._frames[key] = _with_planes(frame, emptied)

    def get(self, key: int) -> Stored:
        if key not in self._on_disk:
            return self._frames[key]
        if key not in self._last_read:
            self._last_read = {key: self._read(key)}
        return self._last_read[key]

    def discard(self, key: int) -> None:
        self._users[key] -= 1
        if self._users[key]:
            return
        del self._users[key]
        self._frames.pop(key, None)
        self._last_read.pop(key, None)
        if place := self._on_disk.pop(key, None):
            self._free_positions[place.nbytes].append(place.position)
            self.bytes_on_disk -= place.nbytes

    def close(self) -> None:
        self._frames.clear()
        self._last_read.clear()
        if self._file:
            self._file.close()

    def _has_memory_for(self, frame: Stored) -> bool:
        in_memory = len(self._frames) - len(self._on_disk)
        pixels = frame.planes[0].width * frame.planes[0].height
        least_frames = min(self._least_frames, _MOST_BYTES_A_PIXEL * pixels // frame.nbytes)
        return in_memory < least_frames or in_memory * frame.nbytes < self._memory_bytes

    def _write(self, frame: Stored) -> _OnDisk:
        free = self._free_positions[frame.nbytes]
        try:
            if not self._file:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            position = self._file.seek(free.pop()) if free else self._file.seek(0, os.SEEK_END)
            self._file.writelines(np.ascontiguousarray(plane.samples).data for plane in frame.planes)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"aligning the videos needs room in {tempfile.gettempdir()} ({error.strerror or error}); "
                "free some, or set TMPDIR"
            ) from error
        return _OnDisk(position, frame.nbytes, [plane.samples.shape for plane in frame.planes])

    def _read(self, key: int) -> Stored:
        assert self._file
        self._file.seek(self._on_disk[key].position)
        planes = []
        for plane, shape in zip(self._frames[key].planes, self._on_disk[key].shapes, strict=True):
            samples = np.empty(shape, plane.samples.dtype)
            self._file.readinto(samples.data)  # type: ignore[attr-defined]
            planes.append(replace(plane, samples=samples))
        return _with_planes(self._frames[key], planes)


def _with_planes(frame: Stored, planes: list[Plane]) -> Stored:
    return frame.with_planes(planes) if isinstance(frame, Picture) else replace(frame, planes=tuple(planes))
