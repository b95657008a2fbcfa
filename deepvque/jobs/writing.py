"""A batch's output: the manifest's own columns, and then each row's outcome."""

import csv
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TextIO

from msgspec.structs import astuple

from deepvque.errors import InputError
from deepvque.jobs.outcome import Outcome
from deepvque.tables import as_text_cell, column_key

RESERVED_COLUMNS = ("score", "error")  # a manifest may use the names of the other added columns
_BETWEEN_LINES = " | "  # in one cell; the lines themselves have commas and semicolons

Rows = Iterable[tuple[list[str], Outcome]]
Writer = Callable[[TextIO, Sequence[str], Rows], None]


def writer_for(output: Path) -> Writer:
    writers = {".csv": _write_csv, ".jsonl": _write_json_lines, ".ndjson": _write_json_lines}
    if output.suffix.lower() not in writers:
        raise InputError(f"cannot write {output}: its name must end in {' or '.join(writers)}")
    return writers[output.suffix.lower()]


def _added_columns(header: Sequence[str]) -> list[str]:
    """The manifest's columns keep their names, so ours give way."""
    taken = set(map(column_key, header))
    names = []
    for name in Outcome.__struct_fields__:
        while name in taken:
            name = f"deepvque_{name}"
        names.append(name)
    return names


def _write_csv(file: TextIO, header: Sequence[str], rows: Rows) -> None:
    writer = csv.writer(file)
    writer.writerow([*map(as_text_cell, header), *_added_columns(header)])
    for cells, outcome in rows:
        writer.writerow(map(_csv_cell, [*cells, *astuple(outcome)]))


def _csv_cell(value: object) -> object:
    if isinstance(value, tuple):
        value = _BETWEEN_LINES.join(value)
    return as_text_cell(value) if isinstance(value, str) else value


def _write_json_lines(file: TextIO, header: Sequence[str], rows: Rows) -> None:
    added = _added_columns(header)
    for cells, outcome in rows:
        columns = enumerate(zip(header, cells, strict=True), start=1)
        record = {name or f"column {number}": cell for number, (name, cell) in columns if name or cell}
        print(json.dumps(record | dict(zip(added, astuple(outcome), strict=True))), file=file)
