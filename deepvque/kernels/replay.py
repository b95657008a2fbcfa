"""Many kernel calls as one, for work that is the same for every frame. Python then has almost nothing to do."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np

from deepvque.kernels import intrinsic, kernel, recording

_Result = TypeVar("_Result")
_call = intrinsic("call")


class Replay(Generic[_Result]):
    """Records the kernels that `work` calls for arrays like `inputs`, to run them on any others of the same shapes.

    Only kernels are repeated. So `work` must leave to them all that depends on its inputs' values, and all clearing
    of arrays. What it returns is returned by every run, with its arrays filled anew.
    """

    def __init__(self, work: Callable[[list[np.ndarray]], _Result], inputs: Sequence[np.ndarray]) -> None:
        stand_ins = [np.empty(array.shape, array.dtype) for array in inputs]  # two of the inputs may be one array
        with recording() as calls:
            self._result = work(stand_ins)
        starts = np.cumsum([0, *(len(call.words) for call in calls)])
        self._calls = np.column_stack([np.array([call.address for call in calls], np.int64), starts[:-1]])
        self._words = np.frombuffer(bytearray().join(word for call in calls for word in call.words), np.int64)
        self._arrays = [call.arrays for call in calls]  # the words hold only their addresses

        places = np.array([starts[number] + word for number, call in enumerate(calls) for word in call.arrays], int)
        offsets = self._words[places, None] - _addresses(stand_ins)
        rows, self._inputs = np.nonzero((offsets >= 0) & (offsets < [array.nbytes for array in stand_ins]))
        self._places, self._offsets = places[rows], offsets[rows, self._inputs]

    def __call__(self, inputs: Sequence[np.ndarray]) -> _Result:
        """For one thread at a time."""
        self._words[self._places] = _addresses(inputs)[self._inputs] + self._offsets
        _run(self._calls, self._words)
        return self._result


def _addresses(arrays: Sequence[np.ndarray]) -> np.ndarray:
    if not all(array.flags.c_contiguous for array in arrays):
        raise ValueError("a kernel's arrays must be contiguous")
    return np.array([array.ctypes.data for array in arrays], np.int64)


@kernel
def _run(calls: np.ndarray, words: np.ndarray) -> None:
    for number in range(len(calls)):
        if _call(calls[number, 0], words, calls[number, 1]):
            raise RuntimeError
