"""From a manifest to its table of scores."""

import csv
import json
import os
import pickle
import sqlite3
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TextIO, Unpack

from msgspec import Struct, convert
from msgspec.structs import asdict, astuple

from deepvque.datasets.manifest import row_pair
from deepvque.errors import InputError
from deepvque.files import check_outputs, staged
from deepvque.jobs.runner import Job, Pair, Runner, Wanted
from deepvque.jobs.store import Store, key_of
from deepvque.model import Model, load_model
from deepvque.peers import Peers
from deepvque.scoring.devices import AUTO, device_kind
from deepvque.scoring.measuring import Progress
from deepvque.scoring.result import Result
from deepvque.scoring.rows import Features
from deepvque.scoring.score import STANDARD_DISTANCE, scorer
from deepvque.tables import Row, Table, as_text_cell, column_key, read_table
from deepvque.video import VideoOptions
from deepvque.video.options import parse_options

_RESERVED_COLUMNS = ("score", "error")  # a manifest may use the names of the other added columns
_BETWEEN_LINES = " | "  # in one cell; the lines themselves have commas and semicolons
_SQLITE_SIGNATURE = b"SQLite format 3\0"
_SQLITE_HEADER_BYTES = 100


@dataclass(frozen=True)
class BatchReport:
    """Counts of rows. `reused` were not measured again: an earlier run, of any command, had done that."""

    rows: int
    reused: int
    failed: int


class Outcome(Struct, frozen=True):
    """What became of one row. Its fields are the columns that the output adds, in their order, but for the last."""

    score: float | None = None
    error: str | None = None
    offset: int | None = None  # in reference frames
    alignment: tuple[str, ...] = ()
    conversions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    picture_score: float | None = None
    playback: float | None = None
    bitrate: float | None = None
    codec: str | None = None
    worst_scene_score: float | None = None
    worst_scene_timecode: str | None = None
    metrics: dict[str, float] = {}  # a column each

    @classmethod
    def of(cls, result: Result, bitrate: float | None) -> Self:
        worst_scene = result.worst_scenes()[0]
        return cls(
            score=result.score,
            offset=result.alignment.offset,
            alignment=tuple(result.alignment.describe()),
            conversions=result.conversions,
            warnings=result.warnings,
            picture_score=result.picture_score,
            playback=result.playback,
            bitrate=bitrate,
            codec=result.distorted.codec,
            worst_scene_score=worst_scene.score,
            worst_scene_timecode=worst_scene.timecode,
            metrics=result.metrics,
        )

    def cells(self, metrics: Sequence[str]) -> list[object]:
        return [*astuple(self)[:-1], *map(self.metrics.get, metrics)]

    def to_bytes(self) -> bytes:
        """JSON in ASCII, because a path need not be UTF-8."""
        return json.dumps(asdict(self)).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return convert(json.loads(data), cls)


Rows = Iterable[tuple[list[str], Outcome]]
Writer = Callable[[TextIO, Sequence[str], Rows, Sequence[str]], None]  # the last are the names of the metrics


def score_batch(
    manifest: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    root: str | os.PathLike[str] | None = None,
    model: str | os.PathLike[str] | Model = "default",
    pool: str | None = None,
    metrics: str | Iterable[str] = (),
    viewing_distance: float = STANDARD_DISTANCE,
    threads: int | None = None,
    device: str = AUTO,
    scheduler: str | None = None,
    cache: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
    progress: Progress = lambda done, total: None,
    warn: Callable[[str], None] = lambda message: None,
    **options: Unpack[VideoOptions],
) -> BatchReport:
    """Write `output` (.csv or .jsonl): the manifest's rows, each with its `score` or `error`, and how it was read.

    Scores are kept in OUTPUT.resume as they arrive, and measurements in the user's cache folder, or in `cache`.
    A later run measures only what is new or has changed.
    `warn` gets a line for each failed or doubtful row. `dry_run` checks the rows, and scores and writes nothing.
    """
    manifest = Path(manifest)
    output = Path(output)
    model = load_model(model)
    check_outputs([output], [manifest])
    write = writer_for(output)
    # No `warn`: with its own file to resume from, a batch need not mention a cache that it cannot write.
    runner = Runner(threads, Path(cache) if cache else None, progress, device=device, scheduler=scheduler)
    peers = Peers.named(metrics)
    to_result = scorer(model, pool, viewing_distance, peers)
    parse_options(options)
    table = _read_manifest(manifest)
    reader = _PairReader(Path(root or manifest.parent).absolute(), options, output)
    device = runner.device_for(model, reader.good_pairs(table))
    scoring_key = key_of(model.hash, pool, float(viewing_distance), device_kind(device), sorted(peers.names))
    with _resume_file(output) as resume, closing(sqlite3.connect("")) as database:
        if not dry_run:
            resume.prepare()
        sheet = _Sheet(database, resume, to_result, is_dry_run=dry_run)
        with runner.job(Wanted(model, device, peers), sheet.deliver) as job:
            sheet.plan(table, reader, scoring_key, job)
            if not dry_run:
                job.measure()
        if not dry_run:
            with staged(output) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
                write(file, table.header, sheet.rows(), peers.names)
        return sheet.report(lambda line, message: warn(f"{manifest.name} line {line}: {message}"))


