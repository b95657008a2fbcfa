"""A batch's books, in a temporary SQLite database, so that a manifest of any length stays out of memory."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby, islice
from pathlib import Path

from deepvque.errors import InputError
from deepvque.jobs.outcome import Outcome
from deepvque.jobs.planning import Pair, PlannedRow
from deepvque.jobs.resume_file import ResumeFile, primary_code

# Only scores outlast a run, so a row that failed is tried again. Texts are JSON: a path need not be UTF-8.
_SCHEMA = """
    CREATE TABLE scores (key TEXT PRIMARY KEY, outcome TEXT) WITHOUT ROWID;
    CREATE TABLE failures (key TEXT PRIMARY KEY, outcome TEXT) WITHOUT ROWID;
    CREATE TABLE manifest (line INTEGER PRIMARY KEY, cells, outcome, key TEXT, source, distorted);
"""
_UNSCORED = """
    CREATE TABLE unscored AS SELECT source, key, distorted FROM manifest
    WHERE key IS NOT NULL AND key NOT IN (SELECT key FROM scores) GROUP BY key ORDER BY source, min(line)
"""
_OUTCOMES = """
    SELECT line, cells, coalesce(manifest.outcome, failures.outcome, scores.outcome, '{}')
    FROM manifest LEFT JOIN scores USING (key) LEFT JOIN failures USING (key) ORDER BY line
"""


class Journal:
    def __init__(self, database: sqlite3.Connection, resume_file: ResumeFile) -> None:
        self._database = database
        self._resume_file = resume_file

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
        scores = []
        with self._database as database:
            for pair, outcome in zip(pairs, outcomes, strict=True):
                if outcome.error is None:
                    scores.append((pair.key, outcome.to_json()))
                else:
                    database.execute("INSERT INTO failures VALUES (?, ?)", (pair.key, outcome.to_json()))
            database.executemany("INSERT INTO scores VALUES (?, ?)", scores)
        self._resume_file.add(scores)

    def outcomes(self) -> Iterator[tuple[int, list[str], Outcome]]:
        """Each row's line, cells and outcome, in the manifest's order."""
        for line, cells, outcome in self._database.execute(_OUTCOMES):
            yield line, json.loads(cells), Outcome.from_json(outcome)


def _record(row: PlannedRow) -> tuple[object, ...]:
    if row.pair is None:
        return row.line, json.dumps(row.cells), Outcome(error=row.error).to_json(), None, None, None
    source = json.dumps([row.pair.reference, row.pair.options], sort_keys=True, default=str)
    return row.line, json.dumps(row.cells), None, row.pair.key, source, json.dumps(row.pair.distorted)


@contextmanager
def open_journal(output: Path, *, create: bool) -> Iterator[Journal]:
    """The journal of `output`, for this run alone, with the scores of earlier runs."""
    path = output.with_name(f"{output.name}.resume")
    try:
        with closing(sqlite3.connect("")) as database, closing(ResumeFile(path)) as resume_file:
            database.executescript(_SCHEMA)
            with database:
                database.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?)", resume_file.read())
            if create:
                resume_file.prepare(database.execute("SELECT * FROM scores"))
            yield Journal(database, resume_file)
    except sqlite3.Error as error:
        if primary_code(error) == sqlite3.SQLITE_BUSY:
            raise InputError(f"another run is writing {output}: wait for it, or choose another output") from error
        raise InputError(f"cannot keep the scores in {path}: {error}") from error
