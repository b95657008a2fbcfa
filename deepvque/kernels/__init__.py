"""Python functions that run as machine code, without the GIL. Numba compiles each once, and is not imported again.

A kernel takes C-contiguous arrays, numbers and tuples of those. It allocates nothing and returns nothing.
"""

import ctypes
import struct
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from deepvque.kernels.store import address_of

# Numba's calling convention: a status, from places for the result and an exception, and then the arguments.
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_char_p)
_WORD_BYTES = 8
_REAL_NUMBER, _WHOLE_NUMBER = struct.Struct("d"), struct.Struct("q")


class Inlined(NamedTuple):
    """A part of a kernel."""

    function: Callable[..., Any]


class Intrinsic(NamedTuple):
    """Stands for the function of this name in `intrinsics.py`."""

    name: str


class Call(NamedTuple):
    address: int
    words: list[bytes]  # the arguments
    arrays: dict[int, np.ndarray]  # by the word that has their address


class _Thread(threading.local):
    recorded: list[Call] | None = None


_thread = _Thread()


class Kernel:
    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._addresses: dict[Hashable, int] = {}

    def __call__(self, *arguments: Any) -> None:
        words: list[bytes] = []
        arrays: dict[int, np.ndarray] = {}
        kind = _flatten(arguments, words, arrays)
        if kind not in self._addresses:
            self._addresses[kind] = address_of(self._function, kind)
        if _thread.recorded is not None:
            _thread.recorded.append(Call(self._addresses[kind], words, arrays))
            return
        unread = ctypes.create_string_buffer(_WORD_BYTES)
        if _ENTRY(self._addresses[kind])(unread, unread, b"".join(words)):
            raise RuntimeError(f"the kernel {self._function.__name__} failed")


def _flatten(value: Any, words: list[bytes], arrays: dict[int, np.ndarray]) -> Hashable:
    """Add a value's words. Returns its kind: a type of number, (dtype, dimensions), or (type of tuple, kinds)."""
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise ValueError("a kernel's arrays must be contiguous")
        # As Numba passes an array. The first two are for its memory's owner, which a kernel never asks for.
        words += map(_WHOLE_NUMBER.pack, (0, 0, value.size, value.itemsize))
        arrays[len(words)] = value
        words += map(_WHOLE_NUMBER.pack, (value.ctypes.data, *value.shape, *value.strides))
        return value.dtype, value.ndim
    if isinstance(value, tuple):
        return type(value), tuple([_flatten(item, words, arrays) for item in value])
    if isinstance(value, float | np.floating):
        words.append(_REAL_NUMBER.pack(value))
        return float
    words.append(_WHOLE_NUMBER.pack(value))
    return int


@contextmanager
def recording() -> Iterator[list[Call]]:
    """Within it, this thread's kernels are listed and not run."""
    _thread.recorded = []
    try:
        yield _thread.recorded
    finally:
        _thread.recorded = None


def kernel(function: Callable[..., None]) -> Kernel:
    return Kernel(function)


def inlined(function: Callable[..., Any]) -> Any:
    return Inlined(function)


def intrinsic(name: str) -> Any:
    return Intrinsic(name)
