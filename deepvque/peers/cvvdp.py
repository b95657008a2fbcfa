"""ColorVideoVDP's JOD for each frame, from the optional `cvvdp` package."""

from typing import Any

import numpy as np
import pycvvdp
import torch
from pycvvdp.cvvdp_metric import cvvdp_frame_buffers
from pycvvdp.video_source import video_source_dm
from pycvvdp.vq_metric import vq_exception

from deepvque.errors import InputError
from deepvque.peers import Footage, Peer
from deepvque.video import Picture
from deepvque.video.convert.primaries import to_rgb
from deepvque.video.convert.ycbcr import KNOWN_MATRICES
from deepvque.video.tags import DOLBY_VISION_5

# What the package passes on for a video: sustained and transient, and with them two of colour.
_TEMPORAL_CHANNELS, _CHANNELS, _COLOUR_SPACE = 2, 4, "DKLd65"


def metric_for(display: str) -> Any:
    try:
        return pycvvdp.cvvdp(display, quiet=True)
    except vq_exception as error:
        raise InputError(f"cvvdp has no display {display!r}; `cvvdp --display ?` lists them") from error


class CvvdpPeer(Peer):
    """A frame's JOD is that of a video whose frames all have its errors, flicker included.

    The package's own loop must know a video's length first, so its steps are called here, a frame at a time.
    """

    def __init__(self, display: str, footage: Footage, every: int) -> None:
        self._metric = metric_for(display)
        self._source = _LatestPair(footage, self._metric.display_photometry)
        self._recent_frames = cvvdp_frame_buffers()
        self._every = every
        self._count = 0
        self._jod_as_still = np.nan
        self._jods: list[float] = []

    @torch.no_grad()
    def add(self, reference: Picture, distorted: Picture) -> None:
        metric, source = self._metric, self._source
        source.reference, source.distorted = reference, distorted
        if not self._count:
            self._start()
        filtered = metric.read_block_of_frames(source, _CHANNELS, self._recent_frames, 1, _COLOUR_SPACE, self._count, 1)
        if self._count % self._every == 0:
            size = source.get_video_size()
            errors, _ = metric.process_block_of_frames(filtered, size, _TEMPORAL_CHANNELS, metric.lpyr, False)
            twice = errors.expand(-1, -1, 2, -1)  # [batch, channel, frame, band]; one frame would count as a still
            self._jods.append(float(metric.do_pooling_and_jods(twice)))
        self._count += 1

    def finish(self) -> np.ndarray:
        return np.array(self._jods if self._count > 1 else [self._jod_as_still])

    def _start(self) -> None:
        """Score the first pair as a still, which also builds the pyramid, and then make ready for a video."""
        self._jod_as_still = float(self._metric.predict_video_source(self._source)[0])
        self._source.is_video = True
        self._metric.F, _ = self._metric.get_temporal_filters(self._source.get_frames_per_second())
        self._metric.filter_len = self._metric.F[0].numel()


class _LatestPair(video_source_dm):
    """Whichever frame the metric asks for, it is the latest: its temporal filters look only back."""

    reference: Picture
    distorted: Picture
    is_video = False

    def __init__(self, footage: Footage, display: Any) -> None:
        super().__init__(display_photometry=display)
        self._footage = footage

    def get_video_size(self) -> tuple[int, int, int]:
        width, height = self._footage.size
        return height, width, 2 if self.is_video else 1

    def get_batch_size(self) -> int:
        return 1

    def get_frames_per_second(self) -> float:
        return self._footage.fps

    def get_test_frame(self, frame: int, device: Any, colorspace: str) -> torch.Tensor:
        return self._shown(self.distorted, device, colorspace)

    def get_reference_frame(self, frame: int, device: Any, colorspace: str) -> torch.Tensor:
        return self._shown(self.reference, device, colorspace)

    def _shown(self, picture: Picture, device: Any, colorspace: str) -> torch.Tensor:
        colour = picture.colour
        if colour and (colour.matrix not in KNOWN_MATRICES or colour.transfer == DOLBY_VISION_5):
            raise InputError(
                "cvvdp needs RGB, which is not made here from Dolby Vision profile 5, ICtCp, YCgCo or constant "
                "luminance; convert the videos, or name the other metrics with --metric"
            )
        frame = torch.as_tensor(to_rgb(picture), device=device).permute(2, 0, 1)[None, :, None]
        return self.apply_dm_and_color_transform(frame, colorspace)
