"""Any source as a stream of frames, and the facts about it that need no pass over its pixels.

A pipe or an array has no such facts: a look would use it up. The readers of rare kinds are imported when needed, so
that others start sooner.
"""

import os
import re
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

import av
import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import Frame, Header, Place
from deepvque.video.options import InputSettings, parse_options
from deepvque.video.read.bytestream import HEAD_BYTES, ByteStream, open_bytes, printable
from deepvque.video.read.containers import is_animated_webp, is_playlist, shown_track
from deepvque.video.read.decoding import decode
from deepvque.video.read.demuxing import open_container
from deepvque.video.read.raw import RAW_SUFFIXES

Source = str | os.PathLike[str] | IO[bytes] | np.ndarray | Iterable[np.ndarray]


def name_of(source: Source, role: str) -> str:
    if isinstance(source, str) and source == "-":
        return "standard input"
    path = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if not isinstance(path, str | os.PathLike):
        return f"the {role} {'stream' if hasattr(source, 'read') else 'array'}"
    return printable(path)


def path_of(source: Source) -> Path | None:
    """None for standard input, a file object, frames, or an empty name, which a Path would take for this folder."""
    return Path(source) if isinstance(source, str | os.PathLike) and source not in ("-", "") else None


def is_numbered(path: Path) -> bool:
    """A folder of pictures, or a pattern such as %04d.png. A file that exists is itself, even with a % in its name."""
    if os.path.lexists(path):
        return os.path.isdir(path)  # noqa: PTH112
    return bool(re.search(r"%\d{0,2}d", path.name)) and os.path.isdir(path.parent)  # noqa: PTH112


def is_playlist_file(path: Path) -> bool:
    """Both its name and its content must say so."""
    if path.suffix.lower() not in (".m3u8", ".m3u", ".mpd") or not os.path.isfile(path):  # noqa: PTH113
        return False
    with path.open("rb") as file:
        return is_playlist(file.read(HEAD_BYTES))


def read_frames(
    source: Source, header: Header, settings: InputSettings, threads: int, place: Place | None = None
) -> Generator[Frame]:
    """A `place` must come from the source's own `FrameTable`."""
    if isinstance(source, str | os.PathLike) or hasattr(source, "read"):
        try:
            yield from _stored_frames(source, header, settings, threads, place)
        except (OSError, av.FFmpegError) as error:
            raise InputError(f"cannot read {header.name} ({error.strerror or error}); check the file") from error
    elif isinstance(source, Iterable) and not isinstance(source, bytes | bytearray):
        from deepvque.video.read.arrays import array_frames

        yield from array_frames(source, header, settings)
    else:
        kind = type(source).__name__
        raise InputError(f"the {settings.role} is of type {kind}; give a path, a binary file object or frames")


def _stored_frames(
    source: Source, header: Header, settings: InputSettings, threads: int, place: Place | None
) -> Generator[Frame]:
    path = path_of(source)
    if path and is_numbered(path):
        from deepvque.video.read.numbered import numbered_frames

        yield from numbered_frames(path, header, settings, threads, place.number if place else 0)
    elif path and is_playlist_file(path):
        from deepvque.video.read.playlists import read_playlist

        yield from read_playlist(path, header.name).frames(header, settings, threads)
    else:
        with open_bytes(source, header.name) as stream:
            yield from decode(stream, header, settings, threads, place)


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
    with suppress(OSError):
        if is_numbered(path):
            from deepvque.video.read.numbered import pictures_in

            return pictures_in(path) or [path]
        if is_playlist_file(path):
            from deepvque.video.read.playlists import files_listed

            return [path, *files_listed(path)]
    return [path]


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
    try:
        if is_playlist_file(path):
            from deepvque.video.read.playlists import read_playlist

            parts = [_bits_and_seconds(stream, path.name) for stream in read_playlist(path, path.name).streams()]
        else:
            with open_bytes(path, path.name) as stream:
                parts = [_bits_and_seconds(stream, path.name)]
    except (InputError, OSError, av.FFmpegError):
        return None
    total_seconds = sum(seconds for _, seconds in parts)
    return sum(bits for bits, _ in parts) / total_seconds if total_seconds else None


def _bits_and_seconds(stream: ByteStream, name: str) -> tuple[int, float]:
    """Of the video alone, without sound or container. A picture, or video without a rate, lasts 0 seconds."""
    if is_animated_webp(stream.head):
        from deepvque.video.read.picture_formats import webp_bits_and_seconds

        return webp_bits_and_seconds(stream, name)
    with open_container(stream, name) as container:
        track = shown_track(container, stream, name)
        video = track.video
        total_bytes = frames = 0
        times = []
        for packet in container.demux(track.streams):
            total_bytes += packet.size
            if packet.stream is video and packet.size:
                frames += 1
                if packet.pts is not None and video.time_base:
                    times.append(float(packet.pts * video.time_base))
        span_seconds = max(times) - min(times) if len(times) == frames > 1 else 0
        fps = (frames - 1) / span_seconds if span_seconds else video.guessed_rate
    return 8 * total_bytes, frames / float(fps) if fps and frames > 1 else 0
