"""A file, a pipe or a file object, as the bytes that FFmpeg reads.

FFmpeg never sees a path, so a name cannot be taken for a protocol or a pattern.
"""

import io
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from deepvque.errors import InputError

URL_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:/")  # of two letters or more, since one is a Windows drive
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
HEAD_BYTES = 1024  # enough for any signature that is looked for
_TAIL_BYTES = 512  # enough for two packets of MPEG-TS
LARGEST_FILE_BYTES = 1 << 43  # damaged headers point further, and file systems refuse that
_MOST_BYTES_A_READ = 1 << 20  # FFmpeg copies them, which is faster while they are in the cache
_MOST_START_BYTES = 1 << 26  # kept of a pipe; the index of an MP4 takes a few MB an hour


class ByteStream:
    """Reads `file` once, from its current position, and keeps its first and last bytes.

    `size` and `tail` are known at once for a seekable file, and for a pipe when it has ended.
    """

    def __init__(self, file: IO[bytes], suffix: str) -> None:
        self.suffix = suffix
        self.name = f"input{suffix}"  # PyAV hands this to FFmpeg as a hint to the format
        self.size: int | None = None
        self.tail = b""
        self._file = file
        self._seekable = hasattr(file, "seekable") and file.seekable()
        self._origin = file.tell() if self._seekable else 0
        self._position = 0
        self._start = bytearray()  # what `peek` can see of a pipe
        self._keeps_start = True
        self._read_ahead = bytearray()  # taken from a pipe, and not yet passed on
        self._fill_start(HEAD_BYTES)
        self.head = bytes(self._start)
        if self._seekable:
            file.seek(0, os.SEEK_END)
            self.size = file.tell() - self._origin
            self.seek(max(self.size - _TAIL_BYTES, 0))
            self.tail = file.read(_TAIL_BYTES)
            self.seek(0)

    def read(self, count: int = _MOST_BYTES_A_READ) -> bytes:
        count = min(count, _MOST_BYTES_A_READ)
        if self._seekable:
            data = self._file.read(count)
        else:
            data = bytes(self._read_ahead[:count]) or self._file.read(count)
            del self._read_ahead[:count]
            if self._keeps_start and self._position == len(self._start) < _MOST_START_BYTES:
                self._start += data
            self.tail = (self.tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
            if not data:
                self.size = self._position
        self._position += len(data)
        return data

    def seekable(self) -> bool:
        return self._seekable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.size or 0}[whence]
        if not 0 <= position < LARGEST_FILE_BYTES:
            return -1
        self._file.seek(self._origin + position)
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def peek(self, position: int, count: int) -> bytes:
        """Bytes from anywhere, without moving. Of a pipe, those read so far; after `forget_start`, its head."""
        if not self._seekable:
            return bytes(self._start[position : position + count])
        if position >= (self.size or 0):
            return b""
        self._file.seek(self._origin + position)
        data = self._file.read(count)
        self.seek(self._position)
        return data

    @property
    def is_plain_file(self) -> bool:
        return self._seekable and isinstance(self._file, io.FileIO | io.BufferedReader | io.BytesIO)

    def read_into(self, position: int, buffer: memoryview) -> int:
        """Of a plain file. It gives the count of bytes, which is less than the buffer's only at the end."""
        self.seek(position)
        filled = 0
        while filled < len(buffer) and (more := self._file.readinto(buffer[filled:])):  # type: ignore[attr-defined]
            filled += more
        self._position += filled
        return filled

    def wait_for(self, end: int) -> None:
        """Let `peek` see a pipe up to this position. Only before anything has been read."""
        if not self._seekable:
            self._fill_start(min(end, _MOST_START_BYTES))

    def _fill_start(self, end: int) -> None:
        while len(self._start) < end:
            more = self._file.read(min(end - len(self._start), _MOST_BYTES_A_READ))
            if not more:
                return
            self._start += more
            self._read_ahead += more

    def read_to_end(self) -> None:
        while self.size is None:
            self.read()

    def forget_start(self) -> None:
        self._start = bytearray(self.head)
        self._keeps_start = False


@contextmanager
def open_bytes(source: Any, name: str) -> Iterator[ByteStream]:
    """Open a path ("-" is standard input) or wrap a binary file object, which is left open."""
    with ExitStack() as stack:
        if isinstance(source, str) and source == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("nothing is piped to standard input; pipe a video in, or give a file name")
            # A thread that waits in a buffered read holds a lock that Python needs in order to exit.
            file = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
        elif isinstance(source, str | os.PathLike):
            file = stack.enter_context(_open_path(source, name))
        elif isinstance(source, io.TextIOBase) or getattr(source, "closed", False):
            raise InputError(f"{name} is closed or open as text; open it with mode 'rb'")
        elif isinstance(source, io.BufferedWriter):
            raise InputError(f"{name} is open for writing; open it with mode 'rb'")
        else:
            file = source
        suffix = re.search(r"\.[a-z0-9]{1,5}$", name.lower())
        stream = ByteStream(file, suffix[0] if suffix else "")
        if not stream.head:
            raise InputError(f"{name} is empty; check the step that wrote it")
        if not stream.seekable() and (_needs_seeking(stream.head) or is_animated_png(stream)):
            spool = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, spool)
            spool.seek(0)
            stream = ByteStream(spool, stream.suffix)
        yield stream


def printable(path: str | os.PathLike[str]) -> str:
    name = os.fsdecode(path)
    return name if name.isprintable() and name else ascii(name)


def is_animated_png(stream: ByteStream) -> bool:
    """FFmpeg takes it for a still where a profile or text pushes its acTL chunk past the first 2 kB."""
    if not stream.head.startswith(PNG_SIGNATURE):
        return False
    position = len(PNG_SIGNATURE)
    while True:
        stream.wait_for(position + 8)
        header = stream.peek(position, 8)
        kind = header[4:]
        if kind in (b"acTL", b"IDAT") or not kind.isalpha():
            return kind == b"acTL"
        position += int.from_bytes(header[:4]) + 12  # with its length, kind and checksum


def _open_path(path: str | os.PathLike[str], name: str) -> IO[bytes]:
    try:
        return Path(path).open("rb", buffering=0)
    except (FileNotFoundError, ValueError):
        if URL_SCHEME.match(name):
            raise InputError(f"{name} is a URL, and only local files are read; download it, or pipe it in") from None
        raise InputError(f"{name}: no such file; check the path") from None


def _needs_seeking(head: bytes) -> bool:
    """An MP4 with its index last, HEIC, AVIF or TIFF."""
    position = 0
    while head.startswith((b"ftyp", b"free", b"wide", b"skip"), position + 4):
        position += max(int.from_bytes(head[position : position + 4]), 8)
    return head.startswith((b"mdat", b"meta"), position + 4) or head.startswith((b"II*\0", b"MM\0*"))
