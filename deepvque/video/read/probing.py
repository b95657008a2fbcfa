"""Facts about a source that need no pass over its pixels. A pipe or an array has none: a look would use it up."""

import os
from contextlib import closing, suppress
from pathlib import Path

import av

from deepvque.errors import InputError
from deepvque.video.frame import Header
from deepvque.video.options import parse_options
from deepvque.video.read.bytestream import ByteStream, open_bytes
from deepvque.video.read.demuxing import video_bits_and_seconds
from deepvque.video.read.numbered import is_numbered, pictures_in
from deepvque.video.read.own_folder import OwnFolder
from deepvque.video.read.picture_formats import is_animated_webp, webp_bits_and_seconds
from deepvque.video.read.playlists import read_playlist
from deepvque.video.read.raw import RAW_SUFFIXES
from deepvque.video.read.sources import Source, name_of, path_of, read_frames


def regular_file(source: Source) -> Path | None:
    path = path_of(source)
    return path if path and os.path.isfile(path) else None  # noqa: PTH113


def is_on_disk(source: Source) -> bool:
    """Whether it can be read again."""
    path = path_of(source)
    return bool(path and (regular_file(path) or is_numbered(path)))


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


def files_behind(*sources: Source) -> list[Path]:
    """The files that reading these depends on: numbered pictures, a playlist and its segments, or the file named.

    It raises nothing. A faulty source gives the files found so far, at least its own path, and fails when it is read.
    """
    return [file for path in map(path_of, sources) if path for file in _files_behind(path)]


def _files_behind(path: Path) -> list[Path]:
    folder = OwnFolder(path.parent, path.name)
    with suppress(InputError, OSError):
        if is_numbered(path):
            return pictures_in(path) or [path]
        read_playlist(path, folder)
    return [path, *folder.files]


def declared_frames(source: Source) -> int:
    """As the header estimates them; 0 if it cannot."""
    header = Header(name_of(source, "input"))
    if is_on_disk(source):
        with suppress(InputError), closing(read_frames(source, header, parse_options({}).distorted, 1)) as frames:
            next(frames, None)
    return header.frames or 0


def bitrate(path: Path) -> float | None:
    """Bits a second of the whole video stream. None without a rate, as for pictures and raw video."""
    if is_raw(path):
        return None
    with suppress(InputError, OSError, av.FFmpegError):
        if playlist := read_playlist(path, OwnFolder(path.parent, path.name)):
            parts = [_bits_and_seconds(stream, path.name) for stream in playlist.streams()]
        else:
            with open_bytes(path, path.name) as stream:
                parts = [_bits_and_seconds(stream, path.name)]
        if seconds := sum(seconds for _, seconds in parts):
            return sum(bits for bits, _ in parts) / seconds
    return None


def _bits_and_seconds(stream: ByteStream, name: str) -> tuple[int, float]:
    return (webp_bits_and_seconds if is_animated_webp(stream.head) else video_bits_and_seconds)(stream, name)
