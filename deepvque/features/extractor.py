"""The one interface of the extractors, which measure volumes: a few pairs of frames that follow each other."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence, Sized
from dataclasses import dataclass

import numpy as np

from deepvque.features.architecture import Architecture, Size
from deepvque.video.picture import FramePair

Volume = Sequence[FramePair]


@dataclass(frozen=True)
class Measurement:
    ms_ssim: np.ndarray  # one for each frame
    distances: np.ndarray  # (frames, taps), or one row for all the frames; a row adds up to the feature distance
    errors: list[np.ndarray]  # for each tap, (frames, rows, columns) of cells
    viewing_size: Size

    @property
    def inputs(self) -> np.ndarray:
        """The regressor's, with a row for each frame."""
        distances = np.broadcast_to(self.distances, (len(self.ms_ssim), self.distances.shape[-1]))
        return np.column_stack([1 - self.ms_ssim, distances])


def first_judged(volume: Sized, architecture: Architecture) -> int:
    """For a sliding encoder a volume's first pair only shows what came before, unless it is the only one."""
    return int(architecture.sliding and len(volume) > 1)


def change_shares(volume: Volume) -> np.ndarray:
    """How much of the change since the pair before falls on one frame's time. A long-held picture is all but still."""
    return np.array([1 / max(pair.weight, 1) for pair in volume], np.float32)


class Extractor(ABC):
    """Safe to share between threads. A volume's measurement depends on that volume alone."""

    @abstractmethod
    def measure(self, volumes: Sequence[Volume], reference_form: Hashable = None) -> list[Measurement]:
        """Of volumes from one pair of videos, in order.

        For `sharing`, volumes of one `reference_form` and the same reference keys have the same reference pictures.
        """

    def sharing(self) -> "Extractor":
        """An extractor for several encodes of one reference. If it can, it works on the reference once for all."""
        return self
