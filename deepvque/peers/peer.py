"""What every peer is told, and what it must do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from deepvque.video import Picture


@dataclass(frozen=True)
class Footage:
    """What a peer knows of a pair of videos before it sees a frame. Sizes are (width, height) of the scored area."""

    size: tuple[int, int]
    fps: float
    encoded_size: tuple[int, int]  # in the distorted video's own pixels, before it was scaled to `size`
    encoded_bits: int


class Peer(ABC):
    """One metric on one pair of videos. Any step may raise `InputError`, if it cannot run on these pictures."""

    @abstractmethod
    def add(self, reference: Picture, distorted: Picture) -> None:
        """Take the next pair."""

    @abstractmethod
    def finish(self) -> np.ndarray:
        """A value for each pair that is sampled: the first, and from there one in `Peers.every`."""

    def close(self) -> None:  # noqa: B027
        """Free what it holds, whether or not it has finished."""
