"""Pictures as the arrays that an encoder stream reads."""

from collections.abc import Sequence

import numpy as np

from deepvque.features.architecture import Size, Stream
from deepvque.features.resample import resample
from deepvque.features.workspace import Workspace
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
