"""The files that a playlist or a pattern may make the reader open: regular ones, under its own folder."""

import os
import re
import stat
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from deepvque.errors import InputError
from deepvque.video.read.bytestream import URL_SCHEME

MOST_QUOTED_CHARACTERS = 200  # of a playlist's own text, so that a message stays a line
_MOST_PLAYLIST_BYTES = 1 << 25  # a day of one-second segments takes 10 MB


class OwnFolder:
    def __init__(self, folder: Path, name: str) -> None:
        self.name = name  # of the source
        self.files: dict[Path, int] = {}  # each one admitted so far, with its size in bytes
        self._folder = folder
        self._real_paths: dict[Path, Path] = {}  # byte ranges name one file thousands of times

    @cached_property
    def _real(self) -> Path:
        return Path(os.path.realpath(self._folder))

    def admit(self, path: Path) -> Path:
        """Where the file really is, behind any links."""
        if path in self._real_paths:
            return self._real_paths[path]
        try:
            real = Path(os.path.realpath(path))
            state = real.stat() if real.is_relative_to(self._real) else None
        except (FileNotFoundError, ValueError):
            raise self.error(f"needs {str(path)!r}, which is missing; restore that file") from None
        except OSError as error:
            raise self.error(f"needs {str(path)!r}, which cannot be read ({error.strerror}); check that file") from None
        if state is None:
            raise self.error(f"needs {str(path)!r}, which leads outside its folder; copy that file into the folder")
        if not stat.S_ISREG(state.st_mode):
            raise self.error(f"needs {str(path)!r}, which is not a regular file; replace it with one")
        self.files[real] = state.st_size
        self._real_paths[path] = real
        return real

    def locate(self, address: str, base: Path) -> Path:
        """The file that a playlist in the folder `base` means. Packagers differ on whether they escape its name."""
        if URL_SCHEME.match(address) or address.startswith("//"):
            url = address[:MOST_QUOTED_CHARACTERS]
            raise self.error(f"names the URL {url!r}, and only local files are read; download the stream")
        literal = base / address
        return literal if os.path.lexists(literal) else base / unquote(re.split("[?#]", address)[0])

    def read_playlist(self, path: Path) -> bytes:
        with path.open("rb") as file:
            data = file.read(_MOST_PLAYLIST_BYTES + 1)
        if len(data) > _MOST_PLAYLIST_BYTES:
            raise self.error(f"is over the limit of {_MOST_PLAYLIST_BYTES >> 20} MB for a playlist; split it")
        return data

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.name} {problem}")
