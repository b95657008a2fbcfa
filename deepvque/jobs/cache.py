"""Measurements kept on disk, a small file each, so that kills and concurrent runs need no locks."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import platformdirs

from deepvque.errors import InputError
from deepvque.files import checksum, remove_abandoned_drafts, staged
from deepvque.jobs.fingerprints import fingerprint
from deepvque.video.read.probing import files_behind

Value = TypeVar("Value")


class Measured(msgspec.Struct, frozen=True):
    values: dict[str, float | None]  # None where a metric cannot run
    warnings: tuple[str, ...] = ()


class _Entry(msgspec.Struct):
    checksum: str  # of the entry's name too, so that no other entry can stand in for it
    value: msgspec.Raw


class Cache:
    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder or platformdirs.user_cache_path("deepvque") / "features"
        self._is_prepared = False

    def entry(self, purpose: str, videos: Sequence[Path], options: Mapping[str, Any]) -> Path:
        """Where the measurement of these videos, as their files are now, belongs."""
        names = [str(video.resolve()) for video in videos]  # they say where one video's files end
        states = [(file.resolve(), file.stat()) for file in files_behind(*videos)]
        return self._folder / f"{fingerprint(f'{purpose} {names}', states, options)}.json"

    def prepare(self) -> None:
        """Fail before measuring anything that could not be kept."""
        if self._is_prepared:
            return
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            if not os.access(self._folder, os.W_OK):
                raise PermissionError
        except OSError as error:
            raise InputError(f"cannot write to the cache {self._folder}: give another folder with --cache") from error
        remove_abandoned_drafts(self._folder)
        self._is_prepared = True


def read_entry(entry: Path, kind: type[Value]) -> Value | None:
    """None for one that is missing or damaged."""
    try:
        stored = msgspec.json.decode(entry.read_bytes(), type=_Entry)
        if stored.checksum != checksum(entry.name.encode(), bytes(stored.value)):
            return None
        return msgspec.json.decode(stored.value, type=kind)
    except (OSError, ValueError, RecursionError, msgspec.MsgspecError):
        return None


def write_entry(entry: Path, value: object) -> None:
    text = msgspec.json.encode(value)
    with staged(entry, is_cache=True) as draft:
        draft.write_bytes(msgspec.json.encode(_Entry(checksum(entry.name.encode(), text), msgspec.Raw(text))))
