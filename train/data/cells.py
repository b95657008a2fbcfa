"""A sample of each training pair's cells.

With the encoder fixed, a distance is a mean over cells, so a few hundred of them stand in for a whole clip and
training runs a hundred times faster. Cells with large errors are drawn more often, and weighted down to match.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deepvque.features.architecture import FINE_TAP
from deepvque.features.cpu.encoder import Encoder
from deepvque.features.cpu.ms_ssim import ms_ssim
from deepvque.features.cpu.workspace import Workspace
from deepvque.model import Model
from deepvque.video import Picture

# Taps whose errors vary most over a picture get the most cells.
_CELLS = {
    "luma.1": 320,
    "luma.3": 64,
    "chroma.0": 192,
    "chroma.1": 96,
    FINE_TAP: 256,
    "luma.0.texture": 160,
    "luma.1.texture": 96,
}
_USUAL_CELLS = 128
_FLAT_ACTIVITY = 0.01  # keeps a flat cell, where errors show most, from taking every draw


@dataclass(frozen=True)
class TapSample:
    reference: np.ndarray  # (cells, channels)
    error: np.ndarray  # distorted - reference, which float16 holds better than the distorted features
    share: np.ndarray  # (cells,), adding up to about 1
    activity: np.ndarray  # (channels,): the mean magnitude of the reference's features


@dataclass(frozen=True)
class Sample:
    ms_ssim_loss: float
    taps: list[TapSample]


class Sampler:
    """Of pairs that share a reference."""

    def __init__(self, encoder: Model, reference: Sequence[Picture]) -> None:
        architecture = encoder.description.architecture
        self._encode = Encoder(architecture, encoder.weights)
        self._workspace = Workspace()
        self._counts = [_CELLS.get(tap.name, _USUAL_CELLS) for tap in architecture.taps()]
        self._coarse = architecture.coarse_ms_ssim
        self._reference = self._encode(reference, self._workspace, "reference")
        self._cells = [tap.reshape(-1, tap.shape[-1]) for tap in self._reference.taps]
        self._activity = [np.abs(cells).mean(axis=0) for cells in self._cells]
        self._visibility = [1 / (np.abs(cells[:, 2:]).mean(axis=1) + _FLAT_ACTIVITY) ** 2 for cells in self._cells]

    def __call__(self, distorted: Sequence[Picture], random: np.random.Generator) -> Sample:
        encoded = self._encode(distorted, self._workspace, "distorted")
        planes = zip(self._reference.luma, encoded.luma, strict=True)
        similarity = np.mean([ms_ssim(a, b, self._workspace, coarse=self._coarse) for a, b in planes])
        taps = [self._sample(index, features, random) for index, features in enumerate(encoded.taps)]
        return Sample(float(1 - similarity), taps)

    def _sample(self, tap: int, features: np.ndarray, random: np.random.Generator) -> TapSample:
        cells, count = self._cells[tap], self._counts[tap]
        error = features.reshape(cells.shape) - cells
        energy = np.einsum("ij,ij->i", error, error).astype(np.float64) + 1e-20  # equal pictures have none
        # A third of the draws are even, a third follow the error, and a third the error where it is not masked.
        parts = np.ones(len(cells)), energy, energy * self._visibility[tap]
        chance = np.mean([part / part.sum() for part in parts], axis=0)
        # Even steps through the cells, sorted by chance, vary far less than independent draws.
        order = np.argsort(chance)
        steps = (np.arange(count) + random.random(count)) / count
        drawn = order[np.searchsorted(np.cumsum(chance[order])[:-1], steps)]
        share = (1 / (chance[drawn] * count * len(cells))).astype(np.float32)
        return TapSample(cells[drawn].astype(np.float16), error[drawn].astype(np.float16), share, self._activity[tap])
