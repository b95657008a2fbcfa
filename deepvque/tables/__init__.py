"""The one reader of delimited tables: it streams rows from files as people and spreadsheets save them.

First comes what the text of a cell means, then tables and their rows, then finding the delimiter and the header.
"""

import csv
import gzip
import math
import os
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING
from unicodedata import normalize

from deepvque.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

MISSING = frozenset({"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-"})  # as programs write "no number"

_DIGITS_ALIKE = str.maketrans("23456789", "1" * 8)
_NUMBER_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d?\d?(?:[{groups}'\u2019\s]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"
    )
    for mark, groups in (".,", ",.")
}

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")

DELIMITERS = "\t;,"  # the comma is last because it is also a decimal mark
_SPOILT_NUMBER = re.compile(r"#.+[!?]|[+-]?inf|.* [\d.,]+", re.IGNORECASE)  # "#DIV/0!", "about 4"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\t;,]*', re.IGNORECASE)

_MAX_LINE_CHARACTERS = 1_000_000  # a header that names 50,000 participants fits
_MAX_TITLE_LINES = 100  # far more than any title, and few enough to refuse a wrong file at once
_MAX_SHOWN_CHARACTERS = 200  # of a header, in a message of one line
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # surrogateescape turns bytes that are not UTF-8 into this range


def fold(text: str) -> str:
    """One spelling for texts that differ only in letter case or in how their characters are composed."""
    return normalize("NFKC", text).casefold()


class FirstSpelling:
    """Gives labels that `fold` alike the spelling that came first."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def __call__(self, label: str) -> str:
        return self._first.setdefault(fold(label), label)


def column_key(name: str) -> str:
    """The spelling under which a column is looked up: 'Pix Fmt ' becomes 'pix_fmt'."""
    return re.sub(r"[\s-]+", "_", fold(name).strip())


def portable_path(text: str) -> Path:
    """A path as it is typed on any system. Windows Explorer's "Copy as path" puts quotes around it."""
    return Path(os.path.expanduser(text.strip('"').replace("\\", "/")))  # noqa: PTH111 - pathlib rejects "~take2.mp4"


def is_number(value: str) -> bool:
    return bool(number_readings(value))


def number_shapes(values: Iterable[str]) -> list[str]:
    """The cells with 1 for every digit but 0. A column has few shapes, and cells of one shape are read alike."""
    return "\0".join(values).translate(_DIGITS_ALIKE).split("\0")


@lru_cache(maxsize=4096)
def number_readings(value: str) -> dict[str, float]:
    """What `value` means under each decimal mark that makes it a finite number."""
    value = value.replace("\N{MINUS SIGN}", "-")
    readings = {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", value).replace(mark, "."))
        for mark, pattern in _NUMBER_BY_DECIMAL_MARK.items()
        if pattern.fullmatch(value)
    }
    return {mark: number for mark, number in readings.items() if math.isfinite(number)}


