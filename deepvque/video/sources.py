"""Opening any source as a stream of pictures."""

import os
import sys
from collections.abc import Generator, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np

from deepvque.errors import InputError
from deepvque.video.picture import Picture, Plane
from deepvque.video.report import InputInfo

Source = str | os.PathLike[str] | BinaryIO | np.ndarray | Iterable[np.ndarray]


def _from_rgb(rgb: np.ndarray, peak: float) -> Picture:
    height, width = rgb.shape[:2]
    kr, kb = (0.2126, 0.0722) if width >= 1280 or height > 576 else (0.299, 0.114)
    luma = np.array([kr, 1 - kr - kb, kb])
    matrix = np.stack([219 * luma, 112 * ([0, 0, 1] - luma) / (1 - kb), 112 * ([1, 0, 0] - luma) / (1 - kr)])
    mixed = (matrix * 256 / peak).astype(np.float32) @ rgb.reshape(-1, 3).astype(np.float32).T
    mixed += np.array([[16], [128], [128]], np.float32) * 256 + 0.5
    return Picture(*(Plane(plane, width, 1 / 256) for plane in mixed.astype(np.uint16).reshape(3, height, width)))


def _from_array(frame: np.ndarray) -> Picture:
    peak = 1.0 if frame.dtype.kind == "f" else np.iinfo(frame.dtype).max
    return _from_rgb(frame if frame.ndim == 3 else np.dstack([frame] * 3), peak)


def _from_frame(frame: av.VideoFrame) -> Picture:
    name, bits = frame.format.name, frame.format.components[0].bits
    if not (name.startswith("yuv") and frame.format.is_planar):
        return _from_array(frame.to_ndarray(format="rgb24"))
    planes = []
    for plane, span, zero, code in zip(frame.planes, (219, 224, 224), (16, 128, 128), (0, 1, 1), strict=False):
        samples = np.frombuffer(memoryview(plane), np.uint8 if bits == 8 else np.uint16).reshape(plane.height, -1)
        if frame.color_range == 2:
            gain = span / (2**bits - 1)
            planes.append(Plane(samples, plane.width, gain, zero - code * gain * 2 ** (bits - 1)))
        else:
            planes.append(Plane(samples, plane.width, 2.0 ** (8 - bits)))
    return Picture(*planes)


class Reader:
    def __init__(self, source: Source, role: str) -> None:
        self.source = source
        self.name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"the {role}"
        self.fps: float | None = None
        self.pix_fmt = "array"
        self.expected_frames: int | None = None
        self.size = (0, 0)

    def info(self) -> InputInfo:
        return InputInfo(self.name, *self.size, self.fps, self.pix_fmt)

    def pictures(self) -> Generator[Picture]:
        source = self.source
        if isinstance(source, np.ndarray) and (source.ndim == 2 or (source.ndim == 3 and source.shape[2] == 3)):
            source = [source]
        try:
            with ExitStack() as stack:
                if isinstance(source, str | os.PathLike):
                    source = sys.stdin.buffer if source == "-" else stack.enter_context(Path(source).open("rb"))
                if hasattr(source, "read"):
                    container = stack.enter_context(
                        av.open(source, "r", container_options={"protocol_whitelist": "none"})
                    )
                    if not container.streams.video or container.format.name == "tty":
                        raise InputError(f"{self.name} holds no video")
                    stream = container.streams.video[0]
                    stream.codec_context.thread_count = 1
                    self.fps = float(stream.guessed_rate or 25)
                    self.pix_fmt = str(stream.codec_context.pix_fmt)
                    self.expected_frames = stream.frames or None
                    pictures = map(_from_frame, container.decode(stream))
                else:
                    pictures = map(_from_array, source)
                for picture in pictures:
                    self.size = (picture.width, picture.height)
                    yield picture
        except (av.FFmpegError, OSError) as error:
            raise InputError(f"cannot read {self.name}: {error.strerror}") from error
