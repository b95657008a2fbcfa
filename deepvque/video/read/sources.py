"""Any source as a stream of frames."""

import os
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import IO

import av
import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import Frame, Header
from deepvque.video.options import InputSettings
from deepvque.video.read.arrays import array_frames
from deepvque.video.read.bytestream import open_bytes, printable
from deepvque.video.read.decoding import decode
from deepvque.video.read.numbered import is_numbered, numbered_frames
from deepvque.video.read.own_folder import OwnFolder
from deepvque.video.read.playlists import read_playlist
from deepvque.video.read.segments import playlist_frames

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


def read_frames(source: Source, header: Header, settings: InputSettings, threads: int) -> Generator[Frame]:
    if isinstance(source, str | os.PathLike) or hasattr(source, "read"):
        try:
            yield from _stored_frames(source, header, settings, threads)
        except (OSError, av.FFmpegError) as error:
            raise InputError(f"cannot read {header.name} ({error.strerror or error}); check the file") from error
    elif isinstance(source, Iterable) and not isinstance(source, bytes | bytearray):
        yield from array_frames(source, header, settings)
    else:
        kind = type(source).__name__
        raise InputError(f"the {settings.role} is of type {kind}; give a path, a binary file object or frames")


def _stored_frames(source: Source, header: Header, settings: InputSettings, threads: int) -> Generator[Frame]:
    path = path_of(source)
    if path and is_numbered(path):
        yield from numbered_frames(path, header, settings, threads)
    elif path and (playlist := read_playlist(path, OwnFolder(path.parent, header.name))):
        yield from playlist_frames(playlist, header, settings, threads)
    else:
        with open_bytes(source, header.name) as stream:
            yield from decode(stream, header, settings, threads)