def as_text_cell(text: str) -> str:
    """`text`, behind an apostrophe if a spreadsheet would take it for a formula. A signed number is left alone."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


class NumberError(InputError):
    """A cell is not one number. The message lacks the line, which the caller knows."""


@dataclass(frozen=True)
class Table:
    """A table on disk. Each iteration streams it afresh, so it can be checked first and used afterwards."""

    path: Path
    header: tuple[str, ...]  # as written, with "" for a column that has no name
    delimiter: str
    header_line: int  # the rows are below it
    named: bool = True  # false for a bare matrix, whose columns are numbered from 1

    @cached_property
    def columns(self) -> dict[str, int]:
        """Each named column's key and position, in the file's order."""
        return {column_key(name): position for position, name in enumerate(self.header) if name}

    def __iter__(self) -> Iterator["Row"]:
        return self.rows_below(self.header_line)

    def rows_below(self, line: int) -> Iterator["Row"]:
        for first_line, values in _records(self.path, self.delimiter, skip=line):
            yield Row(self, first_line, values, len(values) != len(self.header) and self._is_ragged(values))

    def row_at(self, line: int) -> "Row":
        return next(self.rows_below(line - 1))

    def _is_ragged(self, values: list[str]) -> bool:
        """Of a row that is not as wide as the header. Empty cells at the end of either do no harm."""
        if len(values) < self.named_width or any(values[self.named_width :]):
            return True
        # A spare comma that the other rows lack may be a decimal comma that has split a cell.
        return self.delimiter == "," and len(values) not in (self.named_width, self._first_width)

    @cached_property
    def named_width(self) -> int:
        """The number of columns up to the last that has a name."""
        return max(self.columns.values()) + 1

    @cached_property
    def _first_width(self) -> int:
        _, values = next(_records(self.path, self.delimiter, skip=self.header_line))
        return len(values)

    def number(self, column: str, value: str) -> float:
        """What `value` means in `column`: a finite number, with a decimal point or comma."""
        readings = number_readings(value)
        if not readings:
            raise NumberError(f"{column} {value!r} is not a number")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        # 1,234 or 1.234: the mark is decimal only if the numbers around it agree.
        if "," in value:
            if self._marks_around(column) == {","}:
                return readings[","]
        elif self.delimiter == "," or self._marks_around(column) != {","}:
            return readings["."]
        low, high = sorted(readings.values())
        raise NumberError(f"{column} {value!r} could be {low:g} or {high:g}; write {value}0 or {high:g}")

    def _marks_around(self, column: str) -> set[str]:
        """The marks that this column's unambiguous numbers use or, if it has none, those of the whole table."""
        return self._decimal_marks.get(self.columns[column]) or set().union(*self._decimal_marks.values())

    @cached_property
    def _decimal_marks(self) -> dict[int, set[str]]:
        marks: dict[int, set[str]] = defaultdict(set)
        for row in self:
            for position, shape in enumerate(number_shapes(row.values)):
                readings = number_readings(shape)
                if len(readings) == 1:
                    marks[position].update(readings)
        return marks


@dataclass(slots=True)  # a frozen one takes four times as long to make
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

    def check_width(self) -> None:
        if self.is_ragged:
            cause = f"{len(self.values)} cells under {len(self.table.header)} columns"
            if len(self.values) > len(self.table.header):
                cause += f"; put quotes around a cell that contains {self.table.delimiter!r}"
            raise self.error(cause)

    def get(self, column: str) -> str:
        """The cell without surrounding spaces; "" if it is empty or the table has no such column."""
        self.check_width()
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
        try:
            return self.table.number(column, value)
        except NumberError as error:
            raise self.error(str(error)) from None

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
    delimiters = DELIMITERS
    attempts = []

    def likeness(attempt: tuple[int, list[str]]) -> tuple[int, int]:
        _, keys = attempt
        return len(wanted.intersection(keys)), len(keys)

    for line, text in enumerate(_first_lines(path), start=1):
        if hint := _EXCEL_HINT.fullmatch(text.strip(" \r\n")):
            delimiters = hint[1]
            continue
        for delimiter in delimiters:
            header = _cells_of(text, delimiter)
            keys = [column_key(name) for name in header if name]
            if len(keys) > 1 and wanted <= set(keys):
                return _table(path, header, delimiter, line)
            if keys:
                attempts.append((line, keys))
    if not attempts:
        raise InputError(f"{path.name} is empty; it needs a header with {', '.join(required)}")
    line, keys = max(attempts, key=likeness)
    missing = [name for name in required if column_key(name) not in keys] or ["second"]
    shown = ", ".join(keys)[:_MAX_SHOWN_CHARACTERS]
    raise InputError(f"{path.name} line {line}: no {' or '.join(missing)} column among {shown!r}")


def read_headerless_table(path: Path, *, columns: Sequence[str]) -> Table:
    """Open a table that has no header and the given `columns`, which may also be set apart by spaces."""
    sample = list(_first_lines(path))

    def fitting_rows(delimiter: str) -> int:
        return sum(sum(map(bool, _cells_of(text, delimiter))) == len(columns) for text in sample)

    return Table(path, tuple(columns), max(DELIMITERS + " ", key=fitting_rows), header_line=0)


