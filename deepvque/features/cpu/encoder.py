"""The autoencoder's encoding half, on the CPU."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deepvque.features.architecture import FINE_TAP, Architecture
from deepvque.features.cpu.convolution import Convolution
from deepvque.features.cpu.signals import fine_signal, stream_signal
from deepvque.features.cpu.texture import texture
from deepvque.features.cpu.workspace import Workspace
from deepvque.video.picture import Picture


@dataclass(frozen=True)
class Encoded:
    luma: np.ndarray  # (frames, rows, columns) at the viewing size
    taps: list[np.ndarray]  # (frames, rows, columns, channels) of cells


class Encoder:
    def __init__(self, architecture: Architecture, weights: dict[str, np.ndarray]) -> None:
        self._architecture = architecture
        self._streams = {
            stream: [
                Convolution(
                    layer,
                    weights[f"{stream.name}.encoder.{depth}.weight"],
                    weights[f"{stream.name}.encoder.{depth}.bias"],
                    planes=1 if depth else len(stream.planes),
                )
                for depth, layer in enumerate(stream.layers)
            ]
            for stream in architecture.streams
        }

    def __call__(self, volume: Sequence[Picture], workspace: Workspace, role: str) -> Encoded:
        """The arrays live in the workspace, until this thread next encodes for the same role."""
        size = self._architecture.viewing_size(volume[0].height, volume[0].width)
        signals, features = [], {}
        for stream, convolutions in self._streams.items():
            signals.append(stream_signal(volume, stream, size, workspace, role))
            cells = signals[-1][..., None]
            for depth, convolution in enumerate(convolutions):
                cells = convolution(cells, workspace, role)
                features[f"{stream.name}.{depth}"] = cells[:, 0]
        if self._architecture.fine_step:
            first_layer = self._streams[self._architecture.streams[0]][0]
            bands = fine_signal(volume, self._architecture, size, workspace)
            features[FINE_TAP] = first_layer(bands[..., None], workspace, f"fine {role}")[:, 0]
        features |= {one.name: texture(features[one.source], one.window) for one in self._architecture.textures}
        return Encoded(signals[0][:, 0], [features[tap.name] for tap in self._architecture.taps()])
