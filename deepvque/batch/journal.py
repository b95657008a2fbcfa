"""A batch's books, in SQLite: scores survive a kill, and a manifest of any length stays out of memory."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from deepvque.batch.planning import Pair, PlannedRow
from deepvque.errors import InputError

# Only scores outlast a run, so a row that failed is tried again. Texts are JSON: a path need not be UTF-8.
_SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS scores (key TEXT PRIMARY KEY, score REAL, warnings TEXT) WITHOUT ROWID;
    CREATE TEMP TABLE failures (key TEXT PRIMARY KEY, error TEXT) WITHOUT ROWID;
    CREATE TEMP TABLE manifest (line INTEGER PRIMARY KEY, cells, error, key TEXT, source, distorted);
    COMMIT;
"""
_UNSCORED = """
    CREATE TEMP TABLE unscored AS SELECT source, key, distorted FROM manifest
    WHERE key IS NOT NULL AND key NOT IN (SELECT key FROM scores) GROUP BY key ORDER BY source, min(line)
"""
_OUTCOMES = """
    SELECT line, cells, score, coalesce(manifest.error, failures.error, 'null'), coalesce(warnings, '[]')
    FROM manifest LEFT JOIN scores USING (key) LEFT JOIN failures USING (key) ORDER BY line
"""


class Outcome(NamedTuple):
    score: float | None = None
    error: str | None = None
    warnings: tuple[str, ...] = ()


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def plan(self, rows: Iterable[PlannedRow]) -> None:
        with self._database:
            self._database.executemany("INSERT INTO manifest VALUES (?, ?, ?, ?, ?, ?)", map(_record, rows))
            self._database.execute(_UNSCORED)

    @property
    def row_count(self) -> int:
        return self._number("SELECT count(*) FROM manifest")

    @property
    def scored_count(self) -> int:
        return self._number("SELECT count(*) FROM manifest JOIN scores USING (key)")

    @property
    def planned_count(self) -> int:
        """Of the different pairs that had no score when the run began."""
        return self._number("SELECT count(*) FROM unscored")

    def _number(self, query: str) -> int:
        return self._database.execute(query).fetchone()[0]

    def groups(self, most: int) -> Iterator[list[Pair]]:
        """The planned pairs, up to `most` at a time that share their reference and options."""
        for source, records in groupby(self._database.execute("SELECT * FROM unscored"), lambda record: record[0]):
            reference, options = json.loads(source)
            while some := list(islice(records, most)):
                yield [Pair(key, reference, json.loads(distorted), options) for _, key, distorted in some]

    def keep(self, pairs: list[Pair], outcomes: list[Outcome]) -> None:
        with self._database as database:
            for pair, (score, error, warnings) in zip(pairs, outcomes, strict=True):
                if error is None:
                    database.execute("INSERT INTO scores VALUES (?, ?, ?)", (pair.key, score, json.dumps(warnings)))
                else:
                    database.execute("INSERT INTO failures VALUES (?, ?)", (pair.key, json.dumps(error)))

    def outcomes(self) -> Iterator[tuple[int, list[str], Outcome]]:
        """Each row's line, cells and outcome, in the manifest's order."""
        for line, cells, score, error, warnings in self._database.execute(_OUTCOMES):
            yield line, json.loads(cells), Outcome(score, json.loads(error), tuple(json.loads(warnings)))


def _record(row: PlannedRow) -> tuple[object, ...]:
    if row.pair is None:
        return row.line, json.dumps(row.cells), json.dumps(row.error), None, None, None
    source = json.dumps([row.pair.reference, row.pair.options], sort_keys=True, default=str)
    return row.line, json.dumps(row.cells), None, row.pair.key, source, json.dumps(row.pair.distorted)


@contextmanager
def open_journal(output: Path, *, create: bool) -> Iterator[Journal]:
    """The journal beside `output`, for this run alone."""
    path = output.with_name(f"{output.name}.resume")
    try:
        with closing(sqlite3.connect(path if create or path.exists() else "", timeout=1)) as database:
            database.executescript(_SCHEMA)
            yield Journal(database)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise InputError(f"another run is writing {output}: wait for it, or choose another output") from error
        raise InputError(f"cannot keep the scores in {path} ({error}); if it is damaged, remove it") from error
