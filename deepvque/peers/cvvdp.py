"""ColorVideoVDP's JOD for each frame, from the optional `cvvdp` package, on frames that our reader paired."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pycvvdp
import torch
from pycvvdp.video_source import video_source_dm
from pycvvdp.vq_metric import vq_exception

from deepvque.errors import InputError
from deepvque.video import FramePair, Picture
from deepvque.video.convert.primaries import to_rgb
from deepvque.video.convert.ycbcr import KNOWN_MATRICES
from deepvque.video.tags import DOLBY_VISION_5


class ColorVideoVDP:
    def __init__(self, display: str) -> None:
        try:
            self._metric = pycvvdp.cvvdp(display, quiet=True)
        except vq_exception as error:
            raise InputError(f"cvvdp has no display {display!r}; `cvvdp --display ?` lists them") from error

    @torch.no_grad()
    def per_frame(self, pairs: Iterator[FramePair], count: int, fps: float) -> np.ndarray:
        """A frame's JOD is that of a video whose frames all have its errors, flicker included."""
        _, details = self._metric.predict_video_source(_Stream(pairs, count, fps, self._metric.display_photometry))
        errors = torch.as_tensor(details["Q_per_ch"][0], device=self._metric.device)  # [channel, frame, band]
        # Each frame becomes a batch's video of two frames, because a video of one is scored as a still picture.
        videos = errors.permute(1, 0, 2)[:, :, None].expand(-1, -1, min(count, 2), -1)
        return self._metric.do_pooling_and_jods(videos).reshape(-1).cpu().numpy().astype(float)


class _Stream(video_source_dm):
    """The metric asks for frames in order, so only one pair is held."""

    def __init__(self, pairs: Iterator[FramePair], count: int, fps: float, display: Any) -> None:
        super().__init__(display_photometry=display)
        self._pairs, self._count, self._fps = pairs, count, fps
        self._pair, self._position = next(pairs), 0

    def get_video_size(self) -> tuple[int, int, int]:
        return self._pair.reference.height, self._pair.reference.width, self._count

    def get_batch_size(self) -> int:
        return 1

    def get_frames_per_second(self) -> float:
        return self._fps

    def get_test_frame(self, frame: int, device: Any, colorspace: str) -> torch.Tensor:
        return self._shown(self._pair_at(frame).distorted, device, colorspace)

    def get_reference_frame(self, frame: int, device: Any, colorspace: str) -> torch.Tensor:
        return self._shown(self._pair_at(frame).reference, device, colorspace)

    def _pair_at(self, frame: int) -> FramePair:
        while self._position < frame:
            self._pair, self._position = next(self._pairs), self._position + 1
        return self._pair

    def _shown(self, picture: Picture, device: Any, colorspace: str) -> torch.Tensor:
        colour = picture.colour
        if colour and (colour.matrix not in KNOWN_MATRICES or colour.transfer == DOLBY_VISION_5):
            raise InputError(
                "cvvdp needs RGB, which is not made here from Dolby Vision profile 5, ICtCp, YCgCo or constant "
                "luminance; convert the videos, or name the other metrics with --metric"
            )
        frame = torch.as_tensor(to_rgb(picture), device=device).permute(2, 0, 1)[None, :, None]
        return self.apply_dm_and_color_transform(frame, colorspace)
