"""Pictures as the arrays that an encoder stream reads."""

from collections.abc import Sequence

import numpy as np

from deepvque.features.architecture import FINE_TAP, Architecture, Size, Stream
from deepvque.features.cpu.resample import resample, resample_rows
from deepvque.features.cpu.workspace import Workspace
from deepvque.video.picture import Picture


def stream_signal(
    pictures: Sequence[Picture], stream: Stream, viewing_size: Size, workspace: Workspace, role: str = ""
) -> np.ndarray:
    """(frames, planes, rows, columns), held in the workspace."""
    signal = workspace.array((stream.name, role), len(pictures), len(stream.planes), *stream.size(viewing_size))
    for picture, frame in zip(pictures, signal, strict=True):
        for name, out in zip(stream.planes, frame, strict=True):
            resample(getattr(picture, name), out, workspace)
    return signal


def fine_rows(architecture: Architecture, height: int) -> np.ndarray:
    """Of a picture `height` rows high, those that the fine tap reads: a band from the middle of each stretch."""
    band = architecture.streams[0].layers[0].stride[1]
    stretch = band * architecture.fine_step
    starts = np.minimum(np.arange(0, height, stretch) + architecture.fine_step // 2 * band, height - band)
    return (starts[:, None] + np.arange(band)).ravel()


def fine_signal(
    pictures: Sequence[Picture], architecture: Architecture, viewing_size: Size, workspace: Workspace
) -> np.ndarray:
    """Bands of luma at twice the viewing size, as (frames, 1, rows, columns) in the workspace."""
    height, width = 2 * viewing_size[0], 2 * viewing_size[1]
    rows = fine_rows(architecture, height)
    signal = workspace.array(FINE_TAP, len(pictures), 1, len(rows), width)
    for picture, (out,) in zip(pictures, signal, strict=True):
        resample_rows(picture.y, height, rows, out)
    return signal
