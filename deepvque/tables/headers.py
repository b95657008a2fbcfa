"""Opening a table: finding its delimiter, and its header below any titles."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from deepvque.errors import InputError
from deepvque.tables.cells import MISSING, column_key, fold, is_number
from deepvque.tables.lines import cells_of, first_lines
from deepvque.tables.rows import Table

_DELIMITERS = "\t;,"  # the comma is last because it is also a decimal mark
_SPOILT_NUMBER = re.compile(r"#.+[!?]|[+-]?inf|.* [\d.,]+", re.IGNORECASE)  # "#DIV/0!", "about 4"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\t;,]*', re.IGNORECASE)


def read_table(path: Path, *, required: Sequence[str]) -> Table:
    """Open a table whose header is the first row that has every `required` column; rows above it are titles."""
    wanted = {column_key(name) for name in required}
    delimiters = _DELIMITERS
    closest: tuple[int, list[str]] | None = None
    closest_rank = (0, 0)
    for line, text in enumerate(first_lines(path), start=1):
        if hint := _EXCEL_HINT.fullmatch(text.strip(" \r\n")):
            delimiters = hint[1]
            continue
        for delimiter in delimiters:
            header = cells_of(text, delimiter)
            keys = [column_key(name) for name in header if name]
            if len(keys) > 1 and wanted <= set(keys):
                return _table(path, header, delimiter, line)
            if (rank := (len(wanted & set(keys)), len(keys))) > closest_rank:
                closest, closest_rank = (line, keys), rank
    if closest is None:
        raise InputError(f"{path.name} is empty; it needs a header with {', '.join(required)}")
    line, keys = closest
    missing = [name for name in required if column_key(name) not in keys] or ["second"]
    raise InputError(f"{path.name} line {line}: no {' or '.join(missing)} column among {', '.join(keys)[:200]!r}")


def read_headerless_table(path: Path, *, columns: Sequence[str]) -> Table:
    """Open a table that has no header and the given `columns`, which may also be set apart by spaces."""
    sample = list(first_lines(path))

    def fitting_rows(delimiter: str) -> int:
        return sum(sum(map(bool, cells_of(text, delimiter))) == len(columns) for text in sample)

    return Table(path, tuple(columns), max(_DELIMITERS + " ", key=fitting_rows), header_line=0)


def read_wide_table(path: Path) -> Table:
    """Open a table of numbers under any names, or a bare matrix. Rows that stop short of its width are titles."""
    sample = list(first_lines(path))
    rows_by = {delimiter: [cells_of(text, delimiter) for text in sample] for delimiter in _DELIMITERS + "|"}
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
