"""Reading raw ratings: a row for each rating, a column for each participant, a bare matrix, or sureal's JSON.

A column that no participant gave, such as a bitrate or the mean of the others, must not count towards MOS.
Every matrix is [video, column], with NaN where there is no value.
"""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, pairwise, product
from pathlib import Path
from string import digits
from typing import NamedTuple

import numpy as np

from deepvque.errors import InputError, listed
from deepvque.stats.correlation import pearson
from deepvque.study.videos import NameMatcher
from deepvque.tables import MISSING, FirstSpelling, Row, Table, fold, is_number, read_table, read_wide_table
from deepvque.tables.human_scores import ScoreRange, refuse_stray_scores, usual_limit

_PARTICIPANT_COLUMNS = ("participant", "subject", "observer", "user")
_RATING_COLUMNS = ("rating", "score")
_NOT_A_PARTICIPANT = re.compile(r"d?mos|ci(_?95)?|mean|average|std(dev)?|sd|n|scene|shot|fps|id|index|no\.?|#")

_Cell = tuple[str, str, Row, str]  # video, participant, and the row and column of the rating

_NOT_A_PERSON = re.compile(
    r"(bit|frame)?rate|bandwidth|[km]?bps|kbits?|mbits?|bpp|crf|fps|res|resolution|width|height|(file)?size|bytes|duration"
    r"|seconds|frames|distance|codec|quality|level|condition|content|vmaf|psnr|(ms)?ssim|lpips|deepvque"
    r"|d?mos|mean|avg|average|median|minimum|maximum|std|stde?v|stddev|stderr|deviation|variance|confidence"
    r"|count|total|votes|index|order|unnamed|video|clip|stimulus|pvs|src|hrc|scene"
)
_ALSO_INITIALS = ("qp", "cq", "br", "sd", "se", "ci")
_MIN_OTHERS = 3  # participants, to tell what is usual in a table
_MIN_ROWS = 6  # fewer can follow a formula by chance
_EDGE_COLUMNS = 4  # a table's own figures stand before or after its participants
_MEAN_ROUNDING = 0.051  # a mean has one decimal at least
_SPREAD_CORRELATION = 0.99  # a deviation and an interval are proportional, but for rounding
_MAX_SPREADS = 2  # a 95% interval is no wider than this many deviations, and ratings usually are


class _Rating(NamedTuple):
    video: str
    participant: str
    value: float
    origin: str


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
    if path.suffix.lower() == ".py":
        raise InputError(f'{path.name} is a program, and is not run: save its ratings as JSON, {{"dis_videos": [...]}}')
    if path.suffix.lower() == ".json":
        given, kind = _of_sureal(path), "participant"
    else:
        long = _long_cells(path)
        kind, spelled = "participant" if long else "column", FirstSpelling()
        given = [
            _Rating(video, spelled(participant), row.number(column), row.origin)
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
    _refuse_impostors(path, of_test, kind, score_range)
    tested = set(of_test.videos)
    given = [one for one in given if one.video in tested]
    refuse_stray_scores(
        [one.value for one in given],
        lambda at: f"{given[at].origin}: the rating by {given[at].participant!r} of",
        score_range,
    )
    return ratings


def _of_sureal(path: Path) -> list[_Rating]:
    """Each video's `os` lists or names the participants, and each of those has a rating or a list of repeats."""
    given = []
    try:
        for video in json.loads(path.read_bytes())["dis_videos"]:
            name, opinions = str(video["path"]), video["os"]
            for participant, repeats in opinions.items() if isinstance(opinions, dict) else enumerate(opinions, 1):
                for value in repeats if isinstance(repeats, list) else [repeats]:
                    if value is not None and not math.isnan(value):
                        given.append(_Rating(name, str(participant), float(value), f"{path.name}, {name}"))
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path.name} is not a sureal dataset with each participant's ratings: {cause}") from error
    return given


def _averaged(given: list[_Rating], notes: list[str]) -> Ratings:
    repeats = defaultdict(list)
    for rating in given:
        repeats[rating.video, rating.participant].append(rating.value)
    rows = _numbered(rating.video for rating in given)
    columns = _numbered(rating.participant for rating in given)
    matrix = np.full((len(rows), len(columns)), np.nan)
    for (video, participant), values in repeats.items():
        matrix[rows[video], columns[participant]] = sum(values) / len(values)
    if repeated := dict.fromkeys(video for (video, _), values in repeats.items() if len(values) > 1):
        notes.append(f"Where a participant rated a video more than once, their mean counts: {listed(repeated)}.")
    return Ratings(list(rows), list(columns), matrix, notes)


def _numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: at for at, name in enumerate(dict.fromkeys(names))}


