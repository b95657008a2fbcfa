"""Results that outlast a run, in an SQLite file: the cache that all commands share, and a batch's `.resume`.

SQLite checks no contents, so each record has a checksum. Whatever is damaged is a miss, and the next write mends it.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Self

import platformdirs

from deepvque import __version__
from deepvque.errors import InputError
from deepvque.files import checksum, taking_turns

FEATURE_VERSION = 9  # raise it when a change to reading or measuring moves any number
CACHE_FILE = "measurements.sqlite"

_TURN_WAIT_SECONDS = 60  # for another run's write, which takes milliseconds unless it mends a large file
_OWNER_WAIT_SECONDS = 1  # for a file that one run has to itself: enough for a killed run to be gone
_MAX_CHECKED_BYTES = 64 << 20  # a run reads all of a file up to this size once, in a fraction of a second
_TABLE = "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value BLOB, checksum TEXT)"
_SELECT = "SELECT * FROM results WHERE key = ?"
_INSERT = "INSERT OR REPLACE INTO results VALUES (?, ?, ?)"
# These say nothing against the file, whose records must then stay.
_PASSING_FAULTS = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
_FAULTS = (sqlite3.Error, UnicodeDecodeError, MemoryError)  # SQLite's messages quote the file, and it trusts lengths

_Record = tuple[str, bytes, str]  # key, value, checksum


def release() -> str:
    return f"{__version__} (features {FEATURE_VERSION})"


def key_of(*causes: object) -> str:
    """A name for a result, which changes with the release and with any of the `causes` that decide the result."""
    text = json.dumps([release(), *causes], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class StoreError(InputError):
    """A store's file cannot be used, for a reason other than damage."""


class Store:
    """Bytes by key. Reading changes nothing on disk. Any number of runs may share the file, unless `is_exclusive`.

    `remedy` ends the message of each `StoreError`.
    """

    def __init__(self, path: Path, remedy: str, *, is_exclusive: bool = False) -> None:
        self.path = path
        self._remedy = remedy
        self._is_exclusive = is_exclusive
        self._is_checked = False
        self._database: sqlite3.Connection | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._disconnect()

    def get(self, key: str) -> bytes | None:
        """None for a record that is missing or damaged."""
        if not self._database and not os.path.isfile(self.path):  # noqa: PTH113 (Path's raises in a closed folder)
            return None
        try:
            return self._read(key)
        except _FAULTS as error:
            if _primary_code(error) == sqlite3.SQLITE_BUSY:
                raise self._error(error) from error
            return None

    def _read(self, key: str) -> bytes | None:
        record = self._connected().execute(_SELECT, [key]).fetchone()
        return record[1] if record and _is_whole(record) and record[0] == key else None

    def prepare(self) -> None:
        """Fail before measuring anything that could not be kept. An exclusive file is this run's from now on."""
        self.put({})

    def put(self, values: Mapping[str, bytes]) -> None:
        """All of them or none, even if the process is killed."""
        records = [(key, value, _checksum(key, value)) for key, value in values.items()]
        try:
            if not self._try_writing(records):
                with taking_turns(self.path.parent):
                    self._disconnect()  # the file may have been deleted, or mended by another run
                    if not self._try_writing(records):
                        self._start_anew()
                        self._write(records)
        except (OSError, *_FAULTS) as error:
            raise self._error(error) from error

    def _try_writing(self, records: list[_Record]) -> bool:
        """False if the file is damaged."""
        try:
            self._make_writable()
            if not self._passes_check():
                return False
            self._write(records)
            return all(self._read(key) is not None for key, _, _ in records)
        except _FAULTS as error:
            if _primary_code(error) in _PASSING_FAULTS:
                raise
            return False

    def _passes_check(self) -> bool:
        """A damaged index hides records without any error."""
        if self._is_checked or self.path.stat().st_size > _MAX_CHECKED_BYTES:
            return True
        self._is_checked = self._connected().execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
        return self._is_checked

    def _make_writable(self) -> None:
        """Not left to SQLite: the umask should decide who shares the file, and a read-only one is not damaged."""
        if not (os.path.isfile(self.path) and os.access(self.path, os.W_OK)):  # noqa: PTH113
            self._disconnect()
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.open("ab").close()

    def _write(self, records: list[_Record] | sqlite3.Cursor) -> None:
        with self._connected() as database:
            database.execute("BEGIN EXCLUSIVE")
            database.execute(_TABLE)
            database.executemany(_INSERT, records)

    def _start_anew(self) -> None:
        """Replace a damaged file with one that holds its whole records."""
        with closing(sqlite3.connect("")) as rescued:
            rescued.execute(_TABLE)
            rescued.executemany(_INSERT, (record for record in self._readable_records() if _is_whole(record)))
            self._disconnect()
            self.path.unlink()
            self._make_writable()
            self._write(rescued.execute("SELECT * FROM results"))

    def _readable_records(self) -> Iterator[_Record]:
        """Reading stops at a damaged page, so go through the table, and then again by its index."""
        with suppress(*_FAULTS):
            yield from self._connected().execute("SELECT * FROM results")
        with suppress(*_FAULTS):
            for (key,) in self._connected().execute("SELECT key FROM results ORDER BY key"):
                with suppress(*_FAULTS):
                    yield from self._connected().execute(_SELECT, [key])

    def _connected(self) -> sqlite3.Connection:
        if not self._database:
            wait_seconds = _OWNER_WAIT_SECONDS if self._is_exclusive else _TURN_WAIT_SECONDS
            self._database = sqlite3.connect(self.path, timeout=wait_seconds)
            self._database.text_factory = lambda text: text.decode(errors="replace")
            if self._is_exclusive:
                self._database.execute("PRAGMA locking_mode = EXCLUSIVE")
            # A kill cannot harm the file, and what a power cut harms is a miss, so no write waits for the disk.
            # The journal stays SQLite's plain one, which unlike its write-ahead log works on network disks.
            self._database.execute("PRAGMA synchronous = OFF")
        return self._database

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _error(self, error: Exception) -> StoreError:
        cause = error.strerror if isinstance(error, OSError) else str(error)
        if _primary_code(error) == sqlite3.SQLITE_BUSY:
            cause = "another run is using it"
        return StoreError(f"cannot keep results in {self.path} ({cause}): {self._remedy}")


class Cache(Store):
    """The store that all commands share. A run can do without the user's own folder, but not without a chosen one."""

    def __init__(self, folder: Path | None = None, warn: Callable[[str], None] = lambda message: None) -> None:
        path = Path(folder or platformdirs.user_cache_path("deepvque") / "features", CACHE_FILE)
        super().__init__(path, "give another folder with --cache")
        self._is_chosen = folder is not None
        self._is_given_up = False
        self._warn = warn

    def put(self, values: Mapping[str, bytes]) -> None:
        if self._is_given_up:
            return
        try:
            super().put(values)
        except StoreError as error:
            if self._is_chosen:
                raise
            self._is_given_up = True
            self._warn(f"{error}, or this run cannot be resumed")


def _checksum(key: str, value: bytes) -> str:
    """It covers the key, so that no record can stand in for another."""
    return checksum(key.encode(), value)


def _is_whole(record: tuple[object, ...]) -> bool:
    """Damage can give a cell any type."""
    match record:
        case (str(key), bytes(value), stored):
            return _checksum(key, value) == stored
    return False


def _primary_code(error: Exception) -> int:
    """SQLite's code for the kind of fault, without the detail in its upper bytes."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
