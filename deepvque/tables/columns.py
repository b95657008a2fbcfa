"""Whole columns of a table of millions of rows, through pandas. Cells mean what they mean row by row.

pandas forgives short rows and stray quotes, and guesses at numbers. So it reads only lines and numbers that are
plain. The table's own reader takes the rest, and names each mistake by its line.
"""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from string import whitespace
from typing import Any

import numpy as np
import pandas as pd

from deepvque.tables import DELIMITERS, MISSING, NumberError, Table, fold, is_number, number_shapes, text_lines

_ROWS_PER_BLOCK = 16_384  # enough to hide the cost of a call to pandas, and a few megabytes as text
_INFINITE = ("inf", "+inf", "infinity", "\N{INFINITY}")


def read_columns(
    table: Table, *, labels: Sequence[str] = (), numbers: Sequence[str] = (), if_numbers: Sequence[str] = ()
) -> pd.DataFrame:
    """`labels` as text that is never empty, and `numbers` as floats. The index is each row's line.

    A column of `if_numbers` is among the numbers if it has one in any row. Unlike `Row.number`, this gives NaN for a
    missing number, and reads infinity.
    """
    parts = []
    numeric = set(numbers)
    first_text: dict[str, int | None] = {}  # by column, the line of a cell that is wrong if a number comes later
    for block in _blocks(table, labels):
        part = {column: _labels(table, column, block[table.columns[column]]) for column in labels}
        for column in (*numbers, *if_numbers):
            cells = block[table.columns[column]]
            if column not in numeric and not _has_numbers(cells):
                first_text[column] = first_text.get(column) or _first_filled_line(cells)
                continue
            if line := first_text.get(column):
                row = table.row_at(line)
                raise row.error(f"{column} {row.get(column)!r} is not a number")
            numeric.add(column)
            part[column] = _numbers(table, column, cells)
        parts.append(pd.DataFrame(part, index=block.index))
    kept = [*labels, *(column for column in (*numbers, *if_numbers) if column in numeric)]
    return pd.concat(parts)[kept] if parts else pd.DataFrame(columns=kept)


def _blocks(table: Table, labels: Sequence[str]) -> Iterator[pd.DataFrame]:
    """Consecutive rows, by line and by a column's position. A column holds text, or numbers that pandas has read."""
    last_line = table.header_line
    lines = islice(text_lines(table.path), last_line, None)
    while texts := list(islice(lines, _ROWS_PER_BLOCK)):
        if not _are_plain(texts, table):
            # From here to the end, because a quoted cell may run on over any number of lines.
            yield from _blocks_of_rows(table, last_line)
            return
        block = _parsed(texts, table, labels)
        block.index += last_line + 1
        last_line += len(texts)
        yield block


def _blocks_of_rows(table: Table, below_line: int) -> Iterator[pd.DataFrame]:
    remaining = table.rows_below(below_line)
    while rows := list(islice(remaining, _ROWS_PER_BLOCK)):
        for row in rows:
            row.check_width()
        cells = [row.values[: table.named_width] for row in rows]
        yield pd.DataFrame(cells, index=[row.line for row in rows], dtype=object)


def _are_plain(texts: list[str], table: Table) -> bool:
    """Whether each line is one full row, with quotes only around whole cells that would not need them."""
    delimiter = table.delimiter
    if delimiter not in DELIMITERS or max(map(len, texts)) > csv.field_size_limit():
        return False
    joined = "".join(texts)
    quoted_cells = re.findall(rf'"(?<![^{delimiter}\n]")[^"{delimiter}\r\n]*"(?![^{delimiter}\r\n])', joined)
    if joined.count('"') != 2 * len(quoted_cells):
        return False
    gaps = len(table.header) - 1
    blank = f'{delimiter}"{whitespace}'
    return all(text.count(delimiter) == gaps and text.strip(blank) for text in texts)


def _parsed(texts: list[str], table: Table, labels: Sequence[str]) -> pd.DataFrame:
    encoded = "".join(texts).encode()

    def parse(dtype: Any) -> pd.DataFrame:
        options: dict[str, Any] = {"header": None, "na_filter": False, "skip_blank_lines": False, "low_memory": False}
        return pd.read_csv(io.BytesIO(encoded), sep=table.delimiter, dtype=dtype, **options)

    if table.delimiter != ",":  # 1.234 may then be a thousand and more, which only the whole table can tell
        return parse(object)
    block = parse({table.columns[column]: object for column in labels})
    guessed = [position for position, cells in block.items() if not _is_as_written(cells)]
    if guessed:
        block[guessed] = parse(object)[guessed]
    return block


def _is_as_written(cells: pd.Series) -> bool:
    """Text or finite numbers. pandas also makes a boolean of True, and infinity of 1e999."""
    return bool(np.isfinite(cells.to_numpy()).all()) if _is_parsed(cells) else pd.api.types.is_string_dtype(cells)


def _is_parsed(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf"


def _labels(table: Table, column: str, cells: pd.Series) -> np.ndarray:
    index_of, distinct = pd.factorize(cells)
    labels = np.array([cell.strip() for cell in distinct], object)[index_of]
    if not labels.all():
        raise table.row_at(cells.index[labels == ""][0]).error(f"{column} is empty")
    return labels


def _has_numbers(cells: pd.Series) -> bool:
    if _is_parsed(cells):
        return True
    return any(is_number(cell) or fold(cell) in _INFINITE for cell in map(str.strip, cells.unique()))


def _first_filled_line(cells: pd.Series) -> int | None:
    return next((line for line, cell in cells.drop_duplicates().items() if fold(cell.strip()) not in MISSING), None)


def _numbers(table: Table, column: str, cells: pd.Series) -> np.ndarray:
    if _is_parsed(cells):
        return cells.to_numpy(float)
    texts = cells.to_numpy(object)
    shapes = number_shapes(texts)
    plain_shapes = {shape for shape in set(shapes) if _is_plain_number(table, column, shape)}
    is_plain = np.array([shape in plain_shapes for shape in shapes])
    numbers = np.full(len(texts), np.nan)
    numbers[is_plain] = [float(text.replace(",", ".")) for text in texts[is_plain]]
    for at in np.flatnonzero(~np.isfinite(numbers)):
        try:
            numbers[at] = _number(table, column, texts[at].strip())
        except NumberError as error:
            raise table.row_at(cells.index[at]).error(str(error)) from None
    return numbers


def _is_plain_number(table: Table, column: str, text: str) -> bool:
    """Whether Python reads it as the table does, but for a decimal comma."""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return False
    try:
        return table.number(column, text.strip()) == number
    except NumberError:
        return False


def _number(table: Table, column: str, text: str) -> float:
    if fold(text) in MISSING:
        return math.nan
    return math.inf if fold(text) in _INFINITE else table.number(column, text)
