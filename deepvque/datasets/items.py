"""What a dataset is, and the checks that its rows pass wherever they come from."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypeVar

import av
import numpy as np

from deepvque.errors import InputError
from deepvque.files import as_utf8
from deepvque.model import Scale
from deepvque.tables import FirstSpelling, Row, fold
from deepvque.tables.human_scores import ScoreRange, stray_scores
from deepvque.video import VideoOptions
from deepvque.video.options import OPTIONS, InputSettings, parse_options
from deepvque.video.read.raw import RawFormat, count_raw_frames, raw_pix_fmt, with_own_pix_fmt
from deepvque.video.read.sources import files_behind, is_on_disk, is_raw, regular_file

ScaleName = Literal["mos", "dmos"]
SCALES: tuple[ScaleName, ...] = ("mos", "dmos")
# The columns that describe an input, which only raw video needs. The others describe a pair.
RAW_ONLY_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.is_column and option.input_setting)

_PROBLEMS_SHOWN = 5  # more would not fit a message of one line


@dataclass(frozen=True)
class Item:
    """One rated video. `origin` says where it is listed, such as "manifest.csv line 12"."""

    reference: Path
    distorted: Path
    human_score: float
    content: str
    distortion: str | None
    options: VideoOptions
    origin: str
    line: int | None = field(default=None, compare=False)  # the number in `origin`

    @property
    def names(self) -> tuple[str, str]:
        """Of the two files, as a report gives them."""
        return as_utf8(str(self.reference)), as_utf8(str(self.distorted))


@dataclass(frozen=True)
class Dataset:
    name: str
    items: tuple[Item, ...]
    scale: ScaleName
    higher_is_better: bool
    credit: str

    @property
    def human_scale(self) -> Scale:
        return Scale(self.scale.upper(), self.higher_is_better)

    def human_scores(self) -> np.ndarray:
        scores = np.array([item.human_score for item in self.items])
        if np.ptp(scores) == 0:
            raise InputError(f"every {self.scale} of {self.name} is {scores[0]:g}, so there is nothing to predict")
        return scores

    def distortion_rows(self) -> dict[str, np.ndarray]:
        labels = np.array([item.distortion or "" for item in self.items])
        return {label: np.flatnonzero(labels == label) for label in sorted(set(labels.tolist()) - {""})}


class RowProblem(NamedTuple):
    text: str  # begins with where it is
    line: int | None = None


class BadRowsError(InputError):
    """Every problem of a dataset at once. The message spells out the first few and locates the rest."""

    def __init__(self, problems: list[RowProblem]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        message = " | ".join(problem.text for problem in self.problems[:_PROBLEMS_SHOWN])
        if len(self.problems) > 1:
            message = f"{len(self.problems)} problems: {message}"
        if rest := self.problems[_PROBLEMS_SHOWN:]:
            message += f" | and {len(rest)} more"
        if lines := {problem.line for problem in rest if problem.line}:
            message += f", on lines {_ranges(lines)}"
        return message


class _OnALine(Protocol):
    @property
    def line(self) -> int: ...


RowT = TypeVar("RowT", bound=_OnALine)


def collect_items(
    rows: Iterable[RowT],
    build: Callable[[RowT], Item],
    score_cell: Callable[[RowT], tuple[Row, str]],
    score_range: ScoreRange | None,
    *,
    frames: Mapping[Path, int] | None = None,
) -> tuple[Item, ...]:
    """Build and check an item for each row, and go on past bad rows so that one run names them all.

    `score_cell` gives the row and column of the score. `frames` has the lengths that raw videos are known to have.
    """
    items = []
    score_cells = []
    problems = []
    checks = _Checks({} if frames is None else frames)
    for row in rows:
        try:
            item = build(row)
        except InputError as error:
            problems.append(RowProblem(str(error), row.line))
            continue
        items.append(item)
        score_cells.append(score_cell(row))
        problems += (RowProblem(f"{item.origin}: {cause}", row.line) for cause in checks.problems_of(item))
    for at, cause in stray_scores([item.human_score for item in items], score_range).items():
        score_row, column = score_cells[at]
        problems.append(RowProblem(f"{score_row.origin}: {column} {cause}", score_row.line))
    if problems:
        raise BadRowsError(problems)
    return checks.with_labels(items)


class _Checks:
    """Of each item by itself, and against those that came before it."""

    def __init__(self, frames: Mapping[Path, int]) -> None:
        self._frames = frames
        self._resolved = cache(Path.resolve)  # many rows share a reference
        self._file_problems: dict[Path, str | None] = {}
        self._first_of_pair: dict[tuple[Path, Path], Item] = {}
        self._first_with_content: dict[Path, Item] = {}  # by reference

    def problems_of(self, item: Item) -> list[str]:
        """A bad file is named once, where it first appears."""
        settings = parse_options(with_own_pix_fmt(item.options, item.reference.name, item.distorted.name))
        problems = []
        for path, its_settings in (item.reference, settings.reference), (item.distorted, settings.distorted):
            if path not in self._file_problems:
                self._file_problems[path] = file_problem(path, its_settings, self._frames.get(path))
                problems.append(self._file_problems[path])
        if not self._file_problems[item.reference] and not self._file_problems[item.distorted]:
            problems.append(self._pair_problem(item))
        return [problem for problem in problems if problem]

    def _pair_problem(self, item: Item) -> str | None:
        reference = self._resolved(item.reference)
        first = self._first_of_pair.setdefault((reference, item.distorted.resolve()), item)
        if problem := _length_problem(item):
            return problem
        if first is not item:
            return f"repeats the pair of {first.origin}"
        if not item.content:
            return None
        first = self._first_with_content.setdefault(reference, item)
        if fold(first.content) == fold(item.content):
            return None
        return (
            f"{item.reference.name} has the content {item.content!r} here and {first.content!r} in {first.origin}, "
            "which would put it on both sides of a split"
        )

    def with_labels(self, items: list[Item]) -> tuple[Item, ...]:
        """Give each reference one content, and each label one spelling, so that no scene leaks across a split."""
        references = [self._resolved(item.reference) for item in items]
        contents = {reference: item.content for reference, item in self._first_with_content.items()}
        contents |= _shortest_names(set(references) - set(contents))
        spelling = FirstSpelling()
        return tuple(
            replace(item, content=spelling(contents[path]), distortion=item.distortion and spelling(item.distortion))
            for item, path in zip(items, references, strict=True)
        )


def _shortest_names(paths: set[Path]) -> dict[Path, str]:
    """Without the folders that all of them share."""
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {path: as_utf8(Path(*path.parts[shared:]).as_posix()) for path in paths}


def file_problem(path: Path, settings: InputSettings, frames: int | None = None) -> str | None:
    """What is wrong with a video, as far as that shows without opening it."""
    if is_on_disk(path) and not regular_file(path):
        return None if files_behind(path) != [path] else f"{path} is not a file, and holds no numbered pictures"
    try:
        size_bytes = path.stat().st_size
    except FileNotFoundError:
        if any(re.fullmatch("[A-Za-z]:", part) for part in path.parts):
            return f"{path.name} is on a Windows drive that is not here; give its path relative to the manifest"
        return f"{path} is missing"
    except OSError as error:
        return f"cannot read {path}: {error.strerror}"
    except UnicodeEncodeError:
        return f"cannot open {path.name!a} in this locale; use a UTF-8 one"
    if not path.is_file():
        return f"{path} is not a file"
    if not size_bytes:
        return f"{path} is empty"
    return _raw_problem(path, size_bytes, settings, frames) if is_raw(path) else None


def _raw_problem(path: Path, size_bytes: int, settings: InputSettings, frames: int | None) -> str | None:
    if not settings.raw_size:
        return f"{path.name} is raw video and needs a size column or --size, such as 768x432"
    width, height = settings.raw_size
    pix_fmt = raw_pix_fmt(path.suffix, settings)
    wrong = f"{path} has the wrong size: {size_bytes} bytes are"
    try:
        count = count_raw_frames(size_bytes, path.name, RawFormat(width, height, pix_fmt))
    except (ValueError, av.FFmpegError):
        return f"{wrong} not a whole number of frames of {width}x{height} {pix_fmt}"
    if frames and count != frames:
        return f"{wrong} {count} frames of {width}x{height} {pix_fmt}, not {frames}"
    return None


def _length_problem(item: Item) -> str | None:
    """Two raw files of one form must be of one length, unless an option may make up for it."""
    may_differ = any(value for name, value in item.options.items() if name not in RAW_ONLY_OPTIONS)
    may_differ |= item.reference.suffix.lower() != item.distorted.suffix.lower()  # a suffix may set the format
    if may_differ or not (is_raw(item.reference) and item.reference.is_file() and item.distorted.is_file()):
        return None
    reference_bytes = item.reference.stat().st_size
    distorted_bytes = item.distorted.stat().st_size
    if reference_bytes == distorted_bytes:
        return None
    return (
        f"{item.distorted} has {distorted_bytes} bytes, but its reference {item.reference.name} has {reference_bytes}"
    )


def _ranges(numbers: set[int]) -> str:
    starts = sorted(number for number in numbers if number - 1 not in numbers)
    ends = sorted(number for number in numbers if number + 1 not in numbers)
    return ", ".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True))
