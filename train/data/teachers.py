"""The metrics that label damaged footage beside VMAF. Only labelling needs their packages, and DISTS's download.

Each takes a reference and its damaged copies at half size, as RGB in 0..1: (frames, rows, columns, 3).
"""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import distribution
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from train.data.damage import FPS

# Seeing the clips halved is four times faster, and leaves out only what is above 14 cycles a degree.
_HALVED_PIXELS_PER_DEGREE = 28.3
_STAGES = (0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)  # VGG16's convolutions, between its poolings
_IMAGENET_MEAN, _IMAGENET_SPREAD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
_STABILISER = 1e-6


def colour_video_vdp(reference: np.ndarray, copies: Sequence[np.ndarray]) -> list[float]:
    """In just-objectionable differences, where 10 is no difference."""
    metric = _load_colour_video_vdp(reference.shape[2], reference.shape[1])
    return [float(metric.predict(copy, reference, dim_order="FHWC", frames_per_second=FPS)[0]) for copy in copies]


def dists(reference: np.ndarray, copies: Sequence[np.ndarray]) -> list[float]:
    """Of single frames, where 0 is no difference."""
    return _load_dists()(reference, np.concatenate(copies)).tolist()


@cache
def _load_colour_video_vdp(width: int, height: int) -> Any:
    import pycvvdp

    geometry = pycvvdp.vvdp_display_geometry((width, height), ppd=_HALVED_PIXELS_PER_DEGREE)
    return pycvvdp.cvvdp("standard_fhd", display_geometry=geometry, quiet=True, device=torch.device("cpu"))


@cache
def _load_dists() -> "_Dists":
    return _Dists()


class _Dists:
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
    def __call__(self, reference: np.ndarray, distorted: np.ndarray) -> np.ndarray:
        textures, structures = [], []
        for features in self._stages(torch.tensor(np.concatenate([reference, distorted])).float().movedim(-1, 1)):
            means = features.mean((2, 3))
            centred = features - means[..., None, None]
            variances = centred.square().mean((2, 3))
            covariances = (centred[:1] * centred).mean((2, 3))
            textures.append((2 * means[:1] * means + _STABILISER) / (means[:1] ** 2 + means**2 + _STABILISER))
            structures.append((2 * covariances + _STABILISER) / (variances[:1] + variances + _STABILISER))
        return (1 - torch.cat(textures + structures, dim=1) @ self._weights)[1:].double().numpy()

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
