"""Raw video, which has no header: the user's description is checked as far as the bytes allow."""

from pathlib import Path

import av
import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import Frame, check_size
from deepvque.video.options import InputSettings, VideoOptions
from deepvque.video.read.bytestream import ByteStream
from deepvque.video.read.containers import is_container

DEFAULT_PIX_FMT = "yuv420p"
_SUFFIX_PIX_FMTS = {
    **{f".{name}": name for name in ("nv12", "nv21", "gray", "rgba", "bgra")},
    ".i420": "yuv420p",
    ".i422": "yuv422p",
    ".i444": "yuv444p",
    ".p010": "p010le",
    ".rgb": "rgb24",
    ".bgr": "bgr24",
    ".yuyv": "yuyv422",
    ".yuy2": "yuyv422",
    ".uyvy": "uyvy422",
}
RAW_SUFFIXES = (".yuv", ".raw", *_SUFFIX_PIX_FMTS)


def raw_pix_fmt(suffix: str, settings: InputSettings) -> str:
    return settings.raw_pix_fmt or _SUFFIX_PIX_FMTS.get(suffix.lower(), DEFAULT_PIX_FMT)


def with_own_pix_fmt(options: VideoOptions, reference_name: str, distorted_name: str) -> VideoOptions:
    """--pix-fmt describes both inputs, but of a.yuv and b.nv12 it is meant for the one whose suffix says nothing."""
    reference, distorted = (Path(name).suffix.lower() for name in (reference_name, distorted_name))
    if reference == distorted or reference not in RAW_SUFFIXES or distorted not in _SUFFIX_PIX_FMTS:
        return options
    # A suffix gives way to a format of its own kind, as .gray does to gray10le.
    if options.get("distorted_pix_fmt") or str(options.get("pix_fmt")).startswith(distorted[1:]):
        return options
    return options | {"distorted_pix_fmt": _SUFFIX_PIX_FMTS[distorted]}


def raw_demuxer_options(stream: ByteStream, name: str, settings: InputSettings) -> dict[str, str] | None:
    """The options of FFmpeg's rawvideo demuxer, or None if the stream is not raw."""
    described = settings.raw_size is not None and stream.suffix in ("", ".bin", ".dat", ".fifo", ".pipe")
    if not (described or stream.suffix in RAW_SUFFIXES) or is_container(stream.head):
        return None
    if settings.raw_size is None:
        raise InputError(f"{name} is raw video, which does not state its size; give --size, --pix-fmt and --fps")
    width, height = settings.raw_size
    check_size(name, width, height)
    return {"video_size": f"{width}x{height}", "pixel_format": raw_pix_fmt(stream.suffix, settings)}


def count_raw_frames(size: int, name: str, options: dict[str, str]) -> int:
    width, height = map(int, options["video_size"].split("x"))
    encoder = av.CodecContext.create("rawvideo", "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width, encoder.height, encoder.pix_fmt = width, height, options["pixel_format"]
    frame_bytes = encoder.encode(av.VideoFrame(width, height, options["pixel_format"]))[0].size
    if size % frame_bytes:
        raise InputError(
            f"{name} holds {size / frame_bytes:.3f} frames of {width}x{height} {options['pixel_format']} "
            f"({size} bytes, {frame_bytes} a frame): it is truncated, or --size or --pix-fmt is wrong"
        )
    return size // frame_bytes


def check_raw_depth(frame: Frame, name: str) -> None:
    """Refuse a wrong bit depth, which the file's length cannot show."""
    form, samples = frame.format, frame.planes[0].samples[:, : frame.planes[0].width]
    if 8 < form.bits < 16 and samples.max() >> form.bits:
        raise InputError(f"{name} has samples too large for {form.pix_fmt}; check --pix-fmt")
    if form.bits == 8 and form.width % 2 == 0 and samples[:, 1::2].max() < 16 <= np.median(samples[:, ::2]):
        raise InputError(f"{name} has two bytes a sample, unlike {form.pix_fmt}; try --pix-fmt yuv420p10le")
