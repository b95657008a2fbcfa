"""Facts about a file that need no pass over its pixels. A pipe or an array has none: a look would use it up."""

import os
from contextlib import closing, suppress
from pathlib import Path

import av

from deepvque.errors import InputError
from deepvque.video.bytestream import open_bytes
from deepvque.video.demuxing import video_bits_and_seconds
from deepvque.video.frame import Header
from deepvque.video.options import parse_options
from deepvque.video.raw import RAW_SUFFIXES
from deepvque.video.sources import Source, name_of, read_frames


def regular_file(source: Source) -> Path | None:
    is_named = isinstance(source, str | os.PathLike) and source != "-"
    return Path(source) if is_named and os.path.isfile(source) else None  # type: ignore[arg-type]  # noqa: PTH113


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


def declared_frames(source: Source) -> int:
    """As the header estimates them; 0 if it cannot."""
    header = Header(name_of(source, "input"))
    if path := regular_file(source):
        with suppress(InputError), closing(read_frames(path, header, parse_options({}).distorted, 1)) as frames:
            next(frames, None)
    return header.frames or 0


def bitrate(path: Path) -> float | None:
    """Bits a second of the whole video stream."""
    if not is_raw(path):
        with suppress(InputError, OSError, av.FFmpegError), open_bytes(path, path.name) as stream:
            bits, seconds = video_bits_and_seconds(stream, path.name)
            return bits / seconds if seconds else None
    return None
