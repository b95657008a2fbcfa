"""From a file to lines of text, and from lines to cells."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from deepvque.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

_MAX_LINE_CHARACTERS = 1_000_000  # a header that names 50,000 participants fits
_MAX_TITLE_LINES = 100
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # surrogateescape turns bytes that are not UTF-8 into this range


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


def first_lines(path: Path) -> Iterator[str]:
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


def cells_of(text: str, delimiter: str) -> list[str]:
    try:
        return [value.strip() for value in next(_parse([text], delimiter))]
    except csv.Error:
        return []


def records(path: Path, delimiter: str, *, skip: int) -> Iterator[tuple[int, list[str]]]:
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
