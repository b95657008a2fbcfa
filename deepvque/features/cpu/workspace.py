"""Scratch arrays that one thread reuses, because fresh megabytes cost more in page faults than in arithmetic."""

import math
import threading
from collections.abc import Hashable

import numpy as np

_CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...]) -> np.ndarray:
    """Float32 zeros that start on a cache line, so that no vector load straddles two."""
    size = 4 * math.prod(shape)
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(np.float32).reshape(shape)


class Workspace(threading.local):
    def __init__(self, buffers: dict[Hashable, np.ndarray] | None = None) -> None:
        """Each thread has buffers of its own, unless `buffers` is given for threads that take turns."""
        self._buffers = {} if buffers is None else buffers

    def array(self, purpose: Hashable, *shape: int) -> np.ndarray:
        """A float32 array that holds leftovers, and is valid until this thread next asks for the same purpose."""
        size = math.prod(shape)
        buffer = self._buffers.get(purpose)
        if buffer is None or len(buffer) < size:
            buffer = self._buffers[purpose] = aligned_zeros((size,))
        return buffer[:size].reshape(shape)
