"""Raw video, which has no header: the user's description is checked as far as the bytes allow."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import Frame, check_size
from deepvque.video.options import InputSettings, VideoOptions
from deepvque.video.read.bytestream import ByteStream
from deepvque.video.read.containers import is_container

_DEFAULT_PIX_FMT = "yuv420p"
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
_NEUTRAL_SUFFIXES = ("", ".bin", ".dat", ".fifo", ".pipe")  # raw only if a size is given
_FRAMES_CHECKED = 30  # for a wrong depth: enough to get past a fade from black
_HIGH_BYTE_LIMIT = 16  # the high byte of a sample of up to 12 bits lies below it, and 8-bit black does not


class RawFormat(NamedTuple):
    width: int
    height: int
    pix_fmt: str

    def __str__(self) -> str:
        return f"{self.width}x{self.height} {self.pix_fmt}"


def raw_pix_fmt(suffix: str, settings: InputSettings) -> str:
    return settings.raw_pix_fmt or _SUFFIX_PIX_FMTS.get(suffix.lower(), _DEFAULT_PIX_FMT)


def with_own_pix_fmt(options: VideoOptions, reference_name: str, distorted_name: str) -> VideoOptions:
    """--pix-fmt describes both inputs, but of a.yuv and b.nv12 it is meant for the one whose suffix says nothing."""
    reference, distorted = (Path(name).suffix.lower() for name in (reference_name, distorted_name))
    given = options.get("pix_fmt")
    if not given or options.get("distorted_pix_fmt"):
        return options
    if reference == distorted or reference not in RAW_SUFFIXES or distorted not in RAW_SUFFIXES:
        return options
    # A suffix gives way to a format of its own kind, as .gray does to gray10le.
    if distorted in _SUFFIX_PIX_FMTS:
        if not str(given).startswith(distorted[1:]):
            return options | {"distorted_pix_fmt": _SUFFIX_PIX_FMTS[distorted]}
    elif reference in _SUFFIX_PIX_FMTS and not str(given).startswith(reference[1:]):
        return options | {"pix_fmt": _SUFFIX_PIX_FMTS[reference], "distorted_pix_fmt": given}
    return options


def raw_format(stream: ByteStream, name: str, settings: InputSettings) -> RawFormat | None:
    """None if the stream is not raw."""
    is_described = settings.raw_size is not None and stream.suffix in _NEUTRAL_SUFFIXES
    if not (is_described or stream.suffix in RAW_SUFFIXES) or is_container(stream.head):
        return None
    if settings.raw_size is None:
        raise InputError(f"{name} is raw video, which does not state its size; give --size, --pix-fmt and --fps")
    check_size(name, *settings.raw_size)
    return RawFormat(*settings.raw_size, raw_pix_fmt(stream.suffix, settings))


def count_raw_frames(file_bytes: int, name: str, raw: RawFormat) -> int:
    encoder = av.CodecContext.create("rawvideo", "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width, encoder.height, encoder.pix_fmt = raw
    frame_bytes = encoder.encode(av.VideoFrame(*raw))[0].size
    if file_bytes % frame_bytes:
        raise InputError(
            f"{name} holds {file_bytes / frame_bytes:.3f} frames of {raw} "
            f"({file_bytes} bytes, {frame_bytes} a frame): it is truncated, or --size or --pix-fmt is wrong"
        )
    return file_bytes // frame_bytes


def with_depth_checked(frames: Iterator[Frame], name: str) -> Iterator[Frame]:
    """Refuse a wrong bit depth, which the file's length cannot show."""
    for frame in islice(frames, _FRAMES_CHECKED):
        _check_depth(frame, name)
        yield frame
    yield from frames


def _check_depth(frame: Frame, name: str) -> None:
    form = frame.format
    samples = frame.planes[0].samples[:, : frame.planes[0].width]
    if 8 < form.bits < 16 and samples.max() >> form.bits:
        raise InputError(f"{name} has samples too large for {form.pix_fmt}; check --pix-fmt")
    if (
        form.bits == 8
        and form.width % 2 == 0
        and samples[:, 1::2].max() < _HIGH_BYTE_LIMIT <= np.median(samples[:, ::2])
    ):
        raise InputError(f"{name} has two bytes a sample, unlike {form.pix_fmt}; try --pix-fmt yuv420p10le")
