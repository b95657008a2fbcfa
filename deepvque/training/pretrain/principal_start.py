"""Solving a linear autoencoder layer by layer: the best weights are the principal components of each layer's input."""

import math
from itertools import combinations

import torch
from torch import Tensor

from deepvque.features.architecture import Architecture
from deepvque.features.torch.autoencoder import StreamAutoencoder

_FLIPS = [axes for count in range(4) for axes in combinations((2, 3, 4), count)]
_CONTRAST_FLOOR = 0.05


def is_linear(architecture: Architecture) -> bool:
    """Whether every layer is linear and reads separate blocks."""
    layers = [layer for stream in architecture.streams for layer in stream.layers]
    return all(layer.negative_slope == 1 and layer.kernel == layer.stride for layer in layers)


@torch.no_grad()
def start_from_principal_components(autoencoder: StreamAutoencoder, volumes: Tensor) -> None:
    # Equal contrast stops a few busy clips from deciding, and the flips keep still detail apart from motion.
    volumes = volumes / (volumes.diff(dim=4).std(dim=(1, 2, 3, 4), keepdim=True) + _CONTRAST_FLOOR)
    inputs = [volumes.flip(axes) for axes in _FLIPS]
    for layer, encoder, decoder in zip(autoencoder.layers, autoencoder.encoder, autoencoder.decoder, strict=True):
        moments = torch.stack([_second_moments(flipped, layer.stride) for flipped in inputs]).sum(dim=0)
        components = torch.linalg.eigh(moments).eigenvectors.flip(1).T[: layer.channels]
        weight = components.reshape(layer.channels, -1, *layer.stride)
        gain = math.prod(layer.stride) ** -0.5  # keeps the size of flat input from layer to layer
        encoder.load_state_dict({"weight": weight * gain, "bias": torch.zeros(layer.channels)})
        decoder.load_state_dict({"weight": weight / gain, "bias": torch.zeros(weight.shape[1])})
        inputs = [encoder(flipped) for flipped in inputs]


def _second_moments(volumes: Tensor, block: tuple[int, int, int]) -> Tensor:
    for axis, extent in enumerate(block):
        volumes = volumes.unfold(2 + axis, extent, extent)
    blocks = volumes.permute(0, 2, 3, 4, 1, 5, 6, 7).flatten(0, 3).flatten(1).double()
    return blocks.T @ blocks
