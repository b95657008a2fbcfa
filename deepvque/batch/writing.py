"""A batch's output: the manifest's own columns, and then each row's score and error."""

import csv
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TextIO

from deepvque.batch.journal import Outcome
from deepvque.errors import InputError
from deepvque.spreadsheets import as_text_cell

ADDED_COLUMNS = ("score", "error")

Rows = Iterable[tuple[list[str], Outcome]]
Writer = Callable[[TextIO, Sequence[str], Rows], None]


def writer_for(output: Path) -> Writer:
    writers = {".csv": _write_csv, ".jsonl": _write_json_lines, ".ndjson": _write_json_lines}
    if output.suffix.lower() not in writers:
        raise InputError(f"cannot write {output}: its name must end in {' or '.join(writers)}")
    return writers[output.suffix.lower()]


def _write_csv(file: TextIO, header: Sequence[str], rows: Rows) -> None:
    writer = csv.writer(file)
    writer.writerow([*map(as_text_cell, header), *ADDED_COLUMNS])
    for cells, outcome in rows:
        writer.writerow([*map(as_text_cell, cells), outcome.score, as_text_cell(outcome.error or "")])


def _write_json_lines(file: TextIO, header: Sequence[str], rows: Rows) -> None:
    for cells, outcome in rows:
        columns = enumerate(zip(header, cells, strict=True), start=1)
        record = {name or f"column {number}": cell for number, (name, cell) in columns if name or cell}
        print(json.dumps(record | dict(zip(ADDED_COLUMNS, (outcome.score, outcome.error), strict=True))), file=file)
