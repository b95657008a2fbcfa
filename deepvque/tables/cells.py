"""What the text of a cell means (a label, a path or a number), and how text is written to stay text."""

import math
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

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