def _read_manifest(manifest: Path) -> Table:
    table = read_table(manifest, required=["reference", "distorted"])
    for name in _RESERVED_COLUMNS:
        if name in table.columns:
            raise InputError(f"{manifest.name} has a column {name!r}, which the output adds: rename or remove it")
    if next(iter(table), None) is None:
        raise InputError(f"{manifest.name} has no rows below its header")
    return table


def _resume_file(output: Path) -> Store:
    path = output.with_name(f"{output.name}.resume")
    # No damage turns a database into plain text, so that is a file of the user's.
    with suppress(FileNotFoundError, PermissionError, UnicodeDecodeError), path.open("rb") as file:
        start = file.read(_SQLITE_HEADER_BYTES)
        if not _SQLITE_SIGNATURE.startswith(start) and "".join(start.decode().split()).isprintable():
            raise InputError(f"{path} is a text file, and the scores are kept there: move it, or choose another output")
    return Store(path, "try again later, or choose another output", is_exclusive=True)


class _RowWithPlainErrors(Row):
    def error(self, cause: str) -> InputError:
        """Without the line, because it is written in the row itself."""
        return InputError(cause)


class _PairReader:
    """Checks a row as far as that is possible without opening a video."""

    def __init__(self, folder: Path, defaults: VideoOptions, output: Path) -> None:
        self._folder = folder
        self._defaults = defaults
        self._output = output
        self._replaced = output.stat() if output.exists() else None

    def pair(self, row: Row) -> Pair:
        cells = _RowWithPlainErrors(row.table, row.line, row.values, row.is_ragged)
        pair = Pair(*row_pair(cells, self._folder, self._defaults))
        for path, state in pair.files:
            if stat.S_ISDIR(state.st_mode):
                raise InputError(f"{path} is a folder without numbered pictures")
            if not stat.S_ISREG(state.st_mode):
                raise InputError(f"{path} is not a regular file")
        return pair

    def good_pairs(self, table: Table) -> Iterator[Pair]:
        """Lazily, because they are looked at only on a machine with a GPU."""
        for row in table:
            with suppress(InputError):
                yield self.pair(row)

    def spare_inputs(self, row: Row, pair: Pair) -> None:
        if self._replaced and any(os.path.samestat(self._replaced, state) for _, state in pair.files):
            raise InputError(f"cannot write {self._output}: it is an input, on {row.origin}")


