"""OUTPUT.resume: the scores that outlast a run, in SQLite. Whatever in it is damaged is scored again."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from deepvque.errors import InputError
from deepvque.files import checksum

Record = tuple[str, str]  # a pair's key, and its outcome as JSON

_LOCK = "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT"
# The last line writes, and so fails if a flipped bit has marked the file as read-only.
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS outcomes (key TEXT, outcome TEXT, checksum TEXT);
    PRAGMA user_version = 1;
"""
_SQLITE_SIGNATURE = b"SQLite format 3\0"
# These say nothing against the file, whose scores must then stay.
_PASSING_FAULTS = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_DAMAGE = (sqlite3.Error, UnicodeDecodeError, MemoryError)  # SQLite's messages quote the file, and it trusts lengths


class ResumeFile:
    """Locked from `read` until `close`. SQLite checks no contents, so it is read once, and each record is checked."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._opened = ExitStack()
        self._was_there = path.exists()
        self._is_damaged = False

    def close(self) -> None:
        self._opened.close()

    def read(self) -> Iterator[Record]:
        """The records that are whole."""
        if not self._was_there:
            return
        _refuse_text(self._path)
        with self._noting_damage():
            self._connect()
            for key, outcome, stored_checksum in self._database.execute("SELECT key, outcome, checksum FROM outcomes"):
                if _checksum(key, outcome) == stored_checksum:
                    yield key, outcome
                else:
                    self._is_damaged = True

    def prepare(self, whole: Iterable[Record]) -> None:
        """Between `read` and `add`. A damaged file is started anew, from the records that were `whole`."""
        if self._was_there and not self._is_damaged:
            with self._noting_damage():
                self._database.executescript(_SCHEMA)
                self._is_damaged = self._database.execute("PRAGMA quick_check").fetchone() != ("ok",)
        if self._is_damaged:
            self.close()
            self._path.unlink(missing_ok=True)
        if self._is_damaged or not self._was_there:
            self._connect()
            self._database.executescript(_SCHEMA)
            self.add(whole)

    def add(self, records: Iterable[Record]) -> None:
        rows = ((key, outcome, _checksum(key, outcome)) for key, outcome in records)
        with self._database:
            self._database.executemany("INSERT INTO outcomes VALUES (?, ?, ?)", rows)

    def _connect(self) -> None:
        self._database = self._opened.enter_context(closing(sqlite3.connect(self._path, timeout=1)))
        self._database.text_factory = lambda text: text.decode(errors="replace")
        self._database.executescript(_LOCK)

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            if primary_code(error) in _PASSING_FAULTS:
                raise
            self._is_damaged = True


def primary_code(error: Exception) -> int:
    """SQLite's code for the kind of fault, without the detail in its upper bytes."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _checksum(key: object, outcome: object) -> str:
    """Damage can give a cell any type."""
    return checksum(ascii((key, outcome)).encode())


def _refuse_text(path: Path) -> None:
    """No damage turns a database into plain text, so that is a file of the user's."""
    with suppress(PermissionError, UnicodeDecodeError), path.open("rb") as file:
        start = file.read(100)
        if not _SQLITE_SIGNATURE.startswith(start) and "".join(start.decode().split()).isprintable():
            raise InputError(f"{path} is a text file, and the scores are kept there: move it, or choose another output")
