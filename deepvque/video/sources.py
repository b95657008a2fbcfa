"""Any source as a stream of frames."""

import os
from collections.abc import Generator, Iterable
from typing import IO

import av
import numpy as np

from deepvque.errors import InputError
from deepvque.video.arrays import array_frames
from deepvque.video.bytestream import open_bytes
from deepvque.video.decoding import decode
from deepvque.video.frame import Frame, Header
from deepvque.video.options import InputSettings

Source = str | os.PathLike[str] | IO[bytes] | np.ndarray | Iterable[np.ndarray]


def name_of(source: Source, role: str) -> str:
    if isinstance(source, str) and source == "-":
        return "standard input"
    path = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if not isinstance(path, str | os.PathLike):
        return f"the {role} {'stream' if hasattr(source, 'read') else 'array'}"
    name = os.fsdecode(path)
    return name if name.isprintable() and name else ascii(name)


def read_frames(source: Source, header: Header, settings: InputSettings, threads: int) -> Generator[Frame]:
    if isinstance(source, str | os.PathLike) or hasattr(source, "read"):
        try:
            with open_bytes(source, header.name) as stream:
                yield from decode(stream, header, settings, threads)
        except (OSError, av.FFmpegError) as error:
            raise InputError(f"cannot read {header.name} ({error.strerror or error}); check the file") from error
    elif isinstance(source, Iterable) and not isinstance(source, bytes | bytearray):
        yield from array_frames(source, header)
    else:
        kind = type(source).__name__
        raise InputError(f"the {settings.role} is of type {kind}; give a path, a binary file object or frames")
