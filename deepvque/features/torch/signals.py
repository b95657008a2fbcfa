"""Decoded planes as signals on a torch device. It is the twin of `resample.py` and `signals.py`."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deepvque.features.architecture import Size
from deepvque.features.cpu.resample import bicubic_taps, to_signal
from deepvque.video.picture import Plane


class Uploaded:
    """One plane of many frames. Samples go up as they were decoded, and become floats on the device."""

    def __init__(self, planes: Sequence[Plane], device: torch.device) -> None:
        # A stream may change its depth or its chroma's size midway.
        runs = groupby(planes, lambda plane: (plane.samples.shape, plane.samples.dtype, plane.width, to_signal(plane)))
        self._runs = [_signal(list(run), device) for _, run in runs]

    def resampled(self, size: Size) -> Tensor:
        """(frames, rows, columns)."""
        return _joined([_resampled(run, size) for run in self._runs])

    def rows(self, chosen: np.ndarray, size: Size) -> Tensor:
        """Only the `chosen` rows of the planes, resized bicubically."""
        return _joined([_bicubic(run, run.shape[1], run.shape[2], size, tuple(chosen.tolist())) for run in self._runs])


def _joined(runs: list[Tensor]) -> Tensor:
    return runs[0] if len(runs) == 1 else torch.cat(runs)


def _signal(planes: list[Plane], device: torch.device) -> Tensor:
    first = planes[0]
    dtype = getattr(torch, first.samples.dtype.name)
    # Torch recycles pinned blocks, and only once the copies that read them have finished.
    staged = torch.empty((len(planes), *first.samples.shape), dtype=dtype, pin_memory=device.type == "cuda")
    np.stack([plane.samples for plane in planes], out=staged.numpy())
    gain, offset = to_signal(first)
    return staged.to(device, non_blocking=True)[:, :, : first.width].float().mul_(gain).add_(offset)


def _resampled(signal: Tensor, size: Size) -> Tensor:
    extent_y, extent_x = map(float, signal.shape[1:])
    while extent_y >= 2 * size[0] and extent_x >= 2 * size[1]:
        extent_y, extent_x = extent_y / 2, extent_x / 2
        signal = functional.avg_pool2d(signal, 2, ceil_mode=True)
    return signal if (extent_y, extent_x) == size else _bicubic(signal, extent_y, extent_x, size, None)


def _bicubic(signal: Tensor, extent_y: float, extent_x: float, size: Size, rows: tuple[int, ...] | None) -> Tensor:
    signal = _matrix(signal.shape[1], extent_y, size[0], rows, signal.device) @ signal
    if extent_x == size[1]:
        return signal
    return signal @ _matrix(signal.shape[2], extent_x, size[1], None, signal.device).T


@lru_cache(maxsize=16)
def _matrix(size: int, extent: float, new_size: int, chosen: tuple[int, ...] | None, device: torch.device) -> Tensor:
    """Dense, because a GPU multiplies faster than it gathers."""
    positions, weights = bicubic_taps(size, extent, new_size)
    matrix = np.zeros((new_size, size), np.float32)
    np.add.at(matrix, (np.arange(new_size)[:, None], positions), weights)
    return torch.from_numpy(matrix[list(chosen)] if chosen else matrix).to(device)
