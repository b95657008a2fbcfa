"""What measuring a pair of videos gives. It can be kept, and scored later under any regressor or pooling rule."""

import json
import zlib
from array import array
from dataclasses import dataclass, field
from typing import Any, Self

import msgspec
import numpy as np

from deepvque.scoring.pooling import frame_rate
from deepvque.video import PairReport
from deepvque.video.weights import by_frame, first_pairs, weighted_mean


@dataclass(frozen=True, eq=False)
class Features:
    """Each array has a row for each `FramePair`."""

    inputs: np.ndarray  # the regressor's; it has no rows if no model ran
    frame: np.ndarray
    time: np.ndarray  # in seconds
    distorted_frame: np.ndarray
    weight: np.ndarray  # its time on screen, in frames of the reference
    report: PairReport
    device: str
    peers: dict[str, np.ndarray] = field(default_factory=dict)  # NaN where `Peers.every` skipped a pair
    unavailable: dict[str, str] = field(default_factory=dict)  # peers that cannot run on these pictures, and why

    @property
    def fps(self) -> float:
        """The mean rate of the reference's frames."""
        return frame_rate(self.time[first_pairs(self.frame)], self.report.reference.fps)

    def peer_mean(self, name: str) -> float | None:
        """Over the time on screen. None if that peer is unavailable."""
        if name in self.unavailable:
            return None
        is_sampled = ~np.isnan(self.peers[name])
        return float(weighted_mean(self.peers[name][is_sampled], self.weight[is_sampled]))

    def peer_by_frame(self, name: str) -> np.ndarray:
        """A value for each reference frame."""
        return by_frame(self.peers[name], self.frame, self.weight)

    def to_bytes(self) -> bytes:
        # The standard library's JSON, because it keeps NaN, and names of files that are not UTF-8.
        text = json.dumps(msgspec.to_builtins(self, enc_hook=_to_plain))
        return zlib.compress(text.encode(), level=1)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises `ValueError` for bytes that `to_bytes` did not write."""
        try:
            return msgspec.convert(json.loads(zlib.decompress(data)), cls, dec_hook=_from_plain)
        except (zlib.error, msgspec.ValidationError) as error:
            raise ValueError(f"these are not stored features: {error}") from error


def _to_plain(values: np.ndarray | array) -> tuple[str, tuple[int, ...], bytes]:
    numbers = np.asarray(values)
    return numbers.dtype.str, numbers.shape, numbers.tobytes()


def _from_plain(kind: type, plain: Any) -> np.ndarray | array:
    dtype, shape, data = msgspec.convert(plain, tuple[str, tuple[int, ...], bytes])
    numbers = np.frombuffer(data, dtype).reshape(shape).copy()
    return array(numbers.dtype.char, numbers.tolist()) if kind is array else numbers
