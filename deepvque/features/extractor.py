"""The one interface of the extractors, which measure volumes: a few pairs of frames that follow each other."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from deepvque.features.architecture import Size
from deepvque.video.picture import FramePair

Volume = Sequence[FramePair]


@dataclass(frozen=True)
class Measurement:
    ms_ssim: np.ndarray  # one for each frame
    distances: np.ndarray  # one for each tap; they add up to the volume's feature distance
    errors: list[np.ndarray]  # for each tap, (frames, rows, columns) of cells
    viewing_size: Size

    @property
    def inputs(self) -> np.ndarray:
        """The regressor's, with a row for each frame."""
        return np.column_stack([1 - self.ms_ssim, np.tile(self.distances, (len(self.ms_ssim), 1))])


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
