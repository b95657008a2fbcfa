"""A sample of each training pair's cells.

With the encoder fixed, a distance is a mean over cells, so a few hundred of them stand in for a whole clip and
training runs a hundred times faster. Cells with large errors are drawn more often, and weighted down to match.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deepvque.features.architecture import AGAIN
from deepvque.features.cpu.extractor import CpuExtractor
from deepvque.model import Model
from deepvque.video import FramePair, Picture

# Taps whose errors vary most over a picture get the most cells.
_CELLS = {"luma.0": 320, "luma.1": 192, "detail.y": 192}
_USUAL_CELLS = 96
_FLAT_ACTIVITY = 0.01  # keeps a flat cell, where errors show most, from taking every draw


@dataclass(frozen=True)
class TapSample:
    reference: np.ndarray  # (cells, channels)
    error: np.ndarray  # distorted - reference, which float16 holds better than the distorted features
    share: np.ndarray  # (cells,), adding up to about 1
    activity: np.ndarray  # (channels,): the root mean square of the reference's features


@dataclass(frozen=True)
class Sample:
    ms_ssim_loss: float
    taps: dict[str, TapSample]  # one that is compared twice is here once


_Draw = tuple[np.ndarray, np.ndarray]  # the cells' numbers, and the share of the clip that each stands for


class Sampler:
    def __init__(self, encoder: Model) -> None:
        architecture = encoder.description.architecture
        self._extractor = CpuExtractor(architecture, encoder.weights)
        self._taps = [tap.name for tap in architecture.taps() if not tap.name.endswith(AGAIN)]
        self._draws: dict[str, _Draw] = {}

    def __call__(
        self, reference: Sequence[Picture], distorted: Sequence[Picture], random: np.random.Generator | None
    ) -> Sample:
        """Without `random` it takes the cells that it took last, so that a slight change is not lost in the draw."""
        pairs = zip(reference, distorted, strict=True)
        found = self._extractor.comparison([FramePair(*pair, index, 0.0, index) for index, pair in enumerate(pairs)])
        taps = {}
        for tap in self._taps:
            features = found.reference[tap]
            cells = features.reshape(-1, features.shape[-1])
            error = found.distorted[tap].reshape(cells.shape) - cells
            if random:
                self._draws[tap] = _draw(cells, error, _CELLS.get(tap, _USUAL_CELLS), random)
            drawn, share = self._draws[tap]
            activity = np.sqrt(np.square(features).mean(axis=(1, 2))).mean(axis=0)
            taps[tap] = TapSample(cells[drawn].astype(np.float16), error[drawn].astype(np.float16), share, activity)
        return Sample(float(1 - found.ms_ssim.mean()), taps)


def _draw(cells: np.ndarray, error: np.ndarray, count: int, random: np.random.Generator) -> _Draw:
    energy = np.einsum("ij,ij->i", error, error).astype(np.float64) + 1e-20  # equal pictures have none
    visibility = 1 / (np.abs(cells[:, 2:]).mean(axis=1) + _FLAT_ACTIVITY) ** 2  # the first features are mean levels
    # A third of the draws are even, a third follow the error, and a third the error where it is not masked.
    parts = np.ones(len(cells)), energy, energy * visibility
    chance = np.mean([part / part.sum() for part in parts], axis=0)
    # Even steps through the cells, sorted by chance, vary far less than independent draws.
    order = np.argsort(chance)
    steps = (np.arange(count) + random.random(count)) / count
    drawn = order[np.searchsorted(np.cumsum(chance[order])[:-1], steps)]
    return drawn, (1 / (chance[drawn] * count * len(cells))).astype(np.float32)
