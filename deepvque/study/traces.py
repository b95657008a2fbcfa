"""Per-frame scores under the names that their files give them, and reading them from a long table."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deepvque.errors import InputError
from deepvque.tables import Row, Table, read_table
from deepvque.tables.blocks import Block, blocks_of

_NOT_A_METRIC = re.compile(
    r"video|(distorted_)?frame|time(stamp)?(_m?s)?|pts(_time)?|seconds|fps|scene|shot|d?mos|ci|width|height"
)


class Series(NamedTuple):
    """One metric of one video, in any order. NaN stands for a missing score."""

    frames: np.ndarray
    scores: np.ndarray


@dataclass
class Traces:
    series: dict[str, dict[str, Series]] = field(default_factory=dict)  # by name, then by metric
    lower_is_better: set[str] = field(default_factory=set)  # where the source says so
    fps: dict[str, float] = field(default_factory=dict)  # likewise
    notes: list[str] = field(default_factory=list)

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(metric for by_metric in self.series.values() for metric in by_metric))


def read_long_table(path: Path, metrics: Sequence[str]) -> Traces:
    """A row for each video and frame. Without `metrics`, every other column of numbers is one."""
    return Traces(series_by_video(read_table(path, required=["video", "frame", *metrics]), "video", metrics))


def series_by_video(table: Table, name_column: str, metrics: Sequence[str]) -> dict[str, dict[str, Series]]:
    numbering: dict[str, int] = defaultdict(lambda: len(numbering))
    video_blocks, columns = [], _Columns(table, metrics, name_column)
    for block in blocks_of(table):
        video_blocks.append(np.fromiter(map(numbering.__getitem__, block.texts(name_column)), int))
        columns.add(block)
    if not video_blocks:
        raise InputError(f"{table.path.name} has no rows")
    video_of = np.concatenate(video_blocks)
    rows_by_video = np.split(np.argsort(video_of, kind="stable"), np.bincount(video_of).cumsum()[:-1])
    all_frames, scores = columns.joined()
    found = {}
    for name, rows in zip(numbering, rows_by_video, strict=True):
        frames = all_frames[rows]
        found[name] = {metric: Series(frames, column[rows]) for metric, column in scores.items()}
    return found


def read_frame_table(table: Table) -> dict[str, Series]:
    """A table of one video, with a row for each frame."""
    columns = _Columns(table, [])
    for block in blocks_of(table):
        columns.add(block)
    if not columns.row_count:
        return {}
    frames, scores = columns.joined()
    return {metric: Series(frames, column) for metric, column in scores.items()}


class _Columns:
    """Gathers the frame numbers and `metrics`, or without those, each column that has a number in any row."""

    def __init__(self, table: Table, metrics: Sequence[str], name_column: str = "") -> None:
        self.row_count = 0
        self._table = table
        self._candidates = metrics or [
            column for column in table.columns if column != name_column and not _NOT_A_METRIC.fullmatch(column)
        ]
        self._frames: list[np.ndarray] = []
        self._scores: dict[str, list[np.ndarray]] = {metric: [] for metric in metrics}
        self._first_text: dict[str, Row | None] = {}

    def add(self, block: Block) -> None:
        frames = block.numbers("frame")
        if len(bad := np.flatnonzero(~np.isfinite(frames) | (frames != frames.round()))):
            raise block.rows[bad[0]].error(f"frame {block.cells('frame')[bad[0]]!r} is not a whole number")
        self._frames.append(frames)
        for column in self._candidates:
            if column not in self._scores and block.has_numbers(column):
                if row := self._first_text.get(column):
                    raise row.error(f"{column} {row.get(column)!r} is not a number")
                self._scores[column] = [np.full(self.row_count, np.nan)]
            if column in self._scores:
                self._scores[column].append(block.numbers(column))
            elif not self._first_text.get(column):
                self._first_text[column] = block.first_filled(column)
        self.row_count += len(frames)

    def joined(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The frame numbers, and each metric in the order of the columns."""
        if not self._scores:
            raise InputError(f"{self._table.path.name} has no column of scores beside its frame numbers")
        metrics = (column for column in self._candidates if column in self._scores)
        return np.concatenate(self._frames), {metric: np.concatenate(self._scores[metric]) for metric in metrics}
