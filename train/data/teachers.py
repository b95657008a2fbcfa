"""The metrics that label damaged footage. Each takes a reference and its damaged copies, as 4:2:0 files."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from deepvque.peers.vmaf import VERSIONS, VmafPeer
from deepvque.video import read_pictures

# Always the 1080p models, with CAMBI at the size that is shown. NEG is v0.6.1 without its reward for enhancement.
VMAF_V1, VMAF_NEG = VERSIONS["vmaf_v1"], "vmaf_v0.6.1neg"
_STAGES = (0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)  # VGG16's convolutions, between its poolings
_IMAGENET_MEAN, _IMAGENET_SPREAD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
_STABILISER = 1e-6


def vmaf(version: str, reference: Path, copies: Sequence[Path]) -> list[float]:
    source = list(read_pictures(reference))
    means = []
    for copy in copies:
        with closing(VmafPeer(f"version={version}")) as peer:
            for pair in zip(source, read_pictures(copy), strict=True):
                peer.add(*pair)
            scores = peer.finish()
        means.append(float(scores[1:].mean() if len(scores) > 1 else scores[0]))  # a first frame shows no motion
    return means


def dists(reference: Path, copies: Sequence[Path]) -> list[float]:
    """Of single frames, where 0 is no difference. It needs the authors' package, and a download."""
    return _load_dists()(np.stack([_halved_rgb(path) for path in (reference, *copies)])).tolist()


def _halved_rgb(path: Path) -> np.ndarray:
    """From BT.709's limited range to 0..1 at the chroma's size, which is four times faster to judge."""
    (picture,) = read_pictures(path)
    luma, u, v = (plane.levels() for plane in picture.planes)
    y = (luma.reshape(len(u), 2, -1, 2).mean(axis=(1, 3)) - 16) / 219
    u, v = (u - 128) / 224, (v - 128) / 224
    return np.stack([y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u], axis=-1).clip(0, 1)


@cache
def _load_dists() -> "Dists":
    return Dists()


class Dists:
    """DISTS (Ding, Ma, Wang and Simoncelli, 2020). It was fitted to viewers, and forgives redrawn texture.

    The channels' weights are the authors', from their package, and VGG16 is torchvision's, from Hugging Face.
    """

    def __init__(self) -> None:
        from huggingface_hub import hf_hub_download

        vgg = safetensors.torch.load_file(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
        self._vgg = {name: array for name, array in vgg.items() if name.startswith("features.")}
        learned = torch.load(str(distribution("DISTS-pytorch").locate_file("DISTS_pytorch/weights.pt")), "cpu")
        weights = torch.cat([learned["alpha"].flatten(), learned["beta"].flatten()])
        self._weights = weights / weights.sum()

    @torch.inference_mode()
    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        """The distance of each of the others from the first."""
        rgb = torch.tensor(pictures).float().movedim(-1, 1)
        return self.distances(rgb[:1], rgb[1:]).double().numpy()

    def distances(self, reference: Tensor, copies: Tensor) -> Tensor:
        textures, structures = [], []
        for both in zip(self._stages(reference), self._stages(copies), strict=True):
            mean, means = (features.mean((2, 3)) for features in both)
            one, others = both[0] - mean[..., None, None], both[1] - means[..., None, None]
            variances = one.square().mean((2, 3)) + others.square().mean((2, 3))
            textures.append((2 * mean * means + _STABILISER) / (mean**2 + means**2 + _STABILISER))
            structures.append((2 * (one * others).mean((2, 3)) + _STABILISER) / (variances + _STABILISER))
        return 1 - torch.cat(textures + structures, dim=1) @ self._weights

    def _stages(self, rgb: Tensor) -> Iterator[Tensor]:
        yield rgb
        features = (rgb - _IMAGENET_MEAN) / _IMAGENET_SPREAD
        hann = torch.tensor([0.25, 0.5, 0.25])
        for stage in _STAGES:
            if stage is not _STAGES[0]:
                channels = features.shape[1]
                window = hann.outer(hann).expand(channels, 1, 3, 3)
                features = functional.conv2d(features.square(), window, stride=2, padding=1, groups=channels).sqrt()
            for index in stage:
                weight, bias = (self._vgg[f"features.{index}.{part}"] for part in ("weight", "bias"))
                features = functional.conv2d(features, weight, bias, padding=1).relu_()
            yield features
