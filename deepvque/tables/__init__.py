"""The one reader of delimited tables: it streams rows from files as people and spreadsheets save them."""

from deepvque.tables.cells import MISSING, FirstSpelling, column_key, fold, is_number, number_shapes, portable_path
from deepvque.tables.headers import read_headerless_table, read_table, read_wide_table
from deepvque.tables.rows import Row, Table

__all__ = [
    "MISSING",
    "FirstSpelling",
    "Row",
    "Table",
    "column_key",
    "fold",
    "is_number",
    "number_shapes",
    "portable_path",
    "read_headerless_table",
    "read_table",
    "read_wide_table",
]
