"""The 3D convolutional autoencoder. Tensors are (batch, channels, frames, rows, columns)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from deepvque.features.architecture import Architecture, Layer, Stream
from deepvque.features.torch.arithmetic import convolved, product


def padded(volume: Tensor, layer: Layer) -> Tensor:
    """Repeat the edges, so that the layer's cells cover every pixel and frame."""
    padding = []
    for axis in (2, 1, 0):
        size = volume.shape[2 + axis]
        missing = (layer.cells(axis, size) - 1) * layer.stride[axis] + layer.kernel[axis] - size
        padding += [layer.padding_before(axis), missing - layer.padding_before(axis)]
    return functional.pad(volume, padding, mode="replicate") if any(padding) else volume


def blocks(cells: Tensor, layer: Layer) -> Tensor:
    """With the channels last, and each axis before them split in two: the layer's cells, and what one steps over."""
    cells = padded(cells.movedim(-1, 1), layer).movedim(1, -1)
    for axis in (2, 1, 0):
        cells = cells.unflatten(1 + axis, (-1, layer.stride[axis]))
    return cells


def encoded(cells: Tensor, layer: Layer, weight: Tensor, bias: Tensor) -> Tensor:
    """One layer of a trained encoder, at full precision, with the channels last."""
    if layer.kernel != layer.stride:
        features = convolved(functional.conv3d, padded(cells.movedim(-1, 1), layer), weight, bias, stride=layer.stride)
        return _activated(features.movedim(1, -1), layer)
    # Separate blocks are a product of matrices, which is several times quicker.
    patches = blocks(cells, layer).permute(0, 1, 3, 5, 2, 4, 6, 7).flatten(4)
    return _activated(product(patches, weight.movedim(1, -1).flatten(1).T) + bias, layer)


def _activated(features: Tensor, layer: Layer) -> Tensor:
    return features if layer.negative_slope == 1 else functional.leaky_relu(features, layer.negative_slope)


class StreamAutoencoder(nn.Module):
    def __init__(self, stream: Stream) -> None:
        super().__init__()
        self.layers = stream.layers
        self.encoder = nn.ModuleList(
            nn.Conv3d(stream.inputs(depth), layer.channels, layer.kernel, layer.stride)
            for depth, layer in enumerate(stream.layers)
        )
        self.decoder = nn.ModuleList(
            nn.ConvTranspose3d(layer.channels, stream.inputs(depth), layer.kernel, layer.stride)
            for depth, layer in enumerate(stream.layers)
        )

    def encode(self, volume: Tensor) -> list[Tensor]:
        """The features of every layer; the last are the bottleneck."""
        features = []
        for convolution, layer in zip(self.encoder, self.layers, strict=True):
            volume = _activated(convolution(padded(volume, layer)), layer)
            features.append(volume)
        return features

    def forward(self, volume: Tensor) -> Tensor:
        """The volume rebuilt from its bottleneck alone."""
        inputs = [volume, *self.encode(volume)]  # of each layer
        rebuilt = inputs.pop()
        for depth in reversed(range(len(self.layers))):
            rebuilt = self.decoder[depth](rebuilt)
            for axis in range(3):
                start = self.layers[depth].padding_before(axis)
                rebuilt = rebuilt.narrow(2 + axis, start, inputs[depth].shape[2 + axis])
            if depth:
                rebuilt = _activated(rebuilt, self.layers[depth - 1])
        return rebuilt


class Autoencoder(nn.ModuleDict):
    """One autoencoder for each stream, under the stream's name."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__({stream.name: StreamAutoencoder(stream) for stream in architecture.streams})

    def stream(self, stream: Stream) -> StreamAutoencoder:
        module = self[stream.name]
        assert isinstance(module, StreamAutoencoder)
        return module

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in self.state_dict().items()}

    def load_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        """Take the arrays that are ours; a stored model may have others, and may have no decoder."""
        self.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()}, strict=False)
