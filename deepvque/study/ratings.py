"""Reading raw ratings: a row for each rating, a column for each participant, or a bare matrix."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deepvque.errors import InputError, listed
from deepvque.study.impostors import columns_on_another_scale, computed_columns, named_as_figures
from deepvque.study.videos import NameMatcher
from deepvque.tables import MISSING, FirstSpelling, Row, Table, fold, is_number, read_table, read_wide_table
from deepvque.tables.human_scores import ScoreRange, refuse_stray_scores

_PARTICIPANT_COLUMNS = ("participant", "subject", "observer", "user")
_RATING_COLUMNS = ("rating", "score")
_NOT_A_PARTICIPANT = re.compile(r"d?mos|ci(_?95)?|mean|average|std(dev)?|sd|n|scene|shot|fps|id|index|no\.?|#")

_Cell = tuple[str, str, Row, str]  # video, participant, and the row and column of the rating


class _Rating(NamedTuple):
    video: str
    participant: str
    value: float
    line: int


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


def read_ratings(path: Path, videos: Sequence[str], score_range: ScoreRange | None = None) -> Ratings:
    """`videos` are those of the test. They name the rows of a bare matrix."""
    notes: list[str] = []
    long = _long_cells(path)
    spelled = FirstSpelling()
    given = [
        _Rating(video, spelled(participant), row.number(column), row.line)
        for video, participant, row, column in long or _wide_cells(_wide_table(path), videos, notes)
        if fold(row.get(column)) not in MISSING
    ]
    if not given:
        raise InputError(f"{path.name} holds no rating")
    ratings = _averaged(given, notes)
    # Another row, such as one of totals, never reaches a MOS, and need not be on the scale.
    matcher = NameMatcher(videos, path)
    rows = [row for row, video in enumerate(ratings.videos) if matcher.has(video)]
    of_test = ratings.of_rows(rows) if rows else ratings
    _refuse_impostors(path, of_test, "participant" if long else "column", score_range)
    tested = set(of_test.videos)
    given = [one for one in given if one.video in tested]
    refuse_stray_scores(
        [one.value for one in given],
        lambda at: f"{path.name} line {given[at].line}: the rating by {given[at].participant!r} of",
        score_range,
    )
    return ratings


def _averaged(given: list[_Rating], notes: list[str]) -> Ratings:
    repeats = defaultdict(list)
    for rating in given:
        repeats[rating.video, rating.participant].append(rating.value)
    rows, columns = ({name: at for at, name in enumerate(dict.fromkeys(names))} for names in zip(*repeats, strict=True))
    matrix = np.full((len(rows), len(columns)), np.nan)
    for (video, participant), values in repeats.items():
        matrix[rows[video], columns[participant]] = sum(values) / len(values)
    if repeated := dict.fromkeys(video for (video, _), values in repeats.items() if len(values) > 1):
        notes.append(f"Where a participant rated a video more than once, their mean counts: {listed(repeated)}.")
    return Ratings(list(rows), list(columns), matrix, notes)


def _refuse_impostors(path: Path, ratings: Ratings, kind: str, score_range: ScoreRange | None) -> None:
    """`kind` is what the file has for each participant."""
    if figures := named_as_figures(ratings.participants, are_headings=kind == "column"):
        raise InputError(
            f"{path.name}: by its name, the {kind} {listed(map(repr, figures))} does not hold ratings; "
            "delete it, or rename it if it is a person"
        )
    found, otherwise = computed_columns(ratings.matrix), ""
    if not found and not score_range:
        found = columns_on_another_scale(ratings.matrix)
        otherwise = ", or if it holds ratings, give the ends of the scale with --score-range LOW:HIGH"
    if found:
        causes = listed(f"the {kind} {ratings.participants[at]!r} {cause}" for at, cause in found.items())
        raise InputError(f"{path.name}: {causes}; delete it{otherwise}")


def _long_cells(path: Path) -> Iterator[_Cell] | None:
    for participant, rating in product(_PARTICIPANT_COLUMNS, _RATING_COLUMNS):
        with suppress(InputError):  # a file that cannot be read fails again as a wide table
            table = read_table(path, required=["video", participant, rating])
            return ((row.text("video"), row.text(participant), row, rating) for row in table)
    return None


def _wide_table(path: Path) -> Table:
    table = read_wide_table(path)
    if table.columns.keys() & {*_PARTICIPANT_COLUMNS, *_RATING_COLUMNS}:
        raise InputError(
            f"{path.name} line {table.header_line}: long ratings need the columns video, participant and rating; "
            "wide ones need a row for each video and a column for each participant"
        )
    return table


def _wide_cells(table: Table, videos: Sequence[str], notes: list[str]) -> Iterator[_Cell]:
    rows, columns = list(table), dict(table.columns)
    for row in rows:
        row.check_width()
    if table.named:
        name_at = columns.get("video", _first_with_text(rows))
        _check_header(table, name_at, videos)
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


def _check_header(table: Table, name_at: int, videos: Sequence[str]) -> None:
    """Without a header, the first video's ratings would pass for the participants' names."""
    corner = table.header[name_at]
    are_numbers = all(is_number(name) for name in table.header if name and name != corner)
    if are_numbers and NameMatcher(videos, table.path).has(corner):
        raise InputError(
            f"{table.path.name} line {table.header_line}: {corner!r} is a video; "
            "add a header above it, with a name for each participant"
        )


def _first_with_text(rows: list[Row]) -> int:
    """The column of names, which may follow a column of row numbers."""
    columns = enumerate(zip(*(row.values for row in rows), strict=False))
    return next((at for at, cells in columns if not any(is_number(cell) or not cell for cell in cells)), 0)