def _refuse_impostors(path: Path, ratings: Ratings, kind: str, score_range: ScoreRange | None) -> None:
    """`kind` is what the file has for each participant."""
    if figures := _named_as_figures(ratings.participants, are_headings=kind == "column"):
        raise InputError(
            f"{path.name}: by its name, the {kind} {listed(map(repr, figures))} does not hold ratings; "
            "delete it, or rename it if it is a person"
        )
    found = _computed_columns(ratings.matrix)
    otherwise = ""
    if not found and not score_range:
        found = _columns_on_another_scale(ratings.matrix)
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
    rows = list(table)
    columns = dict(table.columns)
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
    elif blocks := _in_blocks(rows, len(videos)):
        rows, videos = blocks, [*videos] * (len(blocks) // len(videos))
        notes.append(f"{table.path.name} has no names, so its rows are taken in the order of the table of videos.")
    else:
        raise InputError(
            f"{table.path.name} has no names, so it needs {len(videos)} rows, one a video, not {len(rows)}; "
            "put an empty row before each block of repeats"
        )
    others = [
        column
        for column, at in columns.items()
        if _NOT_A_PARTICIPANT.fullmatch(column) or not any(is_number(row.values[at]) for row in rows)
    ]
    if others:
        notes.append(f"These columns of {table.path.name} are not taken for participants: {listed(others)}.")
    for (video, row), (column, at) in product(zip(videos, rows, strict=True), columns.items()):
        if column not in others:
            yield video, table.header[at], row, column


def _in_blocks(rows: list[Row], length: int) -> list[Row]:
    """A matrix's rows, if they are blocks of that length. Sureal parts repeats by an empty row, or by one of -1."""
    if len(rows) != length:
        rows = [row for row in rows if not all(re.fullmatch(r"-1(\.0*)?", cell) for cell in row.values if cell)]
    steps = [later.line - earlier.line for earlier, later in pairwise(rows)]
    return rows if length and len(rows) % length == 0 and 1 not in steps[length - 1 :: length] else []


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


def _named_as_figures(names: Sequence[str], *, are_headings: bool) -> list[str]:
    """Those that name a property of the video. Two letters are a person's initials, unless they head a column."""
    words_of = {name: _words(name) for name in names}
    uses = Counter(word for words in words_of.values() for word in words)
    has_extremes = uses["min"] and uses["max"]  # Max alone is a name
    found = []
    for name, words in words_of.items():
        # A word that most have, as in "MOS 1", "MOS 2" and so on, sets none apart.
        for word in (word for word in words if 2 * uses[word] <= max(len(names), 2)):
            is_short_figure = (are_headings and word in _ALSO_INITIALS) or (has_extremes and word in ("min", "max"))
            if is_short_figure or _NOT_A_PERSON.fullmatch(word):
                found.append(name)
                break
    return found


def _words(name: str) -> set[str]:
    """Digits do not part words, or every long list of random worker IDs would hold a "crf"."""
    parted = re.sub(r"(?<=[a-z]{3})(?=[A-Z][a-z]{2})", " ", name)  # as in videoBitrate
    return {word.strip(digits) for word in re.split(r"[\W_]+", fold(parted))}


def _computed_columns(matrix: np.ndarray) -> dict[int, str]:
    """The columns that follow from the others, or from the row's number, each with how."""
    found = {}
    count = matrix.shape[1]
    edges = [at for at in range(count) if at < _EDGE_COLUMNS or at >= count - _EDGE_COLUMNS]
    for at in edges:
        formula = _formula(matrix[:, at], matrix[:, :at]) or _formula(matrix[:, at], matrix[:, at + 1 :])
        if formula:
            found[at] = formula
    counting = np.flatnonzero((np.diff(matrix, axis=0) == 1).all(axis=0))
    if len(matrix) >= _MIN_ROWS and counting.tolist() == [0]:
        found[0] = "counts the rows"
    return found


def _formula(column: np.ndarray, others: np.ndarray) -> str | None:
    usable = ~np.isnan(column) & ((~np.isnan(others)).sum(axis=1) >= _MIN_OTHERS)
    if usable.sum() < _MIN_ROWS:
        return None
    column = column[usable]
    others = others[usable]
    mean = np.nanmean(others, axis=1)
    spread = np.nanstd(others, axis=1)
    if np.ptp(spread) <= _MEAN_ROUNDING or (others == column[:, None]).all(axis=0).any():
        return None  # where all agree alike, one of them may well be the mean
    if np.abs(column - mean).max() <= _MEAN_ROUNDING:
        return "is the mean of the others"
    if pearson(column, spread) > _SPREAD_CORRELATION and np.median(column) <= _MAX_SPREADS * np.median(spread):
        return "is the spread of the others"
    return None


def _columns_on_another_scale(matrix: np.ndarray) -> dict[int, str]:
    """The columns whose values are mostly of a kind that no other participant gives, each with that kind."""
    found = {}
    counts = (~np.isnan(matrix)).sum(axis=0)
    # Halves are left aside, since people write them and two repeats average to them.
    fractions = (matrix * 2 % 1 > 0).sum(axis=0)
    is_whole = fractions == 0
    most_are_whole = is_whole.sum() >= _MIN_OTHERS and 2 * is_whole.sum() > len(counts)
    if most_are_whole and counts[is_whole].sum() >= _MIN_ROWS * _MIN_OTHERS:
        for at in np.flatnonzero((2 * fractions >= counts) & (fractions > 1)):
            found[int(at)] = "has fractions where the others have whole numbers"
    largest = np.nanmax(np.abs(matrix), axis=0)
    usual = np.nanmedian(np.abs(matrix), axis=0)
    is_typical = usual <= usual_limit(float(np.median(largest)))
    for at in np.flatnonzero(~is_typical & (counts > 1)):
        if usual[at] > usual_limit(largest[is_typical].max()):
            column = matrix[:, at]
            found[int(at)] = f"runs from {np.nanmin(column):g} to {np.nanmax(column):g}, far beyond the others"
    return found
