"""Measuring volumes on the CPU, for one encode or for several that share the work on their reference."""

import threading
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from deepvque.features.architecture import Architecture
from deepvque.features.cpu.distance import distance_of
from deepvque.features.cpu.encoder import Encoded, Encoder
from deepvque.features.cpu.ms_ssim import ms_ssim
from deepvque.features.cpu.resample import native_lumas
from deepvque.features.cpu.workspace import Workspace
from deepvque.features.extractor import Extractor, Measurement, Volume

_KEPT_VOLUMES = 6  # an encode that falls further behind has the reference encoded again, to the same numbers


class CpuExtractor(Extractor):
    def __init__(self, architecture: Architecture, weights: dict[str, np.ndarray]) -> None:
        self._architecture = architecture
        self._encode = Encoder(architecture, weights)
        self._distance = distance_of(architecture, weights)
        self._workspace = Workspace()

    def measure(self, volumes: Sequence[Volume], reference_form: Hashable = None) -> list[Measurement]:
        return [self.compare(self.encode_reference(volume, self._workspace), volume) for volume in volumes]

    def sharing(self) -> Extractor:
        return _SharingExtractor(self)

    def encode_reference(self, volume: Volume, workspace: Workspace) -> Encoded:
        return self._encode([pair.reference for pair in volume], workspace, "reference")

    def compare(self, reference: Encoded, volume: Volume) -> Measurement:
        distorted = self._encode([pair.distorted for pair in volume], self._workspace, "distorted")
        size = reference.luma.shape[1], reference.luma.shape[2]
        taps = zip(reference.taps, distorted.taps, strict=True)
        errors = [self._distance.errors(tap, *features) for tap, features in enumerate(taps)]
        lumas: Iterable[tuple[np.ndarray, np.ndarray]] = zip(reference.luma, distorted.luma, strict=True)
        if self._architecture.native_ms_ssim and size != (volume[0].reference.height, volume[0].reference.width):
            lumas = (native_lumas(pair.reference, pair.distorted, self._workspace) for pair in volume)
        coarse = self._architecture.coarse_ms_ssim
        similarities = np.array([ms_ssim(*pair, self._workspace, coarse=coarse) for pair in lumas])
        return Measurement(similarities, self._distance.pooled(errors, size), errors, size)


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
        key = reference_form, *(pair.reference_key for pair in volume)
        with self._lock:
            if key not in self._slots:
                self._slots[key] = _Slot(self._free_workspace())
            slot = self._slots[key]
            slot.users += 1
        try:
            with slot.encoding:
                if slot.encoded is None:
                    slot.encoded = self._extractor.encode_reference(volume, slot.workspace)
            return self._extractor.compare(slot.encoded, volume)
        finally:
            with self._lock:
                slot.users -= 1

    def _free_workspace(self) -> Workspace:
        idle = [key for key, slot in self._slots.items() if not slot.users]
        if idle and len(self._slots) >= _KEPT_VOLUMES:
            return self._slots.pop(idle[0]).workspace
        return Workspace({})
