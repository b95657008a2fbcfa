"""Measuring volumes on the CPU, for one encode or for several that share the work on their reference."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from deepvque.features.architecture import Architecture, Size
from deepvque.features.cpu.detail import shrunk
from deepvque.features.cpu.distance import MaskedDistance, PlainDistance, distance_of
from deepvque.features.cpu.encoder import Encoded, Encoder
from deepvque.features.cpu.ms_ssim import ms_ssim
from deepvque.features.cpu.resample import native_lumas
from deepvque.features.cpu.workspace import Workspace
from deepvque.features.extractor import Extractor, Measurement, Volume, change_shares, first_judged

_KEPT_VOLUMES = 6  # an encode that falls further behind has the reference encoded again, to the same numbers


class Comparison(NamedTuple):
    """What a distance is taken between."""

    reference: dict[str, np.ndarray]  # by tap: (frames, rows, columns, channels) of cells
    distorted: dict[str, np.ndarray]
    ms_ssim: np.ndarray
    viewing_size: Size


class CpuExtractor(Extractor):
    def __init__(self, architecture: Architecture, weights: dict[str, np.ndarray]) -> None:
        self._architecture = architecture
        self._weights = weights
        self._encode = Encoder(architecture, weights)
        self._workspace = Workspace()

    @cached_property
    def _distance(self) -> MaskedDistance | PlainDistance:
        """Late, because training needs the features before there is a distance."""
        return distance_of(self._architecture, self._weights)

    def measure(self, volumes: Sequence[Volume], reference_form: Hashable = None) -> list[Measurement]:
        return [self.measurement(self.comparison(volume)) for volume in volumes]

    def sharing(self) -> Extractor:
        return _SharingExtractor(self)

    def encode_reference(self, volume: Volume, workspace: Workspace | None = None) -> Encoded:
        pictures = [pair.reference for pair in volume]
        return self._encode(pictures, change_shares(volume), workspace or self._workspace, "reference")

    def comparison(self, volume: Volume, encode_reference: Callable[[Volume], Encoded] | None = None) -> Comparison:
        """Its arrays last until this thread's next."""
        architecture, workspace = self._architecture, self._workspace
        small, details = shrunk(volume, architecture, workspace)
        reference = (encode_reference or self.encode_reference)(small)
        distorted = self._encode([pair.distorted for pair in small], change_shares(small), workspace, "distorted")
        size = reference.luma.shape[1], reference.luma.shape[2]
        lumas: Iterable[tuple[np.ndarray, np.ndarray]] = zip(reference.luma, distorted.luma, strict=True)
        if architecture.native_ms_ssim and size != (volume[0].reference.height, volume[0].reference.width):
            judged = volume[first_judged(volume, architecture) :]
            lumas = (native_lumas(pair.reference, pair.distorted, workspace) for pair in judged)
        return Comparison(
            reference.features | {tap: features[0] for tap, features in details.items()},
            distorted.features | {tap: features[1] for tap, features in details.items()},
            np.array([ms_ssim(*pair, workspace, coarse=architecture.coarse_ms_ssim) for pair in lumas]),
            size,
        )

    def measurement(self, found: Comparison) -> Measurement:
        errors = self._distance.errors(found.reference, found.distorted)
        return Measurement(found.ms_ssim, self._distance.pooled(errors, found.viewing_size), errors, found.viewing_size)


@dataclass
class _Slot:
    workspace: Workspace
    encoded: Encoded | None = None
    users: int = 0
    encoding: threading.Lock = field(default_factory=threading.Lock)


class _SharingExtractor(Extractor):
    """Encodes each volume of a reference once, for several distorted videos that pass it at about the same time."""

    def __init__(self, extractor: CpuExtractor) -> None:
        self._extractor = extractor
        self._slots: dict[Hashable, _Slot] = {}  # oldest first
        self._lock = threading.Lock()

    def measure(self, volumes: Sequence[Volume], reference_form: Hashable = None) -> list[Measurement]:
        return [self._measure(volume, reference_form) for volume in volumes]

    def _measure(self, volume: Volume, reference_form: Hashable) -> Measurement:
        if any(pair.reference_key is None for pair in volume):
            return self._extractor.measure([volume])[0]
        key = reference_form, *(pair.reference_key for pair in volume), *change_shares(volume).tolist()
        with self._lock:
            if key not in self._slots:
                self._slots[key] = _Slot(self._free_workspace())
            slot = self._slots[key]
            slot.users += 1
        try:
            found = self._extractor.comparison(volume, partial(self._encoded_once, slot))
            return self._extractor.measurement(found)
        finally:
            with self._lock:
                slot.users -= 1

    def _encoded_once(self, slot: _Slot, volume: Volume) -> Encoded:
        with slot.encoding:
            if slot.encoded is None:
                slot.encoded = self._extractor.encode_reference(volume, slot.workspace)
            return slot.encoded

    def _free_workspace(self) -> Workspace:
        idle = [key for key, slot in self._slots.items() if not slot.users]
        if idle and len(self._slots) >= _KEPT_VOLUMES:
            return self._slots.pop(idle[0]).workspace
        return Workspace({})
