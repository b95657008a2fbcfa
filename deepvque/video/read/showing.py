"""From decoded frames to those that a file says to show: with their alpha, and without their margins."""

from collections.abc import Iterator
from dataclasses import replace

import av
import numpy as np

from deepvque.errors import InputError
from deepvque.video.convert.geometry import crop_plane
from deepvque.video.frame import Frame, Header, Margins, check_size
from deepvque.video.options import Crop
from deepvque.video.picture import MAX_SIDE, Plane
from deepvque.video.read.unpack import plane_view

_WEBM_ALPHA_ID = (1).to_bytes(8)  # begins a block's addition


def without_margins(frame: Frame, margins: Margins, header: Header) -> Frame:
    """As ffmpeg does it, which moves each edge up or left to a whole chroma sample."""
    if not any(margins):
        return frame
    form, luma = frame.format, frame.planes[0]
    across = max(round(luma.width / plane.width) for plane in frame.planes)
    down = max(round(luma.height / plane.height) for plane in frame.planes)
    width, height = form.width - margins.left - margins.right, form.height - margins.top - margins.bottom
    if not header.is_picture_format:  # a picture's encoder uses the crop to give 4:2:0 an odd size
        width, height = width - width % across, height - height % down
    check_size(f"{header.name}, as its container crops it,", max(width, 0), max(height, 0))
    crop = Crop(width, height, margins.left - margins.left % across, margins.top - margins.top % down)
    header.note(f"cropped from {form.width}x{form.height} to {crop}, as its container asks")
    planes = tuple(crop_plane(plane, crop, luma) for plane in frame.planes)
    removed = Margins(crop.left, crop.top, form.width - crop.left - width, form.height - crop.top - height)
    form = replace(form, width=width, height=height, margins=Margins() if header.is_picture_format else removed)
    return replace(frame, planes=planes, format=form)


def with_alpha_track(frames: Iterator[Frame], alphas: Iterator[Frame], name: str) -> Iterator[Frame]:
    for frame in frames:
        alpha = next(alphas, None)
        if alpha is None or (alpha.format.width, alpha.format.height) != (frame.format.width, frame.format.height):
            raise InputError(f"{name} is damaged: its transparency does not fit its pictures; encode it again")
        bits, opaque = alpha.format.bits, 2**frame.format.bits - 1
        clear, solid = (16 << bits - 8, 235 << bits - 8) if alpha.format.range == "limited" else (0, 2**bits - 1)
        plane = alpha.planes[0]
        if (clear, solid) != (0, opaque):
            cover = ((plane.levels() - clear) / (solid - clear)).clip(0, 1)
            plane = Plane(np.rint(cover * opaque).astype(frame.planes[0].samples.dtype), plane.width)
        yield _with_alpha(frame, plane)


class WebmAlpha:
    """WebM keeps alpha as a second VP8 or VP9 stream, whose packets are attached to the first one's."""

    def __init__(self, codec_name: str) -> None:
        self._decoder = av.CodecContext.create(codec_name, "r")
        self._decoder.thread_count = 1
        self._decoder.options = {"max_pixels": str(MAX_SIDE**2)}
        self._plane: Plane | None = None

    def see_packet(self, packet: av.Packet) -> None:
        addition = bytes(packet.get_sidedata("matroska_block_additional") or b"")
        if addition.startswith(_WEBM_ALPHA_ID):
            assert isinstance(self._decoder, av.VideoCodecContext)
            for decoded in self._decoder.decode(av.Packet(addition.removeprefix(_WEBM_ALPHA_ID))):
                plane = plane_view(decoded.planes[0], np.uint8 if decoded.format.components[0].bits == 8 else np.uint16)
                self._plane = Plane(plane.samples.copy(), plane.width)

    def added_to(self, frame: Frame) -> Frame:
        fits = self._plane and (self._plane.width, self._plane.height) == (frame.format.width, frame.format.height)
        return _with_alpha(frame, self._plane) if self._plane and fits else frame


def _with_alpha(frame: Frame, alpha: Plane) -> Frame:
    return replace(frame, planes=(*frame.planes, alpha), format=replace(frame.format, has_alpha=True))
