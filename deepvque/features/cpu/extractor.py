"""Measuring volumes on the CPU, for one encode or for several that share the work on their reference."""

import threading
from collections.abc import Hashable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from deepvque.features.architecture import Architecture, Size
from deepvque.features.cpu.bench import Bench
from deepvque.features.cpu.distance import MaskedDistance, PlainDistance, distance_of
from deepvque.features.cpu.encoder import Encoded, Encoder
from deepvque.features.cpu.ms_ssim import Terms, ms_ssim_terms
from deepvque.features.cpu.resample import native_lumas
from deepvque.features.cpu.sliding import Features, Slider, band_rows
from deepvque.features.cpu.workspace import Workspace
from deepvque.features.extractor import Extractor, Measurement, Volume, change_shares, first_judged
from deepvque.video.picture import FramePair

_NO_SHARES = np.empty(0, np.float32)
_KEPT_VOLUMES = 6  # an encode that falls further behind has the reference encoded again, to the same numbers


class Comparison(NamedTuple):
    """What a distance is taken between."""

    reference: Features
    distorted: Features
    ms_ssim_terms: Terms
    viewing_size: Size

    @property
    def ms_ssim(self) -> np.ndarray:
        return self.ms_ssim_terms.product()


class _Measured(NamedTuple):
    """Of a volume, or of one frame of it."""

    ms_ssim_terms: Terms
    distances: np.ndarray
    errors: list[np.ndarray]
    viewing_size: Size

    def copy(self) -> "_Measured":
        terms = Terms(self.ms_ssim_terms.similarities.copy(), self.ms_ssim_terms.weights)
        return _Measured(terms, self.distances.copy(), [error.copy() for error in self.errors], self.viewing_size)


def _in_a_row(frames: list[Features]) -> Features:
    return {tap: np.concatenate([frame[tap] for frame in frames]) for tap in frames[0]}


def _joined(parts: list[_Measured]) -> Measurement:
    terms, distances, errors, sizes = zip(*parts, strict=True)
    by_tap = [np.concatenate(of_tap) for of_tap in zip(*errors, strict=True)]
    return Measurement(Terms.joined(terms).product(), np.concatenate(distances), by_tap, sizes[0])


class CpuExtractor(Extractor):
    def __init__(self, architecture: Architecture, weights: dict[str, np.ndarray]) -> None:
        self._architecture = architecture
        self._weights = weights
        self._encode = Encoder(architecture, weights)
        self._workspace = Workspace()
        self._idle: list[Bench] = []  # the latest is the likeliest to be in the CPU's cache

    @cached_property
    def _distance(self) -> MaskedDistance | PlainDistance:
        """Late, because training needs the features before there is a distance."""
        return distance_of(self._architecture, self._weights)

    def measure(self, volumes: Sequence[Volume], reference_form: Hashable = None) -> list[Measurement]:
        if isinstance(self._distance, PlainDistance):  # it is NumPy's, which cannot be replayed
            return [self.measurement(self.comparison(volume)) for volume in volumes]
        try:
            bench = self._idle.pop()
        except IndexError:
            bench = Bench()
        measurements = [_joined(self._parts(volume, bench)) for volume in volumes]
        self._idle.append(bench)
        return measurements

    def sharing(self) -> Extractor:
        """A sliding encoder takes both pictures at once, which is quicker than keeping the reference's features."""
        return self if self._architecture.sliding else _SharingExtractor(self)

    def encode_reference(self, volume: Volume, workspace: Workspace) -> Encoded:
        return self._encode([pair.reference for pair in volume], workspace, "reference")

    def comparison(self, volume: Volume, reference: Encoded | None = None) -> Comparison:
        """Its arrays last until this thread's next."""
        if not self._architecture.sliding:
            return self._compared(volume, self._workspace, reference)
        self._slider(volume[0], self._workspace).start()
        references, copies, terms = [], [], []
        for pair, share in self._judged(volume):
            slider = self._slider(pair, self._workspace)
            details, layers = slider.bands(share, slider.size[0])
            references.append(deepcopy(details.reference | layers.reference))
            copies.append(deepcopy(details.distorted | layers.distorted))
            terms.append(self._ms_ssim([pair], [slider.lumas], self._workspace))
        return Comparison(_in_a_row(references), _in_a_row(copies), Terms.joined(terms), slider.size)

    def measurement(self, found: Comparison) -> Measurement:
        return _joined([self._measured(found)])

    def _parts(self, volume: Volume, bench: Bench) -> list[_Measured]:
        if not self._architecture.sliding:
            return [bench.run(self._whole_volume, volume, _NO_SHARES)]
        bench.run(self._frame_before, volume[:1], _NO_SHARES)
        return [bench.run(self._next_frame, [pair], share).copy() for pair, share in self._judged(volume)]

    def _judged(self, volume: Volume) -> Iterable[tuple[FramePair, np.ndarray]]:
        first = first_judged(volume, self._architecture)
        return zip(volume[first:], change_shares(volume)[first:, None], strict=True)

    def _slider(self, pair: FramePair, workspace: Workspace) -> Slider:
        return Slider(self._architecture, self._encode, pair, workspace)

    def _frame_before(self, pairs: Volume, _share: np.ndarray, workspace: Workspace) -> None:
        self._slider(pairs[0], workspace).start()

    def _next_frame(self, pairs: Volume, share: np.ndarray, workspace: Workspace) -> _Measured:
        distance, slider = self._distance, self._slider(pairs[0], workspace)
        assert isinstance(distance, MaskedDistance)
        tallies = distance.tallies([(1, *tap.cells(slider.size)) for tap in self._architecture.taps()])
        for band in slider.bands(share, band_rows(self._architecture, slider.size)):
            distance.add(tallies, *band, workspace)
        terms, errors = self._ms_ssim(pairs, [slider.lumas], workspace), distance.finished(tallies)
        return _Measured(terms, distance.pooled(errors, slider.size), errors, slider.size)

    def _whole_volume(self, volume: Volume, _shares: np.ndarray, workspace: Workspace) -> _Measured:
        return self._measured(self._compared(volume, workspace))

    def _compared(self, volume: Volume, workspace: Workspace, reference: Encoded | None = None) -> Comparison:
        reference = reference or self.encode_reference(volume, workspace)
        distorted = self._encode([pair.distorted for pair in volume], workspace, "distorted")
        terms = self._ms_ssim(volume, list(zip(reference.luma, distorted.luma, strict=True)), workspace)
        return Comparison(reference.features, distorted.features, terms, reference.luma.shape[1:])

    def _ms_ssim(self, pairs: Volume, lumas: list[tuple[np.ndarray, np.ndarray]], workspace: Workspace) -> Terms:
        """`lumas` are their signals at the viewing size."""
        picture = pairs[0].reference
        is_native = self._architecture.native_ms_ssim and lumas[0][0].shape != (picture.height, picture.width)
        native = (native_lumas(pair.reference, pair.distorted, workspace) for pair in pairs)
        coarse = self._architecture.coarse_ms_ssim
        return ms_ssim_terms(native if is_native else lumas, len(pairs), workspace, coarse=coarse)

    def _measured(self, found: Comparison) -> _Measured:
        errors = self._distance.errors(found.reference, found.distorted)
        size = found.viewing_size
        return _Measured(found.ms_ssim_terms, self._distance.pooled(errors, size), errors, size)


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
            found = self._extractor.comparison(volume, self._encoded_once(slot, volume))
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
