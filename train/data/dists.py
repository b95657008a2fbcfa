"""DISTS (Ding, Ma, Wang and Simoncelli, 2020) as a teacher. It was fitted to viewers, and forgives redrawn texture.

The channels' weights are the authors', from their package, and VGG16 is torchvision's, from Hugging Face.
"""

from collections.abc import Iterator
from importlib.metadata import distribution

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

_STAGES = (0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)  # VGG16's convolutions, between its poolings
_IMAGENET_MEAN, _IMAGENET_SPREAD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
_STABILISER = 1e-6


class Dists:
    def __init__(self) -> None:
        from huggingface_hub import hf_hub_download  # only labelling needs it

        vgg = safetensors.torch.load_file(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
        self._vgg = {name: array for name, array in vgg.items() if name.startswith("features.")}
        learned = torch.load(str(distribution("DISTS-pytorch").locate_file("DISTS_pytorch/weights.pt")), "cpu")
        weights = torch.cat([learned["alpha"].flatten(), learned["beta"].flatten()])
        self._weights = weights / weights.sum()

    @torch.inference_mode()
    def __call__(self, reference: np.ndarray, distorted: np.ndarray) -> np.ndarray:
        """From RGB in 0..1, (1, rows, columns, 3) and (pictures, rows, columns, 3), to a distance for each picture."""
        textures, structures = [], []
        for features in self._stages(torch.tensor(np.concatenate([reference, distorted])).float().movedim(-1, 1)):
            means = features.mean((2, 3))
            centred = features - means[..., None, None]
            variances, covariances = centred.square().mean((2, 3)), (centred[:1] * centred).mean((2, 3))
            textures.append((2 * means[:1] * means + _STABILISER) / (means[:1] ** 2 + means**2 + _STABILISER))
            structures.append((2 * covariances + _STABILISER) / (variances[:1] + variances + _STABILISER))
        return (1 - torch.cat(textures + structures, dim=1) @ self._weights)[1:].double().numpy()

    def _stages(self, rgb: Tensor) -> Iterator[Tensor]:
        yield rgb
        features, hann = (rgb - _IMAGENET_MEAN) / _IMAGENET_SPREAD, torch.tensor([0.25, 0.5, 0.25])
        for stage in _STAGES:
            if stage is not _STAGES[0]:
                window = hann.outer(hann).expand(channels := features.shape[1], 1, 3, 3)
                features = functional.conv2d(features.square(), window, stride=2, padding=1, groups=channels).sqrt()
            for index in stage:
                weight, bias = (self._vgg[f"features.{index}.{part}"] for part in ("weight", "bias"))
                features = functional.conv2d(features, weight, bias, padding=1).relu_()
            yield features
