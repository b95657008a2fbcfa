"""Comparing a video frame by frame, for a sliding encoder, in pieces that stay in the CPU's cache."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from deepvque.features.architecture import Architecture, Size, Stream
from deepvque.features.cpu.detail import detail_features
from deepvque.features.cpu.encoder import Encoder
from deepvque.features.cpu.resample import resample
from deepvque.features.cpu.workspace import Workspace
from deepvque.kernels import kernel
from deepvque.video.picture import FramePair

Features = dict[str, np.ndarray]  # by tap: (frames, rows, columns, channels) of cells
_ROLES = "reference", "distorted"
_BAND_PIXELS = 24_000  # their signals and features take about half a megabyte


class Band(NamedTuple):
    reference: Features
    distorted: Features
    top: int  # its first row at the viewing size


def band_rows(architecture: Architecture, size: Size) -> int:
    """All the rows, unless every cell depends on its own rows alone."""
    if any(layer.kernel[1] > layer.stride[1] for stream in architecture.streams for layer in stream.layers[1:]):
        return size[0]
    unit = math.lcm(*(tap.cell[1] for tap in [*architecture.layer_taps().values(), *architecture.taps()]))
    return unit * max(_BAND_PIXELS // size[1] // unit, 1)


class Slider:
    """The signals of a pair and of the one before it, which are kept in the workspace from one pair to the next."""

    def __init__(self, architecture: Architecture, encoder: Encoder, pair: FramePair, workspace: Workspace) -> None:
        self._architecture = architecture
        self._encoder = encoder
        self._pair = pair
        self._workspace = workspace
        self.size = architecture.viewing_size(pair.reference.height, pair.reference.width)
        self._signals = {stream: self._signals_of(stream) for stream in architecture.streams}

    def _signals_of(self, stream: Stream) -> np.ndarray:
        """(roles, frames, planes, rows, columns), where the last frame is the present one."""
        frames = stream.layers[0].kernel[0]
        return self._workspace.array(stream, len(_ROLES), frames, len(stream.planes), *stream.size(self.size))

    @property
    def lumas(self) -> tuple[np.ndarray, np.ndarray]:
        reference, distorted = self._signals[self._architecture.streams[0]][:, -1, 0]
        return reference, distorted

    def start(self) -> None:
        """Take the pair as the one before the next."""
        for stream, signals in self._signals.items():
            for picture, signal in zip((self._pair.reference, self._pair.distorted), signals, strict=True):
                for name, out in zip(stream.planes, signal[0], strict=True) if stream.reads_two_frames else ():
                    resample(getattr(picture, name), out, self._workspace)

    def bands(self, share: np.ndarray, rows: int) -> Iterator[Band]:
        """The details, and then the encoder's features of so many rows at a time, which last until the next rows'."""
        yield self._shrink()
        self._encoder.set_in_motion(share, self._workspace)
        for top in range(0, self.size[0], rows):
            band = range(top, min(top + rows, self.size[0]))
            reference, distorted = (
                self._encoder.band([both[side] for both in self._signals.values()], band, self._workspace, role)
                for side, role in enumerate(_ROLES)
            )
            yield Band(reference, distorted, top)
        for stream, signals in self._signals.items():
            for signal in signals if stream.reads_two_frames else ():
                _copy(signal[1].ravel(), signal[0].ravel())

    def _shrink(self) -> Band:
        """Fill in the present signals, and measure the details on the way."""
        largest_first = sorted(self._signals, key=lambda stream: stream.reduction)
        places = [
            (name, list(self._signals[stream][:, -1, number]))
            for stream in largest_first
            for number, name in enumerate(stream.planes)
        ]
        planes = {name: [getattr(self._pair.reference, name), getattr(self._pair.distorted, name)] for name in "yuv"}
        details = Band({}, {}, 0)
        for detail in self._architecture.details:
            features, halved = detail_features(self._pair, detail, self.size, dict(places[::-1]), self._workspace)
            details.reference[detail.tap().name], details.distorted[detail.tap().name] = features
            planes |= halved
        for name, outs in places:
            for plane, out in zip(planes[name], outs, strict=True):
                resample(plane, out, self._workspace)
        return details


@kernel
def _copy(values: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(values)):
        out[at] = values[at]
