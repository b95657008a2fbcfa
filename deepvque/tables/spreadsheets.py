"""Writing tables that a spreadsheet opens without running anything."""

import re

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


def as_text_cell(text: str) -> str:
    """`text`, behind an apostrophe if a spreadsheet would take it for a formula. A signed number is left alone."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text
