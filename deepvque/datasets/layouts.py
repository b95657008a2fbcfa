"""A dataset from a database as it is distributed: its own score files and its own file names."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from deepvque.datasets.catalogue import Entry, NameRule, ScoreFile
from deepvque.datasets.items import BadRowsError, Item, RowProblem, collect_items, file_problem
from deepvque.errors import InputError
from deepvque.files import files_below
from deepvque.tables import Row, Table, column_key, portable_path, read_headerless_table, read_table
from deepvque.tables.human_scores import ScoreRange
from deepvque.video import VideoOptions
from deepvque.video.options import parse_options


class _Download:
    """The files below a root. Archives unpack into all sorts of folders, so files are found by name at any depth."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in files_below(self.root):
            self._by_name[path.name.lower()].append(path)

    def find(self, names: Sequence[str]) -> Path:
        """The first of `names` that is there, or else where the first one belongs."""
        for wanted in map(portable_path, names):
            ending = f"/{wanted.as_posix().lower()}"
            paths = [path for path in self._by_name[wanted.name.lower()] if path.as_posix().lower().endswith(ending)]
            for other in paths[1:]:
                if not filecmp.cmp(paths[0], other):
                    raise InputError(f"{wanted} could be {paths[0]} or {other}, which differ")
            if paths:
                return paths[0]
        return self.root / portable_path(names[0])

    def score_files(self, entry: Entry) -> list[Path]:
        return [self.find(score_file.file) for score_file in entry.scores]


@dataclass(frozen=True)
class _Listing:
    """One video's line in each of the score files, as the row and column that hold each role."""

    cells: dict[str, tuple[Row, str]]

    @property
    def row(self) -> Row:
        return self.cells["name"][0]

    @property
    def name(self) -> str:
        return self.row.text(self.cells["name"][1])

    @property
    def line(self) -> int:
        return self.row.line

    def number(self, role: str) -> float:
        row, column = self.cells[role]
        return row.number(column)

    def rules(self, entry: Entry) -> list[NameRule]:
        return [rule for rule in entry.rules if rule.match.search(self.name)]

    def parts(self, names: re.Pattern[str]) -> dict[str, str]:
        if found := names.fullmatch(self.name):
            return {"name": self.name, **found.groupdict("")}
        raise self.row.error(f"{self.name!r} does not have the form {names.pattern}")

    def file(self, templates: Sequence[str], names: re.Pattern[str], download: _Download) -> Path:
        parts = self.parts(names)
        try:
            return download.find([template.format_map(parts) for template in templates])
        except InputError as error:
            raise self.row.error(str(error)) from error


class _MatlabRow(Row):
    @property
    def origin(self) -> str:
        return f"{self.table.path.name} entry {self.line}"


def read_pairs(entry: Entry, root: Path, options: VideoOptions, score_range: ScoreRange | None) -> tuple[Item, ...]:
    """The checked items of a database that has references."""
    download = _Download(root)
    frames: dict[Path, int] = {}

    def build(listing: _Listing) -> Item:
        own_options = options.copy()
        distortion = None
        for rule in listing.rules(entry):
            own_options.update(rule.given())
            distortion = rule.distortion or distortion
        item = Item(
            reference=listing.file(entry.reference, entry.names, download),
            distorted=listing.file(entry.distorted, entry.names, download),
            human_score=listing.number("score"),
            content=listing.parts(entry.names).get("content", ""),
            distortion=distortion,
            options=own_options,
            origin=listing.row.origin,
            line=listing.line,
        )
        if "frames" in listing.cells:
            frames[item.distorted] = round(listing.number("frames"))
        return item

    listings = _listings(entry, download)
    return collect_items(listings, build, lambda listing: listing.cells["score"], score_range, frames=frames)


def read_videos(entry: Entry, root: Path) -> list[Path]:
    """The checked videos of a database that has no references."""
    download = _Download(root)
    videos = []
    problems = []
    for listing in _listings(entry, download):
        try:
            videos.append(listing.file(entry.distorted, entry.names, download))
            if problem := file_problem(videos[-1], parse_options({}).distorted):
                raise listing.row.error(problem)
        except InputError as error:
            problems.append(RowProblem(str(error), listing.line))
    if problems:
        raise BadRowsError(problems)
    return sorted(videos)


def score_files(entry: Entry, root: Path) -> list[Path]:
    return _Download(root).score_files(entry)


def _listings(entry: Entry, download: _Download) -> list[_Listing]:
    paths = download.score_files(entry)
    missing = [" or ".join(one.file) for one, path in zip(entry.scores, paths, strict=True) if not path.is_file()]
    if missing:
        raise BadRowsError([RowProblem(f"{names} is missing below {download.root}") for names in missing])
    tables = [_rows(path, score_file) for path, score_file in zip(paths, entry.scores, strict=True)]
    if len({len(rows) for rows in tables}) > 1:
        counts = " but ".join(f"{path.name} has {len(rows)}" for path, rows in zip(paths, tables, strict=True))
        raise InputError(f"the score files must have the same number of rows: {counts}")
    # Names meet their scores before any is skipped: dropping names first would shift every later score.
    listings = []
    for rows in zip(*tables, strict=True):
        cells: dict[str, tuple[Row, str]] = {}
        for score_file, row in zip(entry.scores, rows, strict=True):
            cells |= {role: (row, column_key(column)) for role, column in score_file.column_by_role.items()}
        listings.append(_Listing(cells))
    kept = [one for one in listings if one.row.is_ragged or not any(rule.skip for rule in one.rules(entry))]
    if not kept or entry.videos not in (None, len(kept)):
        raise InputError(
            f"{paths[0].name} lists {len(kept)} videos to use, where {entry.videos or 'some'} are expected"
        )
    return kept


def _rows(path: Path, score_file: ScoreFile) -> list[Row]:
    columns = list(score_file.column_by_role.values())
    if path.suffix.lower() == ".mat":
        return _matlab_rows(path, columns)
    return list(
        read_table(path, required=columns) if score_file.has_header else read_headerless_table(path, columns=columns)
    )


def _matlab_rows(path: Path, variables: list[str]) -> list[Row]:
    from scipy.io import loadmat  # slow to import, and one database needs it

    try:
        contents = loadmat(path, simplify_cells=True)
    except Exception as error:  # scipy has no one error type for a damaged file
        raise InputError(f"{path.name} is not a readable MATLAB file: {error}") from error
    if missing := [name for name in variables if name not in contents]:
        raise InputError(f"{path.name} has no variable {missing[0]}")
    columns = [np.atleast_1d(contents[name]) for name in variables]
    if len({column.shape for column in columns}) > 1 or columns[0].ndim > 1:
        raise InputError(f"{path.name}: {', '.join(variables)} must be lists of the same length")
    table = Table(path, tuple(variables), delimiter=",", header_line=0)
    return [
        _MatlabRow(table, number, [str(value).strip() for value in values], is_ragged=False)
        for number, values in enumerate(zip(*columns, strict=True), start=1)
    ]
