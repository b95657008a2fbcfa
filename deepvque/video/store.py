"""Holding pictures while the alignment search looks ahead: in memory up to a budget, then in a temporary file."""

import tempfile
from collections import defaultdict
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
    def __init__(self) -> None:
        self._in_memory: dict[int, Picture] = {}
        self._on_disk: dict[int, _OnDisk] = {}
        self._free_positions: defaultdict[int, list[int]] = defaultdict(list)  # by size
        self._file: IO[bytes] | None = None

    def put(self, index: int, picture: Picture) -> None:
        planes = picture.y, picture.u, picture.v
        nbytes = picture.nbytes
        at_least = min(MIN_IN_MEMORY, MAX_BYTES_A_PIXEL * picture.width * picture.height // nbytes)
        if len(self._in_memory) < max(at_least, MEMORY_BYTES // nbytes):
            self._in_memory[index] = picture
            return
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            free = self._free_positions[nbytes]
            position = self._file.seek(free.pop()) if free else self._file.seek(0, 2)
            self._file.writelines(plane.samples.data for plane in planes)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"aligning the videos needs room in {tempfile.gettempdir()} ({error.strerror}); "
                "free some, or set TMPDIR"
            ) from error
        hollow = picture.with_planes(replace(plane, samples=np.empty(0, plane.samples.dtype)) for plane in planes)
        self._on_disk[index] = _OnDisk(position, nbytes, hollow, [plane.samples.shape for plane in planes])

    def get(self, index: int) -> Picture:
        if index not in self._in_memory:
            assert self._file
            stored = self._on_disk[index]
            self._file.seek(stored.position)
            planes = []
            for plane, shape in zip(stored.hollow.planes, stored.shapes, strict=True):
                planes.append(replace(plane, samples=np.empty(shape, plane.samples.dtype)))
                self._file.readinto(planes[-1].samples.data)  # type: ignore[attr-defined]
            self.discard(index)
            self._in_memory[index] = stored.hollow.with_planes(planes)
        return self._in_memory[index]

    def discard(self, index: int) -> None:
        self._in_memory.pop(index, None)
        if stored := self._on_disk.pop(index, None):
            self._free_positions[stored.nbytes].append(stored.position)

    def close(self) -> None:
        self._in_memory.clear()
        if self._file:
            self._file.close()
