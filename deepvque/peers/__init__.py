"""The peers: other people's metrics, on the frames that our reader paired. None is ever an input of a model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import Self

import numpy as np

from deepvque.errors import InputError
from deepvque.video import Picture

PEER_NAMES = ("psnr_y", "ssim", "ssim_y", "ms_ssim", "vmaf", "vmaf_v1", "cvvdp")
# Of a frame, so that an untouched one does not decide the mean. It is libvmaf's cap for 8 bits, and less error than
# rounding to 8 bits leaves (58.9 dB).
MAX_PSNR_DB = 60.0
_PEAK_LEVEL = 255  # of 8 bits, whatever the depth


@dataclass(frozen=True)
class Peers:
    """Which peers to measure, and how."""

    names: tuple[str, ...] = ()
    cvvdp_display: str = "standard_4k"
    every: int = 1  # one pair in this many gets values, and the others NaN

    @classmethod
    def named(cls, names: str | Iterable[str]) -> Self:
        """As users spell them."""
        given = [names] if isinstance(names, str) else names or ()
        spelt = (str(name).lower().replace("-", "_") for name in given)
        peers = cls(tuple(dict.fromkeys("psnr_y" if name == "psnr" else name for name in spelt)))
        peers.check()
        return peers

    def check(self) -> None:
        """Refuse, before the long work, what could run on no video."""
        for name in self.names:
            if name not in PEER_NAMES:
                raise InputError(f"cannot compute {name}; choose from {', '.join(PEER_NAMES)}")
        if "cvvdp" not in self.names:
            return
        try:
            import_module("pycvvdp")
            from deepvque.peers.cvvdp import metric_for
        except (ImportError, RuntimeError) as error:  # the second from a torchvision that does not suit its torch
            problem = f"the package (pip install cvvdp) cannot be imported: {error}"
            raise InputError(f"cannot compute cvvdp: {problem}") from error
        metric_for(self.cvvdp_display)

    def key(self, name: str) -> str:
        """Everything, but for the videos and their options, that decides this peer's values."""
        display = self.cvvdp_display if name == "cvvdp" else ""
        return f"{name} {self.every} {display}".rstrip()


NO_PEERS = Peers()


@dataclass(frozen=True)
class Footage:
    """What a peer knows of a pair of videos before it sees a frame. Sizes are (width, height) of the scored area."""

    size: tuple[int, int]
    fps: float
    encoded_size: tuple[int, int]  # in the distorted video's own pixels, before it was scaled to `size`
    encoded_bits: int
    scored_share: float = 1.0  # of the picture; the rest is ignored, and equal in both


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


def decibels(squared_error: float) -> float:
    """The PSNR of a mean squared error in 8-bit levels. Infinite if there is none."""
    return 10 * math.log10(_PEAK_LEVEL**2 / squared_error) if squared_error else math.inf
