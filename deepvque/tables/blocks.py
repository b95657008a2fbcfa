"""A table's columns in bulk, for millions of rows. Cells mean what they mean row by row."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from deepvque.tables import MISSING, Row, Table, fold, is_number, number_shapes

_ROWS_PER_BLOCK = 4096
_INFINITE = ("inf", "+inf", "infinity", "\N{INFINITY}")


class Block:
    """Consecutive rows, read a column at a time."""

    def __init__(self, table: Table, rows: list[Row]) -> None:
        self.table, self.rows = table, rows
        for row in rows:
            row.check_width()
        self._cells = list(zip(*(row.values for row in rows), strict=False))

    def cells(self, column: str) -> Sequence[str]:
        return self._cells[self.table.columns[column]]

    def texts(self, column: str) -> Sequence[str]:
        """The cells, none of which may be empty."""
        cells = self.cells(column)
        return cells if all(cells) else [row.text(column) for row in self.rows]

    def has_numbers(self, column: str) -> bool:
        return any(is_number(cell) or fold(cell) in _INFINITE for cell in set(self.cells(column)))

    def first_filled(self, column: str) -> Row | None:
        """The first row whose cell is neither empty nor a word for "missing"."""
        filled = {cell for cell in set(self.cells(column)) if fold(cell) not in MISSING}
        return next((row for row, cell in zip(self.rows, self.cells(column), strict=True) if cell in filled), None)

    def numbers(self, column: str) -> np.ndarray:
        """The cells as floats. Unlike `Row.number`, it gives NaN for a missing number, and reads infinity."""
        cells = self.cells(column)
        try:
            shapes = set(number_shapes(cells))
            if all(self.table.number(column, shape) == float(shape.replace(",", ".")) for shape in shapes):
                numbers = np.array("\0".join(cells).replace(",", ".").split("\0"), dtype=float)
                if np.isfinite(numbers).all():
                    return numbers
        except ValueError:
            pass  # some cell is unusual or bad, and its row knows which
        return np.array([_number(row, column) for row in self.rows])


def blocks_of(table: Table) -> Iterator[Block]:
    rows = iter(table)
    while block := list(islice(rows, _ROWS_PER_BLOCK)):
        yield Block(table, block)


def _number(row: Row, column: str) -> float:
    cell = fold(row.get(column))
    return math.nan if cell in MISSING else math.inf if cell in _INFINITE else row.number(column)
