"""Holding pictures while the alignment search looks ahead: in memory up to a budget, then in a temporary file."""

import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import IO

import numpy as np

from deepvque.errors import InputError
from deepvque.video.picture import Picture

MEMORY_BYTES = 72 << 20  # for each input
MIN_IN_MEMORY = 12  # pictures of any size, so that an aligned pair does not touch the disk
MAX_BYTES_A_PIXEL = 44  # unless it is as wide as 16-bit 4:4:4: all of those would not fit the memory limits


@dataclass(frozen=True)
class _OnDisk:
    position: int
    nbytes: int
    hollow: Picture  # without its samples
    shapes: list[tuple[int, ...]]


class PictureStore:
    """A picture is kept once under its key, until it has been discarded as often as it was put."""

    def __init__(self) -> None:
        self.bytes_on_disk = 0
        self._users: Counter[int] = Counter()
        self._in_memory: dict[int, Picture] = {}
        self._on_disk: dict[int, _OnDisk] = {}
        self._last_read: dict[int, Picture] = {}  # a held picture is asked for again and again
        self._free_positions: defaultdict[int, list[int]] = defaultdict(list)  # by size
        self._file: IO[bytes] | None = None

    def put(self, key: int, picture: Picture) -> None:
        self._users[key] += 1
        if self._users[key] > 1:
            return
        at_least = min(MIN_IN_MEMORY, MAX_BYTES_A_PIXEL * picture.width * picture.height // picture.nbytes)
        if len(self._in_memory) < max(at_least, MEMORY_BYTES // picture.nbytes):
            self._in_memory[key] = picture
        else:
            self._on_disk[key] = self._write(picture)
            self.bytes_on_disk += picture.nbytes

    def get(self, key: int) -> Picture:
        if key in self._in_memory:
            return self._in_memory[key]
        if key not in self._last_read:
            self._last_read = {key: self._read(self._on_disk[key])}
        return self._last_read[key]

    def discard(self, key: int) -> None:
        self._users[key] -= 1
        if self._users[key]:
            return
        del self._users[key]
        self._in_memory.pop(key, None)
        self._last_read.pop(key, None)
        if stored := self._on_disk.pop(key, None):
            self._free_positions[stored.nbytes].append(stored.position)
            self.bytes_on_disk -= stored.nbytes

    def close(self) -> None:
        self._in_memory.clear()
        self._last_read.clear()
        if self._file:
            self._file.close()

    def _write(self, picture: Picture) -> _OnDisk:
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            free = self._free_positions[picture.nbytes]
            position = self._file.seek(free.pop()) if free else self._file.seek(0, 2)
            self._file.writelines(plane.samples.data for plane in picture.planes)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"aligning the videos needs room in {tempfile.gettempdir()} ({error.strerror}); "
                "free some, or set TMPDIR"
            ) from error
        emptied = (replace(plane, samples=np.empty(0, plane.samples.dtype)) for plane in picture.planes)
        shapes = [plane.samples.shape for plane in picture.planes]
        return _OnDisk(position, picture.nbytes, picture.with_planes(emptied), shapes)

    def _read(self, stored: _OnDisk) -> Picture:
        assert self._file
        self._file.seek(stored.position)
        planes = []
        for plane, shape in zip(stored.hollow.planes, stored.shapes, strict=True):
            planes.append(replace(plane, samples=np.empty(shape, plane.samples.dtype)))
            self._file.readinto(planes[-1].samples.data)  # type: ignore[attr-defined]
        return stored.hollow.with_planes(planes)
