"""PSNR, SSIM and the standard MS-SSIM: each of one frame's luma, at its own size."""

import math
from collections.abc import Callable

import numpy as np

from deepvque.features.cpu.ms_ssim import ms_ssim, ssim
from deepvque.features.cpu.resample import native_lumas
from deepvque.features.cpu.workspace import Workspace
from deepvque.peers import MAX_PSNR_DB
from deepvque.peers.peer import Peer
from deepvque.video import Picture

_PEAK_LEVEL = 255  # of 8 bits, whatever the depth
_SIMILARITIES: dict[str, Callable[..., float]] = {"ssim": ssim, "ms_ssim": ms_ssim}


class LumaPeer(Peer):
    def __init__(self, name: str, every: int, workspace: Workspace) -> None:
        self._name = name
        self._every = every
        self._workspace = workspace
        self._count = 0
        self._values: list[float] = []

    def add(self, reference: Picture, distorted: Picture) -> None:
        if self._count % self._every == 0:
            self._values.append(self._measure(reference, distorted))
        self._count += 1

    def finish(self) -> np.ndarray:
        return np.array(self._values)

    def _measure(self, reference: Picture, distorted: Picture) -> float:
        if self._name == "psnr_y":
            squared_error = np.square(reference.y.levels() - distorted.y.levels()).mean(dtype=float)
            return min(decibels(float(squared_error)), MAX_PSNR_DB)
        return _SIMILARITIES[self._name](*native_lumas(reference, distorted, self._workspace), self._workspace)


def decibels(squared_error: float) -> float:
    """The PSNR of a mean squared error in 8-bit levels. Infinite if there is none."""
    return 10 * math.log10(_PEAK_LEVEL**2 / squared_error) if squared_error else math.inf