def read_wide_table(path: Path) -> Table:
    """Open a table of numbers under any names, or a bare matrix. Rows that stop short of its width are titles."""
    sample = list(_first_lines(path))
    rows_by = {delimiter: [_cells_of(text, delimiter) for text in sample] for delimiter in DELIMITERS + "|"}
    delimiter = max(rows_by, key=lambda one: sum(is_number(cell) for row in rows_by[one] for cell in row))
    filled = [[position for position, cell in enumerate(row) if cell] for row in rows_by[delimiter]]
    width = max((positions[-1] + 1 for positions in filled if positions), default=0)
    for line, (row, positions) in enumerate(zip(rows_by[delimiter], filled, strict=True), start=1):
        if width > 1 and 2 * len(positions) > width:
            if _starts_a_matrix(rows_by[delimiter][line - 1 :]):
                return Table(path, tuple(str(number + 1) for number in range(width)), delimiter, line - 1, named=False)
            if positions[-1] + 1 == width:
                return _table(path, row, delimiter, line)
    raise InputError(f"{path.name} has no header above columns of numbers")


def _starts_a_matrix(rows: list[list[str]]) -> bool:
    """An empty or spoilt first cell is a rating, unless names stand below it or the columns are numbered beside it."""
    corner, *others = rows[0]
    if not all(map(_is_rating, others)):
        return False
    if corner and not _SPOILT_NUMBER.fullmatch(corner):
        return _is_rating(corner)
    headings = [cell for cell in others if cell]
    is_numbered = any(headings == [str(first + at) for at in range(len(headings))] for first in (0, 1))
    return not is_numbered and all(_is_rating(row[0]) for row in rows[1:] if row)


def _is_rating(cell: str) -> bool:
    return is_number(cell) or fold(cell) in MISSING


def _table(path: Path, header: list[str], delimiter: str, line: int) -> Table:
    counts = Counter(column_key(name) for name in header if name)
    if repeated := [key for key in counts if counts[key] > 1]:
        raise InputError(f"{path.name} line {line}: the column {repeated[0]!r} appears more than once")
    return Table(path, tuple(header), delimiter, line)


def text_lines(path: Path) -> Iterator[str]:
    try:
        if path.exists() and not path.is_file():  # a pipe could be read only once
            raise InputError(f"{path} is not a regular file")
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            for line, text in enumerate(iter(partial(file.readline, _MAX_LINE_CHARACTERS + 1), ""), start=1):
                if ("\0" in text or not text.isascii()) and _NOT_TEXT.search(text):
                    raise InputError(f"{path.name} line {line}: not UTF-8 text; save the file as CSV UTF-8")
                if len(text) > _MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{path.name} line {line}: longer than {_MAX_LINE_CHARACTERS:,} characters; "
                        "a table has one row on each line"
                    )
                yield text
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _first_lines(path: Path) -> Iterator[str]:
    """Those among which the header is sought: a hundred, or fewer if they are very long."""
    characters = 0
    for text in islice(text_lines(path), _MAX_TITLE_LINES):
        yield text
        characters += len(text)
        if characters > _MAX_LINE_CHARACTERS:
            return


def _parse(lines: Iterable[str], delimiter: str) -> "Reader":
    # Without `strict`, a quote that is never closed silently swallows the rows below it.
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _cells_of(text: str, delimiter: str) -> list[str]:
    try:
        return [value.strip() for value in next(_parse([text], delimiter))]
    except csv.Error:
        return []


def _records(path: Path, delimiter: str, *, skip: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the line on which it starts."""
    reader = _parse(islice(text_lines(path), skip, None), delimiter)
    line = skip + 1
    try:
        for record in reader:
            values = list(map(str.strip, record))
            if any(values):
                yield line, values
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path.name} line {line}: a quote is not closed, or a cell is too long ({error})") from error
