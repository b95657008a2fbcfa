"""A table and its rows, once the header is known."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

from deepvque.errors import InputError
from deepvque.tables.cells import column_key, number_readings, number_shapes, portable_path
from deepvque.tables.lines import records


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
        named_width = max(self.columns.values()) + 1
        first_width = 0
        for line, values in records(self.path, self.delimiter, skip=self.header_line):
            first_width = first_width or len(values)
            if len(values) == len(self.header):
                yield Row(self, line, values, False)
                continue
            # A spare comma that the other rows lack may be a decimal comma that has split a cell.
            is_habit = self.delimiter != "," or len(values) in (named_width, first_width)
            padded = is_habit and not any(values[named_width:])
            yield Row(self, line, values, len(values) < named_width or not padded)

    def number(self, column: str, value: str) -> float:
        """What `value` means in `column`: a finite number, with a decimal point or comma."""
        readings = number_readings(value)
        if not readings:
            raise InputError(f"{column} {value!r} is not a number")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        # 1,234 or 1.234: the mark is decimal only if the numbers around it agree.
        if "," in value:
            if self._marks_around(column) == {","}:
                return readings[","]
        elif self.delimiter == "," or self._marks_around(column) != {","}:
            return readings["."]
        low, high = sorted(readings.values())
        raise InputError(f"{column} {value!r} could be {low:g} or {high:g}; write {value}0 or {high:g}")

    def _marks_around(self, column: str) -> set[str]:
        """The marks that this column's unambiguous numbers use or, if it has none, those of the whole table."""
        return self._decimal_marks.get(self.columns[column]) or set().union(*self._decimal_marks.values())

    @cached_property
    def _decimal_marks(self) -> dict[int, set[str]]:
        marks: dict[int, set[str]] = defaultdict(set)
        for row in self:
            for position, shape in enumerate(number_shapes(row.values)):
                if len(readings := number_readings(shape)) == 1:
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
        except InputError as error:
            raise self.error(str(error)) from None

    def path(self, column: str, folder: Path) -> Path:
        """The cell as a path, with either kind of slash, relative to `folder`."""
        text = self.text(column)
        if not text.isascii():  # macOS and other systems spell the same accent with different characters
            spellings = (text, normalize("NFC", text), normalize("NFD", text))
            text = next((one for one in spellings if os.path.lexists(folder / portable_path(one))), text)
        return folder / portable_path(text)
