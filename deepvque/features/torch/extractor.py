"""Measuring batches of volumes in torch: the twin of `cpu/extractor.py`, and of `cpu/resample.py`."""

import threading
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deepvque.errors import DeepvqueError
from deepvque.features.architecture import AGAIN, FINE_TAP, Architecture, Size
from deepvque.features.cpu.distance import distance_of, saturated, volume_gain
from deepvque.features.cpu.resample import bicubic_taps, fine_rows, to_signal
from deepvque.features.extractor import Extractor, Measurement, Volume, change_shares, first_judged
from deepvque.features.torch.autoencoder import Autoencoder, padded
from deepvque.features.torch.detail import detail_features
from deepvque.features.torch.distance import masked_errors, ms_ssim, texture
from deepvque.video.picture import Picture, Plane


class TorchExtractor(Extractor):
    """Each thread has a CUDA stream, so one's upload overlaps another's arithmetic."""

    def __init__(self, architecture: Architecture, weights: dict[str, np.ndarray], device: str) -> None:
        self._architecture = architecture
        self._device = torch.device(device)
        if self._device.type == "cuda":
            torch.backends.cudnn.allow_tf32 = False  # ten bits of mantissa are too few for MS-SSIM's variances
        self._network = Autoencoder(architecture)
        self._network.load_arrays(weights)
        self._network.to(self._device)
        heads = architecture.heads(weights) if architecture.distance == "masked" else {}
        self._heads = {
            tap: {name: torch.tensor(array, device=self._device) for name, array in head.items()}
            for tap, head in heads.items()
        }
        self._distance = distance_of(architecture, weights)
        self._most_volumes: int | None = None  # in a batch, once memory has run out
        self._threads = threading.local()

    def measure(self, volumes: Sequence[Volume], reference_form: Hashable = None) -> list[Measurement]:
        measured: list[Measurement] = []
        while len(measured) < len(volumes):
            waiting = volumes[len(measured) :]
            _, of_one_length = next(groupby(waiting, len))
            batch = list(of_one_length)[: self._most_volumes]
            try:
                with torch.inference_mode(), self._own_stream():
                    measured += self._measure_batch(batch)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise DeepvqueError(f"{self._device} has no memory for one volume: use --device cpu") from None
                self._most_volumes = len(batch) // 2
        return measured

    def _own_stream(self) -> AbstractContextManager[object]:
        if self._device.type != "cuda":
            return nullcontext()
        if not hasattr(self._threads, "stream"):
            self._threads.stream = torch.cuda.Stream(self._device)
        return torch.cuda.stream(self._threads.stream)

    def _measure_batch(self, volumes: Sequence[Volume]) -> list[Measurement]:
        pairs = [pair for volume in volumes for pair in volume]
        count = len(volumes)
        size = self._architecture.viewing_size(pairs[0].reference.height, pairs[0].reference.width)
        first = first_judged(volumes[0], self._architecture)
        shares = torch.from_numpy(np.stack([change_shares(volume) for volume in volumes])).to(self._device)
        originals = self._upload([pair.reference for pair in pairs])
        copies = self._upload([pair.distorted for pair in pairs])
        reference_luma, reference = self._encode(originals, shares, first, size)
        distorted_luma, distorted = self._encode(copies, shares, first, size)
        for detail in self._architecture.details:
            planes = [_at_one_size(originals[name], copies[name]) for name in detail.planes]
            sides = detail_features(planes, detail, size).unflatten(1, (count, -1))[:, :, first:].movedim(-1, 2)
            reference[detail.tap().name], distorted[detail.tap().name] = sides
        on_device = self._errors(reference, distorted)
        by_frame = ms_ssim(reference_luma, distorted_luma, coarse=self._architecture.coarse_ms_ssim)
        similarities = by_frame.reshape(count, -1).cpu().numpy()
        by_volume = map(list, zip(*(errors.cpu().numpy() for errors in on_device), strict=True))
        return [
            Measurement(similarity, self._distance.pooled(errors, size), errors, size)
            for similarity, errors in zip(similarities, by_volume, strict=True)
        ]

    def _upload(self, pictures: list[Picture]) -> dict[str, "_Uploaded"]:
        names = {name for stream in self._architecture.streams for name in stream.planes}
        names |= {name for detail in self._architecture.details for name in detail.planes}
        return {name: _Uploaded([getattr(picture, name) for picture in pictures], self._device) for name in names}

    def _encode(
        self, planes: dict[str, "_Uploaded"], shares: Tensor, first: int, size: Size
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The luma that MS-SSIM reads, and every layer's features as (volumes, channels, frames, rows, columns)."""
        architecture = self._architecture
        volumes = len(shares)
        signals = []
        features: dict[str, Tensor] = {}
        for stream in architecture.streams:
            resampled = [
                planes[name].resampled(stream.size(size)).unflatten(0, (volumes, -1)) for name in stream.planes
            ]
            signal = torch.stack(resampled, dim=1)
            signals.append(signal[:, :, first:])
            looks_back = architecture.sliding and stream.reads_two_frames
            encoded = _in_motion(signal, shares, first) if looks_back else signals[-1]
            layers = self._network.stream(stream).encode(encoded)
            features |= {f"{stream.name}.{depth}": layer for depth, layer in enumerate(layers)}
        if architecture.fine_step:
            bands = planes["y"].rows(fine_rows(architecture, 2 * size[0]), (2 * size[0], 2 * size[1]))
            features[FINE_TAP] = self._first_layer(bands.unflatten(0, (volumes, 1, -1)))
        features |= {one.name: texture(features[one.source], one.window) for one in architecture.textures}
        if architecture.native_ms_ssim:
            return torch.cat(planes["y"].runs).unflatten(0, (volumes, -1))[:, first:].flatten(0, 1), features
        return signals[0].flatten(0, 2), features

    def _first_layer(self, volume: Tensor) -> Tensor:
        luma = self._network.stream(self._architecture.streams[0])
        return functional.leaky_relu(luma.encoder[0](padded(volume, luma.layers[0])), luma.layers[0].negative_slope)

    def _errors(self, reference: dict[str, Tensor], distorted: dict[str, Tensor]) -> list[Tensor]:
        """For each tap, (volumes, frames, rows, columns) of cells."""
        architecture = self._architecture
        if not self._heads:
            power = 1 if architecture.distance == "l1" else 2
            return [(reference[tap.name] - distorted[tap.name]).abs().pow(power).mean(1) for tap in architecture.taps()]
        errors = []
        for tap, head in self._heads.items():
            source = tap.removesuffix(AGAIN)
            dampers = [source, architecture.damped_by] if architecture.damped_by else [source]
            activity = torch.cat([self._activity(reference[name]) for name in dampers], dim=-1)
            undamped = masked_errors(reference[source].movedim(1, -1), distorted[source].movedim(1, -1), head)
            errors.append(saturated(undamped, head) * volume_gain(activity, head).square()[..., None, None])
        return errors

    def _activity(self, features: Tensor) -> Tensor:
        """(volumes, frames or 1, channels)."""
        power = 2 if self._architecture.rms_activity else 1
        means = features.abs().pow(power).mean((3, 4)).mT
        return (means if self._architecture.sliding else means.mean(1, keepdim=True)) ** (1 / power)


def _in_motion(signal: Tensor, shares: Tensor, first: int) -> Tensor:
    """Two frames for each from `first` on: itself half a frame earlier and later, at its rate of change."""
    now = signal[:, :, first:]
    change = (now - signal[:, :, : now.shape[2]]) * shares[:, None, first:, None, None] / 2
    return torch.stack([now - change, now + change], dim=3).flatten(2, 3)


def _at_one_size(reference: "_Uploaded", distorted: "_Uploaded") -> list[Tensor]:
    """Runs of (2, frames, rows, columns), at the sizes that the reference has."""
    runs = []
    done = 0
    for run in reference.runs:
        frames, rows, columns = run.shape
        runs.append(torch.stack([run, distorted.resampled((rows, columns))[done : done + frames]]))
        done += frames
    return runs


class _Uploaded:
    """One plane of many frames. Samples go up as they were decoded, and become floats on the device."""

    def __init__(self, planes: Sequence[Plane], device: torch.device) -> None:
        # A stream may change its depth or its chroma's size midway.
        runs = groupby(planes, lambda plane: (plane.samples.shape, plane.samples.dtype, plane.width, to_signal(plane)))
        self.runs = [_signal(list(run), device) for _, run in runs]

    def resampled(self, size: Size) -> Tensor:
        """(frames, rows, columns)."""
        return _joined([_resampled(run, size) for run in self.runs])

    def rows(self, chosen: np.ndarray, size: Size) -> Tensor:
        """Only the `chosen` rows of the planes, resized bicubically."""
        return _joined([_bicubic(run, run.shape[1], run.shape[2], size, tuple(chosen.tolist())) for run in self.runs])


def _joined(runs: list[Tensor]) -> Tensor:
    return runs[0] if len(runs) == 1 else torch.cat(runs)


def _signal(planes: list[Plane], device: torch.device) -> Tensor:
    first = planes[0]
    dtype = getattr(torch, first.samples.dtype.name)
    # Torch recycles pinned blocks, and only once the copies that read them have finished.
    staged = torch.empty((len(planes), *first.samples.shape), dtype=dtype, pin_memory=device.type == "cuda")
    np.stack([plane.samples for plane in planes], out=staged.numpy())
    gain, offset = to_signal(first)
    return staged.to(device, non_blocking=True)[:, :, : first.width].float().mul_(gain).add_(offset)


def _resampled(signal: Tensor, size: Size) -> Tensor:
    extent_y, extent_x = map(float, signal.shape[1:])
    while extent_y >= 2 * size[0] and extent_x >= 2 * size[1]:
        extent_y, extent_x = extent_y / 2, extent_x / 2
        signal = functional.avg_pool2d(signal, 2, ceil_mode=True)
    return signal if (extent_y, extent_x) == size else _bicubic(signal, extent_y, extent_x, size, None)


def _bicubic(signal: Tensor, extent_y: float, extent_x: float, size: Size, rows: tuple[int, ...] | None) -> Tensor:
    signal = _matrix(signal.shape[1], extent_y, size[0], rows, signal.device) @ signal
    if extent_x == size[1]:
        return signal
    return signal @ _matrix(signal.shape[2], extent_x, size[1], None, signal.device).T


@lru_cache(maxsize=16)
def _matrix(size: int, extent: float, new_size: int, chosen: tuple[int, ...] | None, device: torch.device) -> Tensor:
    """Dense, because a GPU multiplies faster than it gathers."""
    positions, weights = bicubic_taps(size, extent, new_size)
    matrix = np.zeros((new_size, size), np.float32)
    np.add.at(matrix, (np.arange(new_size)[:, None], positions), weights)
    return torch.from_numpy(matrix[list(chosen)] if chosen else matrix).to(device)
