"""What a dataset is, and the checks that its rows pass wherever they come from."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Literal, TypeVar

import av
import numpy as np

from deepvque.datasets.written_options import RAW_ONLY_OPTIONS
from deepvque.errors import InputError
from deepvque.files import as_utf8
from deepvque.model import Scale
from deepvque.tables import FirstSpelling, fold
from deepvque.tables.human_scores import ScoreRange, stray_scores
from deepvque.video import VideoOptions
from deepvque.video.options import InputSettings, parse_options
from deepvque.video.read.probing import files_behind, is_on_disk, is_raw, regular_file
from deepvque.video.read.raw import RawFormat, count_raw_frames, raw_pix_fmt

ScaleName = Literal["mos", "dmos"]
SCALES: tuple[ScaleName, ...] = ("mos", "dmos")
RowT = TypeVar("RowT")

_PROBLEMS_SHOWN = 5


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


class BadRowsError(InputError):
    """Every problem of a dataset at once. The message spells out the first few and locates the rest."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        shown, rest = self.problems[:_PROBLEMS_SHOWN], self.problems[_PROBLEMS_SHOWN:]
        count = f"{len(self.problems)} problems: " if len(self.problems) > 1 else ""
        lines = {int(found[1]) for problem in rest if (found := re.search(r" (?:line|entry) (\d+): ", problem))}
        more = f" | and {len(rest)} more" if rest else ""
        return count + " | ".join(shown) + more + (f", on lines {_ranges(lines)}" if lines else "")


def collect_items(
    rows: Iterable[RowT],
    build: Callable[[RowT], Item],
    score_place: Callable[[RowT], str],
    score_range: ScoreRange | None,
    *,
    frames: Mapping[Path, int] | None = None,
) -> tuple[Item, ...]:
    """Build and check an item for each row, and go on past bad rows so that one run names them all.

    `score_place` says where a row's score stands. `frames` has the lengths that raw videos are known to have.
    """
    items, problems = [], []
    scores, score_places = [], []
    first_of_pair: dict[tuple[Path, Path], Item] = {}
    named_by: dict[Path, Item] = {}
    file_problems: dict[Path, str | None] = {}
    for row in rows:
        try:
            item = build(row)
        except InputError as error:
            problems.append(str(error))
            continue
        scores.append(item.human_score)
        score_places.append(score_place(row))
        settings = parse_options(item.options)
        for path, its_settings in (item.reference, settings.reference), (item.distorted, settings.distorted):
            if path not in file_problems:
                file_problems[path] = file_problem(path, its_settings, frames.get(path) if frames else None)
                if file_problems[path]:
                    problems.append(f"{item.origin}: {file_problems[path]}")
        if file_problems[item.reference] or file_problems[item.distorted]:
            continue
        reference = item.reference.resolve()
        first = first_of_pair.setdefault((reference, item.distorted.resolve()), item)
        if problem := _length_problem(item):
            problems.append(f"{item.origin}: {problem}")
        elif first is not item:
            problems.append(f"{item.origin}: repeats the pair of {first.origin}")
        elif item.content and fold((namer := named_by.setdefault(reference, item)).content) != fold(item.content):
            problems.append(
                f"{item.origin}: {item.reference.name} has the content {item.content!r} here and {namer.content!r} in "
                f"{namer.origin}, which would put it on both sides of a split"
            )
        items.append((reference, item))
    problems += (f"{score_places[at]} {cause}" for at, cause in stray_scores(scores, score_range).items())
    if problems:
        raise BadRowsError(problems)
    return _with_labels(items, {reference: item.content for reference, item in named_by.items()})


def _with_labels(items: list[tuple[Path, Item]], named: dict[Path, str]) -> tuple[Item, ...]:
    """Give each reference one content, and each label one spelling, so that no scene leaks across a split."""
    contents = dict(named)
    if unnamed := {reference for reference, _ in items} - set(named):
        levels = zip(*(reference.parent.parts for reference in unnamed), strict=False)
        shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        contents |= {reference: as_utf8(Path(*reference.parts[shared:]).as_posix()) for reference in unnamed}
    spelling = FirstSpelling()
    return tuple(
        replace(item, content=spelling(contents[reference]), distortion=item.distortion and spelling(item.distortion))
        for reference, item in items
    )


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
    if is_raw(path):
        if not settings.raw_size:
            return f"{path.name} is raw video and needs a size column or --size, such as 768x432"
        (width, height), pix_fmt = settings.raw_size, raw_pix_fmt(path.suffix, settings)
        wrong, form = f"{path} has the wrong size: {size_bytes} bytes are", f"frames of {width}x{height} {pix_fmt}"
        try:
            count = count_raw_frames(size_bytes, path.name, RawFormat(width, height, pix_fmt))
        except (ValueError, av.FFmpegError):
            return f"{wrong} not a whole number of {form}"
        if frames and count != frames:
            return f"{wrong} {count} {form}, not {frames}"
    return None


def _length_problem(item: Item) -> str | None:
    """Two raw files of one form must be of one length, unless an option may make up for it."""
    may_differ = any(value for name, value in item.options.items() if name not in RAW_ONLY_OPTIONS)
    may_differ |= item.reference.suffix.lower() != item.distorted.suffix.lower()  # a suffix may set the format
    if may_differ or not (is_raw(item.reference) and item.reference.is_file() and item.distorted.is_file()):
        return None
    reference_bytes, distorted_bytes = item.reference.stat().st_size, item.distorted.stat().st_size
    if reference_bytes == distorted_bytes:
        return None
    return (
        f"{item.distorted} has {distorted_bytes} bytes, but its reference {item.reference.name} has {reference_bytes}"
    )


def _ranges(numbers: set[int]) -> str:
    starts = sorted(number for number in numbers if number - 1 not in numbers)
    ends = sorted(number for number in numbers if number + 1 not in numbers)
    return ", ".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True))
