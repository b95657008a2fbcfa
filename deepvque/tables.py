"""The one reader of delimited tables: it streams rows from files as people and spreadsheets save them."""

import csv
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING
from unicodedata import normalize

from deepvque.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

_DELIMITERS = "\t;,"  # the comma is last because it is also a decimal mark
_MAX_TITLE_LINES = 100
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # surrogateescape turns bytes that are not UTF-8 into this range
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\t;,]*', re.IGNORECASE)
_NUMBER_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d?\d?(?:[{groups}'\u2019\s]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"
    )
    for mark, groups in (".,", ",.")
}


def fold(text: str) -> str:
    """One spelling for texts that differ only in letter case or in how their characters are composed."""
    return normalize("NFKC", text).casefold()


def column_key(name: str) -> str:
    """The spelling under which a column is looked up: 'Pix Fmt ' becomes 'pix_fmt'."""
    return re.sub(r"[\s-]+", "_", fold(name).strip())


def portable_path(text: str) -> Path:
    """A path as it is typed on any system. Windows Explorer's "Copy as path" puts quotes around it."""
    return Path(os.path.expanduser(text.strip('"').replace("\\", "/")))  # noqa: PTH111 - pathlib rejects "~take2.mp4"


@dataclass(frozen=True)
class Table:
    """A table on disk. Each iteration streams it afresh, so it can be checked first and used afterwards."""

    path: Path
    header: tuple[str, ...]  # as written, with "" for a column that has no name
    delimiter: str
    header_line: int  # 0 if the caller named the columns

    @cached_property
    def columns(self) -> dict[str, int]:
        """Each named column's key and position, in the file's order."""
        return {column_key(name): position for position, name in enumerate(self.header) if name}

    def __iter__(self) -> Iterator["Row"]:
        named_width = max(self.columns.values()) + 1
        first_width = 0
        for line, values in _records(self.path, self.delimiter, skip=self.header_line):
            first_width = first_width or len(values)
            # A spare comma that the other rows lack may be a decimal comma that has split a cell.
            is_habit = self.delimiter != "," or len(values) in (named_width, first_width)
            padded = is_habit and not any(values[named_width:])
            is_ragged = len(values) < named_width or not (len(values) == len(self.header) or padded)
            yield Row(self, line, values, is_ragged)

    def decimal_marks(self, column: str) -> set[str]:
        """The marks that this column's unambiguous numbers use or, if it has none, those of the whole table."""
        return self._decimal_marks.get(self.columns[column]) or set().union(*self._decimal_marks.values())

    @cached_property
    def _decimal_marks(self) -> dict[int, set[str]]:
        marks: dict[int, set[str]] = defaultdict(set)
        for row in self:
            for position, value in enumerate(row.values):
                if len(readings := _readings(value)) == 1:
                    marks[position].update(readings)
        return marks


@dataclass(frozen=True, slots=True)
class Row:
    """One row that is not empty. A bad row fails when it is read, so that a caller can go on to the next."""

    table: Table
    line: int
    values: list[str]
    is_ragged: bool

    @property
    def origin(self) -> str:
        return f"{self.table.path.name} line {self.line}"

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.origin}: {cause}")

    def get(self, column: str) -> str:
        """The cell without surrounding spaces; "" if it is empty or the table has no such column."""
        if self.is_ragged:
            cause = f"{len(self.values)} cells under {len(self.table.header)} columns"
            if len(self.values) > len(self.table.header):
                cause += f"; put quotes around a cell that contains {self.table.delimiter!r}"
            raise self.error(cause)
        position = self.table.columns.get(column)
        return "" if position is None else self.values[position]

    def text(self, column: str) -> str:
        """The cell, which must not be empty."""
        if value := self.get(column):
            return value
        raise self.error(f"{column} is empty")

    def number(self, column: str) -> float:
        """The cell as a finite number, with a decimal point or comma."""
        value = self.text(column)
        readings = _readings(value)
        if not readings:
            raise self.error(f"{column} {value!r} is not a number")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        # 1,234 or 1.234: the mark is decimal only if the numbers around it agree.
        if "," in value:
            if self.table.decimal_marks(column) == {","}:
                return readings[","]
        elif self.table.delimiter == "," or self.table.decimal_marks(column) != {","}:
            return readings["."]
        low, high = sorted(readings.values())
        raise self.error(f"{column} {value!r} could be {low:g} or {high:g}; write {value}0 or {high:g}")

    def path(self, column: str, folder: Path) -> Path:
        """The cell as a path, with either kind of slash, relative to `folder`."""
        text = self.text(column)
        if not text.isascii():  # macOS and other systems spell the same accent with different characters
            spellings = (text, normalize("NFC", text), normalize("NFD", text))
            text = next((one for one in spellings if os.path.lexists(folder / portable_path(one))), text)
        return folder / portable_path(text)


