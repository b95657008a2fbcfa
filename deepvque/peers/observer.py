"""The one pass of the peers: it is shown the pairs as they are read, and hands each to every peer."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

import av
import numpy as np

from deepvque.errors import InputError
from deepvque.features.cpu.ms_ssim import ms_ssim, ssim
from deepvque.features.cpu.resample import native_lumas
from deepvque.features.cpu.workspace import Workspace
from deepvque.peers import MAX_PSNR_DB, Footage, Peer, Peers, decibels
from deepvque.peers.block_ssim import BlockSsimPeer
from deepvque.peers.vmaf import VmafPeer, vmaf_model
from deepvque.video import FramePair, InputInfo, PairedVideos, PairReport, Picture

_PAIRS_FOR_THE_RATE = 4  # held back at the start; the median of their three steps outvotes one gap
_RATE_TOLERANCE = 0.1  # timestamps are often whole milliseconds, which is 6% of a frame at 60 fps
_USUAL_FPS = 25.0  # for a single frame, where the rate has no effect
_SHAPE_TOLERANCE = 0.02  # for an encoder that rounds its size to whole blocks
_ARRAY_BITS = {"rgb uint8": 8, "grey uint8": 8}
_MOST_BITS = 16
_SIMILARITIES: dict[str, Callable[..., float]] = {"ssim": ssim, "ms_ssim": ms_ssim}


class PeerObserver:
    """A peer that cannot run on these pictures is listed in `unavailable`, and the others go on."""

    def __init__(self, peers: Peers, videos: PairedVideos) -> None:
        self.unavailable: dict[str, str] = {}  # with the reason
        self._peers = peers
        self._videos = videos
        self._held: list[FramePair] = []
        self._running: dict[str, Peer] | None = None
        self._count = 0
        self._cleanup = ExitStack()

    def watching(self, pairs: Iterable[FramePair]) -> Iterator[FramePair]:
        """The same pairs, each once the peers have been shown it."""
        for pair in pairs:
            self._held.append(pair)
            if self._running is not None or len(self._held) >= _PAIRS_FOR_THE_RATE:
                self._hand_on()
            yield pair

    def finish(self) -> dict[str, np.ndarray]:
        """A value for each pair, by the peer's name."""
        values = {}
        for name, peer in self._hand_on().items():
            with self._noting_failure(name):
                sampled = peer.finish()
                if not np.isfinite(sampled).all():
                    raise InputError(f"{name} gives no number for some of these pictures")
                values[name] = np.full(self._count, np.nan)
                values[name][:: self._peers.every] = sampled
        return values

    def close(self) -> None:
        self._cleanup.close()

    def _hand_on(self) -> dict[str, Peer]:
        """Give the pairs that are held to the peers. Returns those that still run."""
        if self._running is None:
            self._running = self._start(_footage_of(self._held[:_PAIRS_FOR_THE_RATE], self._videos))
        for name, peer in self._running.items():
            with self._noting_failure(name):
                for pair in self._held:
                    peer.add(pair.reference, pair.distorted)
        self._count += len(self._held)
        self._held.clear()
        self._running = {name: peer for name, peer in self._running.items() if name not in self.unavailable}
        return self._running

    def _start(self, footage: Footage) -> dict[str, Peer]:
        running = {}
        workspace = Workspace()
        for name in dict.fromkeys(self._peers.names):
            with self._noting_failure(name):
                running[name] = self._cleanup.enter_context(closing(self._new_peer(name, footage, workspace)))
        return running

    def _new_peer(self, name: str, footage: Footage, workspace: Workspace) -> Peer:
        if name == "cvvdp":
            from deepvque.peers.cvvdp import CvvdpPeer

            return CvvdpPeer(self._peers.cvvdp_display, footage, self._peers.every)
        if name in ("vmaf", "vmaf_v1"):
            return VmafPeer(vmaf_model(name, footage), self._peers.every)
        if name == "ssim_y":
            return BlockSsimPeer(self._peers.every, footage.scored_share)
        return _LumaPeer(name, self._peers.every, footage.scored_share, workspace)

    @contextmanager
    def _noting_failure(self, name: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.unavailable[name] = str(error)


def _footage_of(first_pairs: Sequence[FramePair], videos: PairedVideos) -> Footage:
    report = videos.report
    size = first_pairs[0].reference.width, first_pairs[0].reference.height
    fps = _fps(first_pairs, report.reference.fps or report.distorted.fps)
    return Footage(size, fps, _encoded_size(size, report), _bits(report.distorted), videos.scored_share)


def _fps(pairs: Sequence[FramePair], stated: float | None) -> float:
    """Of the reference's frames as they are paired, which may be twice the stated rate if they are fields."""
    times = {pair.index: pair.seconds for pair in reversed(pairs)}  # of each frame's first pair
    steps = np.diff(sorted(set(times.values())))
    if not len(steps):
        return stated or _USUAL_FPS
    measured = 1 / float(np.median(steps))
    return stated if stated and math.isclose(stated, measured, rel_tol=_RATE_TOLERANCE) else measured


def _encoded_size(scored: tuple[int, int], report: PairReport) -> tuple[int, int]:
    """The scored area in the distorted video's own pixels, unless that is larger: then it was scaled down."""
    reference, distorted = report.reference, report.distorted
    width, height = distorted.width, distorted.height
    if math.isclose(width / height, reference.width / reference.height, rel_tol=_SHAPE_TOLERANCE):
        # Both show the whole picture, so a crop or black bars take the same share of each.
        width = round(width * scored[0] / reference.width)
        height = round(height * scored[1] / reference.height)
    return min(width, scored[0]), min(height, scored[1])


def _bits(video: InputInfo) -> int:
    try:
        bits = max(component.bits for component in av.VideoFormat(video.pix_fmt).components)
    except ValueError:  # an array
        return _ARRAY_BITS.get(video.pix_fmt, _MOST_BITS)
    return min(max(bits, 8), _MOST_BITS)


class _LumaPeer(Peer):
    """PSNR, SSIM or the standard MS-SSIM: each is of one frame's luma, at its own size."""

    def __init__(self, name: str, every: int, scored_share: float, workspace: Workspace) -> None:
        self._name = name
        self._every = every
        self._scored_share = scored_share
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
            return min(decibels(float(squared_error) / self._scored_share), MAX_PSNR_DB)
        similarity = _SIMILARITIES[self._name](*native_lumas(reference, distorted, self._workspace), self._workspace)
        return 1 - (1 - similarity) / self._scored_share
