"""Measurements kept on disk, a small file each, so that kills and concurrent runs need no locks."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import platformdirs

from deepvque.errors import InputError
from deepvque.files import staged
from deepvque.fingerprints import fingerprint

Value = TypeVar("Value")


class Measured(msgspec.Struct, frozen=True):
    values: dict[str, float | None]  # None where a metric cannot run
    warnings: tuple[str, ...] = ()


class Cache:
    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder or platformdirs.user_cache_path("deepvque") / "features"

    def entry(self, purpose: str, files: Sequence[Path], options: Mapping[str, Any]) -> Path:
        """Where the measurement of these files, as they are now, belongs."""
        states = [(file.resolve(), file.stat()) for file in files]
        return self._folder / f"{fingerprint(purpose, states, options)}.json"

    def prepare(self) -> None:
        """Fail before measuring anything that could not be kept."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            if not os.access(self._folder, os.W_OK):
                raise PermissionError
        except OSError as error:
            raise InputError(f"cannot write to the cache {self._folder}: give another folder with --cache") from error


def read_entry(entry: Path, kind: type[Value]) -> Value | None:
    try:
        return msgspec.json.decode(entry.read_bytes(), type=kind)
    except (OSError, ValueError, msgspec.MsgspecError):
        return None


def write_entry(entry: Path, value: object) -> None:
    with staged(entry) as draft:
        draft.write_bytes(msgspec.json.encode(value))
