"""Reading raw ratings: a row for each rating, a column for each participant, or a bare matrix."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, product
from pathlib import Path

import numpy as np

from deepvque.errors import InputError, listed
from deepvque.tables import MISSING, FirstSpelling, Row, Table, fold, is_number, read_table, read_wide_table

_PARTICIPANT_COLUMNS = ("participant", "subject", "observer", "user")
_RATING_COLUMNS = ("rating", "score")
_NOT_A_PARTICIPANT = re.compile(r"d?mos|ci(_?95)?|mean|average|std(dev)?|sd|n|scene|shot|fps|id|index|no\.?|#")

_Cell = tuple[str, str, Row, str]  # video, participant, and the row and column of the rating


@dataclass(frozen=True)
class Ratings:
    videos: list[str]
    participants: list[str]
    matrix: np.ndarray  # [video, participant]; NaN where there is no rating
    notes: list[str]

    def of_rows(self, rows: list[int]) -> "Ratings":
        """Without the participants who rated none of them."""
        took_part = ~np.isnan(self.matrix[rows]).all(axis=0)
        participants = list(compress(self.participants, took_part))
        return Ratings([self.videos[row] for row in rows], participants, self.matrix[rows][:, took_part], self.notes)


def read_ratings(path: Path, videos: Sequence[str]) -> Ratings:
    """`videos` names the rows of a bare matrix."""
    notes: list[str] = []
    given, spelled = defaultdict(list), FirstSpelling()
    for video, participant, row, column in _cells(path, videos, notes):
        if fold(row.get(column)) not in MISSING:
            given[video, spelled(participant)].append(row.number(column))
    if not given:
        raise InputError(f"{path.name} holds no rating")
    rows, columns = ({name: at for at, name in enumerate(dict.fromkeys(names))} for names in zip(*given, strict=True))
    matrix = np.full((len(rows), len(columns)), np.nan)
    for (video, participant), values in given.items():
        matrix[rows[video], columns[participant]] = sum(values) / len(values)
    if repeated := dict.fromkeys(video for (video, _), values in given.items() if len(values) > 1):
        notes.append(f"Where a participant rated a video more than once, their mean counts: {listed(repeated)}.")
    return Ratings(list(rows), list(columns), matrix, notes)


def _cells(path: Path, videos: Sequence[str], notes: list[str]) -> Iterator[_Cell]:
    for participant, rating in product(_PARTICIPANT_COLUMNS, _RATING_COLUMNS):
        with suppress(InputError):  # a file that cannot be read fails again below
            table = read_table(path, required=["video", participant, rating])
            return ((row.text("video"), row.text(participant), row, rating) for row in table)
    table = read_wide_table(path)
    if table.columns.keys() & {*_PARTICIPANT_COLUMNS, *_RATING_COLUMNS}:
        raise InputError(
            f"{path.name} line {table.header_line}: long ratings need the columns video, participant and rating; "
            "wide ones need a row for each video and a column for each participant"
        )
    return _wide_cells(table, videos, notes)


def _wide_cells(table: Table, videos: Sequence[str], notes: list[str]) -> Iterator[_Cell]:
    rows, columns = list(table), dict(table.columns)
    for row in rows:
        row.check_width()
    if table.named:
        name_at = columns.get("video", _first_with_text(rows))
        videos = [row.values[name_at] for row in rows]
        if "" in videos:
            raise rows[videos.index("")].error("the video has no name")
        for at in range(name_at + 1, max(columns.values())):
            if not table.header[at] and any(row.values[at] for row in rows):
                raise InputError(f"{table.path.name} line {table.header_line}: column {at + 1} names no participant")
        columns = {column: at for column, at in columns.items() if at != name_at}
    elif len(rows) == len(videos):
        notes.append(f"{table.path.name} has no names, so its rows are taken in the order of the table of videos.")
    else:
        raise InputError(
            f"{table.path.name} has no names, so it needs {len(videos)} rows, one a video, not {len(rows)}"
        )
    if others := [
        column
        for column, at in columns.items()
        if _NOT_A_PARTICIPANT.fullmatch(column) or not any(is_number(row.values[at]) for row in rows)
    ]:
        notes.append(f"These columns of {table.path.name} are not taken for participants: {listed(others)}.")
    for (video, row), (column, at) in product(zip(videos, rows, strict=True), columns.items()):
        if column not in others:
            yield video, table.header[at], row, column


def _first_with_text(rows: list[Row]) -> int:
    """The column of names, which may follow a column of row numbers."""
    columns = enumerate(zip(*(row.values for row in rows), strict=False))
    return next((at for at, cells in columns if not any(is_number(cell) or not cell for cell in cells)), 0)
