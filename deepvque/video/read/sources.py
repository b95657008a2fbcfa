"""Any source as a stream of frames. The readers of rare kinds are imported when needed, so that others start sooner."""

import os
import re
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import IO

import av
import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import Frame, Header
from deepvque.video.options import InputSettings
from deepvque.video.read.bytestream import HEAD_BYTES, open_bytes, printable
from deepvque.video.read.containers import is_playlist
from deepvque.video.read.decoding import decode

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


def read_frames(source: Source, header: Header, settings: InputSettings, threads: int) -> Generator[Frame]:
    if isinstance(source, str | os.PathLike) or hasattr(source, "read"):
        try:
            yield from _stored_frames(source, header, settings, threads)
        except (OSError, av.FFmpegError) as error:
            raise InputError(f"cannot read {header.name} ({error.strerror or error}); check the file") from error
    elif isinstance(source, Iterable) and not isinstance(source, bytes | bytearray):
        from deepvque.video.read.arrays import array_frames

        yield from array_frames(source, header, settings)
    else:
        kind = type(source).__name__
        raise InputError(f"the {settings.role} is of type {kind}; give a path, a binary file object or frames")


def _stored_frames(source: Source, header: Header, settings: InputSettings, threads: int) -> Generator[Frame]:
    path = path_of(source)
    if path and is_numbered(path):
        from deepvque.video.read.numbered import numbered_frames

        yield from numbered_frames(path, header, settings, threads)
    elif path and is_playlist_file(path):
        from deepvque.video.read.playlists import read_playlist

        yield from read_playlist(path, header.name).frames(header, settings, threads)
    else:
        with open_bytes(source, header.name) as stream:
            yield from decode(stream, header, settings, threads)
