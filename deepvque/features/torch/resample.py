"""The twin in torch of `cpu/resample.py`."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deepvque.features.architecture import Size
from deepvque.features.cpu.resample import bicubic_taps
from deepvque.features.torch.arithmetic import constant, product


class Signal(NamedTuple):
    """One plane of many frames, as runs of (frames, rows, columns): a stream may change its chroma's size midway."""

    runs: list[Tensor]

    def resampled(self, size: Size) -> Tensor:
        return joined([_resampled(run, size) for run in self.runs])

    def rows(self, chosen: np.ndarray, size: Size) -> Tensor:
        """Only the `chosen` rows, resized bicubically."""
        return joined([_bicubic(run, run.shape[1], run.shape[2], size, tuple(chosen.tolist())) for run in self.runs])

    def beside(self, other: "Signal") -> list[Tensor]:
        """Runs of (2, frames, rows, columns): its own, with the other's frames at their size."""
        sizes = [(run.shape[1], run.shape[2]) for run in self.runs]
        whole = {size: other.resampled(size).split([len(run) for run in self.runs]) for size in set(sizes)}
        return [torch.stack([run, whole[sizes[number]][number]]) for number, run in enumerate(self.runs)]


def joined(runs: list[Tensor]) -> Tensor:
    return runs[0] if len(runs) == 1 else torch.cat(runs)


def _resampled(signal: Tensor, size: Size) -> Tensor:
    extent_y, extent_x = map(float, signal.shape[1:])
    while extent_y >= 2 * size[0] and extent_x >= 2 * size[1]:
        extent_y, extent_x = extent_y / 2, extent_x / 2
        signal = functional.avg_pool2d(signal, 2, ceil_mode=True)
    return signal if (extent_y, extent_x) == size else _bicubic(signal, extent_y, extent_x, size, None)


def _bicubic(signal: Tensor, extent_y: float, extent_x: float, size: Size, rows: tuple[int, ...] | None) -> Tensor:
    signal = product(constant(_matrix, signal.shape[1], extent_y, size[0], rows, like=signal), signal)
    if extent_x == size[1]:
        return signal
    return product(signal, constant(_matrix, signal.shape[2], extent_x, size[1], None, like=signal).T)


def _matrix(size: int, extent: float, new_size: int, chosen: tuple[int, ...] | None) -> np.ndarray:
    """Dense, because a GPU multiplies faster than it gathers."""
    positions, weights = bicubic_taps(size, extent, new_size)
    matrix = np.zeros((new_size, size), np.float32)
    np.add.at(matrix, (np.arange(new_size)[:, None], positions), weights)
    return matrix[list(chosen)] if chosen else matrix
