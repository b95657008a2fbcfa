"""Encoding each volume of a reference once, for several distorted videos that pass it at about the same time."""

import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from deepvque.features.cpu.encoder import Encoded
from deepvque.features.cpu.extractor import Extractor, Measurement
from deepvque.features.cpu.workspace import Workspace
from deepvque.video.picture import FramePair

KEPT_VOLUMES = 6  # a video that falls further behind encodes the volume again, to the same numbers


@dataclass
class _Slot:
    workspace: Workspace
    encoded: Encoded | None = None
    users: int = 0
    encoding: threading.Lock = field(default_factory=threading.Lock)


class SharingExtractor:
    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor
        self._slots: dict[Hashable, _Slot] = {}  # oldest first
        self._lock = threading.Lock()

    def measure(self, volume: Sequence[FramePair], form: Hashable) -> Measurement:
        """Volumes of one `form` and the same reference keys must have the same reference pictures."""
        if any(pair.reference_key is None for pair in volume):
            return self._extractor.measure(volume)
        with self._lock:
            key = form, *(pair.reference_key for pair in volume)
            if key not in self._slots:
                self._slots[key] = _Slot(self._free_workspace())
            slot = self._slots[key]
            slot.users += 1
        try:
            with slot.encoding:
                encoded = slot.encoded = slot.encoded or self._extractor.encode_reference(volume, slot.workspace)
            return self._extractor.compare(encoded, volume)
        finally:
            with self._lock:
                slot.users -= 1

    def _free_workspace(self) -> Workspace:
        idle = [key for key, slot in self._slots.items() if not slot.users]
        return self._slots.pop(idle[0]).workspace if idle and len(self._slots) >= KEPT_VOLUMES else Workspace({})
