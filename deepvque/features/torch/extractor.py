"""Measuring batches of volumes on a GPU."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from queue import LifoQueue

import numpy as np
import torch
from torch import Tensor

from deepvque.errors import DeepvqueError
from deepvque.features.architecture import Architecture
from deepvque.features.cpu.resample import to_signal
from deepvque.features.extractor import Extractor, Measurement, Volume, change_shares
from deepvque.features.torch.network import Network, Planes
from deepvque.features.torch.resample import Signal
from deepvque.video.picture import Picture, Plane

STREAMS = 4  # batches on one GPU at once, so that one's upload overlaps another's arithmetic


class TorchExtractor(Extractor):
    def __init__(self, architecture: Architecture, weights: dict[str, np.ndarray], device: str) -> None:
        self._device = torch.device(device)
        self._network = Network(architecture, weights)
        self._planes = {name for stream in architecture.streams for name in stream.planes}
        self._planes |= {name for detail in architecture.details for name in detail.planes}
        self._streams = _streams_of(self._device) if self._device.type == "cuda" else None
        self._most_volumes: int | None = None  # in a batch, once memory has run out

    def measure(self, volumes: Sequence[Volume], reference_form: Hashable = None) -> list[Measurement]:
        measured: list[Measurement] = []
        while len(measured) < len(volumes):
            waiting = volumes[len(measured) :]
            _, of_one_length = next(groupby(waiting, len))
            batch = list(of_one_length)[: self._most_volumes]
            try:
                with torch.inference_mode(), torch.autocast(self._device.type, enabled=False), self._on_a_stream():
                    measured += self._measure_batch(batch)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise DeepvqueError(f"{self._device} has no memory for one volume: use --device cpu") from None
                self._most_volumes = len(batch) // 2
        return measured

    @contextmanager
    def _on_a_stream(self) -> Iterator[None]:
        if not self._streams:
            yield
            return
        stream = self._streams.get()
        try:
            with torch.cuda.stream(stream):
                yield
        finally:
            self._streams.put(stream)

    def _measure_batch(self, volumes: Sequence[Volume]) -> list[Measurement]:
        pairs = [pair for volume in volumes for pair in volume]
        shares = torch.from_numpy(np.stack([change_shares(volume) for volume in volumes])).to(self._device)
        originals = self._upload([pair.reference for pair in pairs])
        found = self._network(originals, self._upload([pair.distorted for pair in pairs]), shares)
        similarities, distances = (values.cpu().double().numpy() for values in (found.ms_ssim, found.distances))
        errors = [of_tap.cpu().numpy() for of_tap in found.errors]
        return [
            Measurement(similarities[at], distances[at], [of_tap[at] for of_tap in errors], found.viewing_size)
            for at in range(len(volumes))
        ]

    def _upload(self, pictures: list[Picture]) -> Planes:
        """Samples go up as they were decoded, and become floats on the device."""
        planes: Planes = {}
        for name in self._planes:
            own = (getattr(picture, name) for picture in pictures)
            runs = groupby(own, lambda plane: (plane.samples.shape, plane.samples.dtype, plane.width, to_signal(plane)))
            planes[name] = Signal([_signal(list(run), self._device) for _, run in runs])
        return planes


@cache
def _streams_of(device: torch.device) -> LifoQueue[torch.cuda.Stream]:
    """A fixed set, since torch reuses freed memory only within the stream that took it."""
    streams: LifoQueue[torch.cuda.Stream] = LifoQueue()
    for _ in range(STREAMS):
        streams.put(torch.cuda.Stream(device))
    return streams


def _signal(planes: list[Plane], device: torch.device) -> Tensor:
    first = planes[0]
    dtype = getattr(torch, first.samples.dtype.name)
    # Torch recycles pinned blocks, and only once the copies that read them have finished.
    staged = torch.empty(
        (len(planes), *first.samples.shape), dtype=dtype, device="cpu", pin_memory=device.type == "cuda"
    )
    np.stack([plane.samples for plane in planes], out=staged.numpy())
    gain, offset = to_signal(first)
    return staged.to(device, non_blocking=True)[:, :, : first.width].float().mul_(gain).add_(offset)
