"""A generated clip and an encode of it, for trying the tool with no footage at hand."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from deepvque.errors import InputError
from deepvque.files import staged

SOURCE, ENCODE = "source.mp4", "encode.mp4"
_CRF_OF = {SOURCE: 12, ENCODE: 34}  # as good as lossless, and plainly damaged
_WIDTH, _HEIGHT = 960, 540
_FRAMES = 48
_FPS = 24
# Sea, shore, forest, rock and snow, by altitude.
_ALTITUDES = (-2.0, -0.35, -0.25, 0.1, 0.9, 1.5, 1.9)
_COLOURS = ((8, 30, 90), (50, 130, 180), (215, 200, 140), (70, 140, 60), (45, 85, 45), (130, 115, 100), (245, 245, 250))


def write_demo_pair(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in _CRF_OF:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already: choose another folder")
    for name, crf in _CRF_OF.items():
        with staged(folder / name) as draft, draft.open("wb") as file, av.open(file, "w") as container:
            stream = container.add_stream("libx264", rate=_FPS, options={"crf": str(crf), "preset": "veryfast"})
            codec = stream.codec_context
            codec.width, codec.height = _WIDTH, _HEIGHT
            codec.thread_count = 1  # so that every machine writes the same file
            for frame in _flight():
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            container.mux(stream.encode())


def _flight() -> Iterator[np.ndarray]:
    """Over a shaded fractal landscape."""
    shape = _HEIGHT + 2 * _FRAMES, _WIDTH + 4 * _FRAMES
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    white_noise = np.fft.rfft2(np.random.default_rng(3).normal(size=shape))
    altitude = np.fft.irfft2(white_noise / (frequency + 0.003) ** 2.1, shape)  # numbers that look like hills
    altitude = (altitude - altitude.mean()) / altitude.std()
    light = 1 + 4 * np.gradient(np.maximum(altitude, _ALTITUDES[1]), axis=1)
    colour = np.stack([np.interp(altitude, _ALTITUDES, channel) for channel in zip(*_COLOURS, strict=True)], axis=-1)
    land = (colour * light[..., None]).clip(0, 255).astype(np.uint8)
    for index in range(_FRAMES):
        yield land[2 * index :, 4 * index :][:_HEIGHT, :_WIDTH].copy()
