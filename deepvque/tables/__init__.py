"""The one reader of delimited tables: it streams rows from files as people and spreadsheets save them."""

from deepvque.tables.cells import (
    MISSING,
    FirstSpelling,
    as_text_cell,
    column_key,
    fold,
    is_number,
    number_shapes,
    portable_path,
)
from deepvque.tables.reader import Row, Table, read_headerless_table, read_table, read_wide_table

__all__ = [
    "MISSING",
    "FirstSpelling",
    "Row",
    "Table",
    "as_text_cell",
    "column_key",
    "fold",
    "is_number",
    "number_shapes",
    "portable_path",
    "read_headerless_table",
    "read_table",
    "read_wide_table",
]
