"""Measuring one volume of frames on the CPU."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from deepvque.features.architecture import Architecture, Size
from deepvque.features.cpu.encoder import Encoded, Encoder
from deepvque.features.cpu.masked_distance import MaskedDistance
from deepvque.features.cpu.ms_ssim import ms_ssim
from deepvque.features.cpu.resample import resample
from deepvque.features.cpu.workspace import Workspace
from deepvque.features.distance import PlainDistance
from deepvque.video.picture import FramePair, Picture


@dataclass(frozen=True)
class Measurement:
    ms_ssim: np.ndarray  # one for each frame
    distances: np.ndarray  # one for each tap; they add up to the volume's feature distance
    errors: list[np.ndarray]  # for each tap, (frames, rows, columns) of cells
    viewing_size: Size


def distance_of(architecture: Architecture, weights: dict[str, np.ndarray]) -> MaskedDistance | PlainDistance:
    return MaskedDistance(architecture, weights) if architecture.distance == "masked" else PlainDistance(architecture)


class Extractor:
    """Safe to share between threads. A volume's measurement depends on that volume alone."""

    def __init__(self, architecture: Architecture, weights: dict[str, np.ndarray]) -> None:
        self.architecture = architecture
        self._encode = Encoder(architecture, weights)
        self._distance = distance_of(architecture, weights)
        self._workspace = Workspace()

    def measure(self, volume: Sequence[FramePair]) -> Measurement:
        return self.compare(self.encode_reference(volume, self._workspace), volume)

    def encode_reference(self, volume: Sequence[FramePair], workspace: Workspace) -> Encoded:
        return self._encode([pair.reference for pair in volume], workspace, "reference")

    def compare(self, reference: Encoded, volume: Sequence[FramePair]) -> Measurement:
        distorted = self._encode([pair.distorted for pair in volume], self._workspace, "distorted")
        size = reference.luma.shape[1], reference.luma.shape[2]
        taps = zip(reference.taps, distorted.taps, strict=True)
        errors = [self._distance.errors(tap, *features) for tap, features in enumerate(taps)]
        planes: Iterable[tuple[np.ndarray, np.ndarray]] = zip(reference.luma, distorted.luma, strict=True)
        if self.architecture.native_ms_ssim and size != (volume[0].reference.height, volume[0].reference.width):
            planes = ((self._native(p.reference, "reference"), self._native(p.distorted, "distorted")) for p in volume)
        coarse = self.architecture.coarse_ms_ssim
        similarities = np.array([ms_ssim(*pair, self._workspace, coarse=coarse) for pair in planes])
        return Measurement(similarities, self._distance.pooled(errors, size), errors, size)

    def _native(self, picture: Picture, role: str) -> np.ndarray:
        out = self._workspace.array(("native", role), picture.height, picture.width)
        return resample(picture.y, out, self._workspace)