def read_table(path: Path, *, required: Sequence[str]) -> Table:
    """Open a table whose header is the first row that has every `required` column; rows above it are titles."""
    wanted = {column_key(name) for name in required}
    delimiters = _DELIMITERS
    closest: tuple[int, list[str]] | None = None
    closest_rank = (0, 0)
    for line, text in enumerate(islice(_lines(path), _MAX_TITLE_LINES), start=1):
        if hint := _EXCEL_HINT.fullmatch(text.strip(" \r\n")):
            delimiters = hint[1]
            continue
        for delimiter in delimiters:
            header = _split(text, delimiter)
            keys = [column_key(name) for name in header if name]
            if len(keys) > 1 and wanted <= set(keys):
                if repeated := [key for key in keys if keys.count(key) > 1]:
                    raise InputError(f"{path.name} line {line}: the column {repeated[0]!r} appears more than once")
                return Table(path, tuple(header), delimiter, line)
            if (rank := (len(wanted & set(keys)), len(keys))) > closest_rank:
                closest, closest_rank = (line, keys), rank
    if closest is None:
        raise InputError(f"{path.name} is empty; it needs a header with {', '.join(required)}")
    line, keys = closest
    missing = [name for name in required if column_key(name) not in keys] or ["second"]
    raise InputError(f"{path.name} line {line}: no {' or '.join(missing)} column among {', '.join(keys)[:200]!r}")


def read_headerless_table(path: Path, *, columns: Sequence[str]) -> Table:
    """Open a table that has no header and the given `columns`, which may also be set apart by spaces."""
    sample = list(islice(_lines(path), _MAX_TITLE_LINES))

    def fitting_rows(delimiter: str) -> int:
        return sum(sum(map(bool, _split(text, delimiter))) == len(columns) for text in sample)

    return Table(path, tuple(columns), max(_DELIMITERS + " ", key=fitting_rows), header_line=0)


def _lines(path: Path) -> Iterator[str]:
    try:
        if path.exists() and not path.is_file():  # a pipe could be read only once
            raise InputError(f"{path} is not a regular file")
        with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            for line, text in enumerate(file, start=1):
                if _NOT_TEXT.search(text):
                    raise InputError(f"{path.name} line {line}: not UTF-8 text; save the file as CSV UTF-8")
                yield text
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _parse(lines: Iterable[str], delimiter: str) -> "Reader":
    # Without `strict`, a quote that is never closed silently swallows the rows below it.
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _split(text: str, delimiter: str) -> list[str]:
    try:
        return [value.strip() for value in next(_parse([text], delimiter))]
    except csv.Error:
        return []


def _records(path: Path, delimiter: str, *, skip: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the line on which it starts."""
    reader = _parse(islice(_lines(path), skip, None), delimiter)
    line = skip + 1
    try:
        for record in reader:
            values = [value.strip() for value in record]
            if any(values):
                yield line, values
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path.name} line {line}: a quote is not closed where its cell ends ({error})") from error


def _readings(value: str) -> dict[str, float]:
    """What `value` means under each decimal mark that makes it a finite number."""
    value = value.replace("\N{MINUS SIGN}", "-")
    readings = {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", value).replace(mark, "."))
        for mark, pattern in _NUMBER_BY_DECIMAL_MARK.items()
        if pattern.fullmatch(value)
    }
    return {mark: number for mark, number in readings.items() if math.isfinite(number)}