class _Sheet:
    """The output as it fills, in a temporary database, so that a manifest of any length stays out of memory."""

    def __init__(
        self, database: sqlite3.Connection, resume: Store, to_result: Callable[[Features], Result], *, is_dry_run: bool
    ) -> None:
        self._database = database
        self._resume = resume
        self._to_result = to_result
        self._is_dry_run = is_dry_run
        database.execute("CREATE TABLE sheet (line INTEGER PRIMARY KEY, cells, key, outcome, is_reused)")

    def plan(self, table: Table, reader: _PairReader, scoring_key: str, job: Job) -> None:
        """Enter every row, and add to `job` those without a kept score. `scoring_key` stands for the settings."""
        width = len(table.header)
        for row in table:
            cells = pickle.dumps(row.values[:width] + [""] * (width - len(row.values)))
            try:
                pair = reader.pair(row)
            except InputError as error:
                self._enter(row.line, cells, None, Outcome(error=str(error)).to_bytes(), is_reused=False)
                continue
            reader.spare_inputs(row, pair)
            key = pair.identity + scoring_key
            kept = self._resume.get(key)
            self._enter(row.line, cells, key, kept, is_reused=kept is not None)
            if kept is None and job.add(row.line, pair, may_queue=not self._is_dry_run):
                self._database.execute("UPDATE sheet SET is_reused = 1 WHERE line = ?", [row.line])

    def _enter(self, line: int, cells: bytes, key: str | None, outcome: bytes | None, *, is_reused: bool) -> None:
        self._database.execute("INSERT INTO sheet VALUES (?, ?, ?, ?, ?)", [line, cells, key, outcome, is_reused])

    def deliver(self, line: int, measured: Features | InputError) -> None:
        """Only scores outlast the run, so a row that failed is tried again."""
        outcome = self._outcome(measured)
        data = outcome.to_bytes()
        self._database.execute("UPDATE sheet SET outcome = ? WHERE line = ?", [data, line])
        if outcome.error is None and not self._is_dry_run:
            (key,) = self._database.execute("SELECT key FROM sheet WHERE line = ?", [line]).fetchone()
            self._resume.put({key: data})

    def _outcome(self, measured: Features | InputError) -> Outcome:
        if isinstance(measured, InputError):
            return Outcome(error=str(measured))
        try:
            return Outcome.of(self._to_result(measured), measured.bitrate)
        except InputError as error:  # a pooling rule may refuse these scores, or a metric these pictures
            return Outcome(error=str(error))

    def rows(self) -> Rows:
        for cells, outcome in self._database.execute("SELECT cells, outcome FROM sheet ORDER BY line"):
            yield pickle.loads(cells), Outcome.from_bytes(outcome)

    def report(self, warn: Callable[[int, str], None]) -> BatchReport:
        """`warn` gets each row's error or warnings, with its line."""
        rows = reused = failed = 0
        for line, data, is_reused in self._database.execute("SELECT line, outcome, is_reused FROM sheet ORDER BY line"):
            outcome = Outcome.from_bytes(data) if data else Outcome()  # a dry run leaves rows without one
            rows += 1
            if outcome.error is not None:
                failed += 1
                warn(line, outcome.error)
            elif is_reused:
                reused += 1
            for warning in outcome.warnings:
                warn(line, warning)
        return BatchReport(rows, reused, failed)


def writer_for(output: Path) -> Writer:
    writers = {".csv": _write_csv, ".jsonl": _write_json_lines, ".ndjson": _write_json_lines}
    if output.suffix.lower() not in writers:
        raise InputError(f"cannot write {output}: its name must end in {' or '.join(writers)}")
    return writers[output.suffix.lower()]


def _added_columns(header: Sequence[str], metrics: Sequence[str]) -> list[str]:
    """The manifest's columns keep their names, so ours give way."""
    taken = set(map(column_key, header))
    names = []
    for name in (*Outcome.__struct_fields__[:-1], *metrics):
        while name in taken:
            name = f"deepvque_{name}"
        names.append(name)
    return names


def _write_csv(file: TextIO, header: Sequence[str], rows: Rows, metrics: Sequence[str]) -> None:
    writer = csv.writer(file)
    writer.writerow([*map(as_text_cell, header), *_added_columns(header, metrics)])
    for cells, outcome in rows:
        writer.writerow(map(_csv_cell, [*cells, *outcome.cells(metrics)]))


def _csv_cell(value: object) -> object:
    if isinstance(value, tuple):
        value = _BETWEEN_LINES.join(value)
    return as_text_cell(value) if isinstance(value, str) else value


def _write_json_lines(file: TextIO, header: Sequence[str], rows: Rows, metrics: Sequence[str]) -> None:
    added = _added_columns(header, metrics)
    for cells, outcome in rows:
        columns = enumerate(zip(header, cells, strict=True), start=1)
        record = {name or f"column {number}": cell for number, (name, cell) in columns if name or cell}
        print(json.dumps(record | dict(zip(added, outcome.cells(metrics), strict=True))), file=file)
