"""The SSIM of ffmpeg's own filter, which takes it in blocks of 8x8 pixels and not in a Gaussian window."""

import numpy as np

from deepvque.peers import Peer
from deepvque.peers.filters import Comparing, FrameMaker
from deepvque.video import Picture


class BlockSsimPeer(Peer):
    def __init__(self, every: int, scored_share: float) -> None:
        self._every = every
        self._scored_share = scored_share
        self._make_frames = FrameMaker()
        self._graph: Comparing | None = None
        self._values: list[float] = []

    def add(self, reference: Picture, distorted: Picture) -> None:
        frames = self._make_frames(reference, distorted)
        self._graph = self._graph or Comparing("ssim", frames[0])
        self._keep(self._graph.push(*frames))

    def finish(self) -> np.ndarray:
        assert self._graph
        self._keep(self._graph.push(None, None))
        return 1 - (1 - np.array(self._values[:: self._every])) / self._scored_share

    def _keep(self, said: list[dict[str, str]]) -> None:
        self._values += (float(tags["lavfi.ssim.Y"]) for tags in said)
