"""Per-frame scores under the names that their files give them, and reading them from a long table."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deepvque.errors import InputError
from deepvque.table_blocks import Block, blocks_of
from deepvque.tables import Table, is_number, read_table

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
    video_blocks, blocks = [], []
    for block in blocks_of(table):
        metrics = metrics or _metric_columns(block)
        video_blocks.append(np.fromiter(map(numbering.__getitem__, block.texts(name_column)), int))
        blocks.append(_frames_and_scores(block, metrics))
    if not blocks:
        raise InputError(f"{table.path.name} has no rows")
    video_of = np.concatenate(video_blocks)
    columns = np.concatenate(blocks, axis=1)[:, np.argsort(video_of, kind="stable")]
    parts = np.split(columns, np.bincount(video_of).cumsum()[:-1], axis=1)
    return {name: _as_series(part, metrics) for name, part in zip(numbering, parts, strict=True)}


def read_frame_table(table: Table) -> dict[str, Series]:
    """A table of one video, with a row for each frame."""
    blocks = list(blocks_of(table))
    if not blocks:
        return {}
    metrics = _metric_columns(blocks[0])
    return _as_series(np.concatenate([_frames_and_scores(block, metrics) for block in blocks], axis=1), metrics)


def _metric_columns(block: Block) -> list[str]:
    candidates = (column for column in block.table.columns if not _NOT_A_METRIC.fullmatch(column))
    if metrics := [column for column in candidates if any(map(_is_score, block.cells(column)))]:
        return metrics
    raise InputError(f"{block.table.path.name} has no column of scores beside its frame numbers")


def _frames_and_scores(block: Block, metrics: Sequence[str]) -> np.ndarray:
    frames = block.numbers("frame")
    if len(bad := np.flatnonzero(~np.isfinite(frames) | (frames != frames.round()))):
        raise block.rows[bad[0]].error(f"frame {block.cells('frame')[bad[0]]!r} is not a whole number")
    return np.stack([frames, *map(block.numbers, metrics)])


def _as_series(columns: np.ndarray, metrics: Sequence[str]) -> dict[str, Series]:
    return {metric: Series(columns[0], scores) for metric, scores in zip(metrics, columns[1:], strict=True)}


def _is_score(cell: str) -> bool:
    return is_number(cell) or cell == "inf"
