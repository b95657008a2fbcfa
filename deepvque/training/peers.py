"""The usual metrics, on the frames that our reader paired: each on luma at native size, averaged over frames."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from deepvque.datasets.items import Item
from deepvque.errors import InputError
from deepvque.features.cpu.ms_ssim import ms_ssim, ssim
from deepvque.features.cpu.resample import resample
from deepvque.features.cpu.workspace import Workspace
from deepvque.jobs.cache import Measured
from deepvque.peers.psnr import psnr_y
from deepvque.peers.vmaf import VERSIONS, versions_for, vmaf_per_frame
from deepvque.video import PairedVideos, Picture
from deepvque.video.weights import weighted_mean

PEERS = ("psnr", "ssim", "ms_ssim", *VERSIONS)
_MAX_PSNR = 60.0  # libvmaf's cap for 8 bits, so that one untouched frame does not decide the mean


def peer_scores(item: Item, threads: int, *, every: int = 1) -> Measured:
    """From one decode and one frame in `every`, with None for a metric that cannot run on these pictures."""
    try:
        return _one_pass(item, threads, every, with_vmaf=True)
    except InputError:
        return _one_pass(item, threads, every, with_vmaf=False)  # an error now is the reader's, and not libvmaf's


def _one_pass(item: Item, threads: int, every: int, *, with_vmaf: bool) -> Measured:
    workspace, rows, weights = Workspace(), [], []

    def measured(videos: PairedVideos) -> Iterator[tuple[Picture, Picture]]:
        for index, pair in enumerate(videos):
            yield pair.reference, pair.distorted
            if index % every:
                continue
            signals = workspace.array("peers", 2, pair.reference.height, pair.reference.width)
            reference = resample(pair.reference.y, signals[0], workspace)
            distorted = resample(pair.distorted.y, signals[1], workspace)
            weights.append(pair.weight)
            psnr = min(psnr_y(pair.reference, pair.distorted), _MAX_PSNR)
            rows.append((psnr, ssim(reference, distorted, workspace), ms_ssim(reference, distorted, workspace)))

    with PairedVideos(item.reference, item.distorted, threads=threads, **item.options) as videos:
        pictures = measured(videos)
        first = next(pictures)
        versions = versions_for(first[0]) if with_vmaf else []
        vmaf = vmaf_per_frame(chain([first], pictures), versions, every=every)
    columns = dict(zip(PEERS, np.transpose(rows), strict=False)) | vmaf
    means = {name: weighted_mean(column, np.array(weights)) for name, column in columns.items()}
    return Measured({name: float(means[name]) if np.isfinite(means.get(name, np.nan)) else None for name in PEERS})
