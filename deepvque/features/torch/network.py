"""A model's measurements in torch, from Y'CbCr signals, on any device and with gradients."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from deepvque.features.architecture import AGAIN, FINE_TAP, Architecture, Size, Stream
from deepvque.features.cpu.distance import LEAST_MEAN_SQUARE
from deepvque.features.cpu.resample import fine_rows
from deepvque.features.torch import distance
from deepvque.features.torch.arithmetic import lasting, power
from deepvque.features.torch.autoencoder import encoded
from deepvque.features.torch.detail import detail_features
from deepvque.features.torch.resample import Signal, joined

Planes = dict[str, Signal]  # by name; each has the frames of every volume, one volume after another
Tensors = dict[str, Tensor]


class Measured(NamedTuple):
    """Each has a first axis of volumes, and is otherwise as in a `Measurement`."""

    ms_ssim: Tensor
    distances: Tensor
    errors: list[Tensor]
    viewing_size: Size


class Network:
    """It computes on the device and in the precision of its input."""

    def __init__(self, architecture: Architecture, weights: dict[str, np.ndarray]) -> None:
        self.architecture = architecture
        self._arrays = {name: weights[name] for name in architecture.weight_shapes()}
        self._tensors: dict[tuple[torch.device, torch.dtype], Tensors] = {}

    def __call__(self, reference: Planes, distorted: Planes, shares: Tensor) -> Measured:
        """`shares` has a row for each volume: its `change_shares`."""
        architecture = self.architecture
        size = architecture.viewing_size(*reference["y"].runs[0].shape[1:])
        first = int(architecture.sliding and shares.shape[1] > 1)
        reference_luma, originals = self._encode(reference, shares, first, size)
        distorted_luma, copies = self._encode(distorted, shares, first, size)
        for detail in architecture.details:
            planes = [reference[name].beside(distorted[name]) for name in detail.planes]
            sides = detail_features(planes, detail, size).unflatten(1, (len(shares), -1))[:, :, first:]
            originals[detail.tap().name], copies[detail.tap().name] = sides
        errors = self.errors(originals, copies)
        ms_ssim = distance.ms_ssim(reference_luma, distorted_luma, coarse=architecture.coarse_ms_ssim)
        return Measured(ms_ssim.unflatten(0, (len(shares), -1)), self._pooled(errors, size), errors, size)

    def errors(self, reference: Tensors, distorted: Tensors) -> list[Tensor]:
        """From features (volumes, frames, rows, columns, channels), by tap, to each tap's error in each cell."""
        architecture = self.architecture
        if architecture.distance != "masked":
            differences = (reference[tap.name] - distorted[tap.name] for tap in architecture.taps())
            return [(one.abs() if architecture.distance == "l1" else one.square()).mean(-1) for one in differences]
        sources = {tap.name: tap.name.removesuffix(AGAIN) for tap in architecture.taps()}
        activities = {source: self._activity(reference[source]) for source in set(sources.values())}
        dampers = [activities[architecture.damped_by]] if architecture.damped_by else []
        errors = []
        for tap, source in sources.items():
            head = self._head(tap, reference[source])
            gain = distance.volume_gain(torch.cat([activities[source], *dampers], dim=-1), head)
            undamped = distance.masked_errors(reference[source], distorted[source], head)
            errors.append(distance.saturated(undamped, head) * gain.square()[..., None, None])
        return errors

    def _weights(self, like: Tensor) -> Tensors:
        form = like.device, like.dtype
        if form not in self._tensors:
            self._tensors[form] = {name: lasting(array, *form) for name, array in self._arrays.items()}
        return self._tensors[form]

    def _head(self, tap: str, like: Tensor) -> Tensors:
        parts = ((name.rpartition("."), tensor) for name, tensor in self._weights(like).items())
        return {name: tensor for (owner, _, name), tensor in parts if owner == f"distance.{tap}"}

    def _encode(self, planes: Planes, shares: Tensor, first: int, size: Size) -> tuple[Tensor, Tensors]:
        """The luma that MS-SSIM reads, and the features of every layer and texture."""
        architecture = self.architecture
        volumes = len(shares)
        signals = []
        features: Tensors = {}
        for stream in architecture.streams:
            resampled = [planes[name].resampled(stream.size(size)) for name in stream.planes]
            signal = torch.stack(resampled, dim=-1).unflatten(0, (volumes, -1))
            signals.append(signal[:, first:])
            looks_back = architecture.sliding and stream.reads_two_frames
            cells = _in_motion(signal, shares, first) if looks_back else signals[-1]
            for depth in range(len(stream.layers)):
                cells = features[f"{stream.name}.{depth}"] = self._layer(cells, stream, depth)
        if architecture.fine_step:
            bands = planes["y"].rows(fine_rows(architecture, 2 * size[0]), (2 * size[0], 2 * size[1]))
            features[FINE_TAP] = self._layer(bands.unflatten(0, (volumes, -1))[..., None], architecture.streams[0], 0)
        features |= {one.name: distance.texture(features[one.source], one.window) for one in architecture.textures}
        if architecture.native_ms_ssim:
            return joined(planes["y"].runs).unflatten(0, (volumes, -1))[:, first:].flatten(0, 1), features
        return signals[0][..., 0].flatten(0, 1), features

    def _layer(self, cells: Tensor, stream: Stream, depth: int) -> Tensor:
        weight, bias = (self._weights(cells)[f"{stream.name}.encoder.{depth}.{name}"] for name in ("weight", "bias"))
        return encoded(cells, stream.layers[depth], weight, bias)

    def _activity(self, features: Tensor) -> Tensor:
        """(volumes, frames or 1, channels)."""
        is_rms = self.architecture.rms_activity
        means = (features.square() if is_rms else features.abs()).mean((2, 3))
        means = means if self.architecture.sliding else means.mean(1, keepdim=True)
        return power(means, 0.5) * (means > LEAST_MEAN_SQUARE) if is_rms else means

    def _pooled(self, errors: list[Tensor], size: Size) -> Tensor:
        architecture = self.architecture
        columns = []
        for error, tap in zip(errors, architecture.taps(), strict=True):
            if architecture.distance == "masked":
                norm, exponent = (float(self._arrays[f"distance.{tap.name}.{one}"][0]) for one in ("norm", "exponent"))
                powers, side, root = power(error, norm / 2), max(size), exponent / norm
            else:
                powers, side, root = error, architecture.volume_side, 1 if architecture.distance == "l1" else 0.5
            powers = powers if architecture.sliding else powers.mean(1, keepdim=True)
            columns.append(distance.pooled(powers, tap, size, side, root))
        return torch.stack(columns, dim=-1)


def _in_motion(signal: Tensor, shares: Tensor, first: int) -> Tensor:
    """Two frames for each from `first` on: itself half a frame earlier and later, at its rate of change."""
    now = signal[:, first:]
    change = (now - signal[:, : now.shape[1]]) * (shares[:, first:, None, None, None] / 2)
    return torch.stack([now - change, now + change], dim=2).flatten(1, 2)
