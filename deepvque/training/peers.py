"""The usual metrics, by the names that `evaluate` gives them, each averaged over frames."""

from deepvque.datasets.items import Item
from deepvque.jobs.cache import Measured
from deepvque.peers import Peers
from deepvque.scoring.measuring import measure

PEERS = {"psnr": "psnr_y", "ssim": "ssim", "ms_ssim": "ms_ssim", "vmaf_v0.6.1": "vmaf", "vmaf_v1": "vmaf_v1"}


def peer_scores(item: Item, threads: int, *, every: int = 1) -> Measured:
    """From one frame in `every`, with None for a metric that cannot run on these pictures."""
    peers = Peers(tuple(PEERS.values()), every=every)
    features = measure(item.reference, item.distorted, None, peers=peers, threads=threads, **item.options)
    return Measured({title: features.peer_mean(name) for title, name in PEERS.items()})
