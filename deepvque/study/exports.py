"""A study as CSV tables."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

from deepvque.study.inputs import Inputs, LeftOut
from deepvque.study.screening import Participant
from deepvque.study.study import AtDefault, CrossValidated, InScene, Rated, Study
from deepvque.study.tuning import Tuned
from deepvque.tables import as_text_cell

# By file name: the study's attribute and the type of its rows. None is called videos.csv, as the input usually is.
_ROW_TABLES: dict[str, tuple[str, Any]] = {
    "rules.csv": ("rules", AtDefault),
    "scenes.csv": ("scenes", InScene),
    "tuning.csv": ("tuning", Tuned),
    "leave_one_scene_out.csv": ("leave_one_scene_out", CrossValidated),
    "mos.csv": ("videos", Rated),
    "participants.csv": ("participants", Participant),
    "left_out.csv": ("left_out", LeftOut),
}
TABLE_FILES = (*_ROW_TABLES, "values.csv")
FRAMES_FILE = "frames.csv"


def to_csv(file_name: str, study: Study, inputs: Inputs) -> str:
    """The text of `FRAMES_FILE`, or of one of `TABLE_FILES`."""
    if file_name not in _ROW_TABLES:
        return _frames(inputs) if file_name == FRAMES_FILE else _values(study)
    attribute, row_type = _ROW_TABLES[file_name]
    header = [field.name for field in fields(row_type)]
    return _csv(header, map(attrgetter(*header), getattr(study, attribute)))


def _values(study: Study) -> str:
    rows = (
        (metric, rule, video.video, value)
        for metric, by_rule in study.values.items()
        for rule, column in by_rule.items()
        for video, value in zip(study.videos, column, strict=True)
    )
    return _csv(["metric", "rule", "video", "value"], rows)


def _frames(inputs: Inputs) -> str:
    """Computed traces as the long table that `--frames` reads."""
    rows = (
        (video.name, frame, *scores)
        for at, video in enumerate(inputs.videos)
        for frame, scores in enumerate(zip(*(one.traces[at].scores.tolist() for one in inputs.metrics), strict=True))
    )
    return _csv(["video", "frame", *(metric.name for metric in inputs.metrics)], rows)


def _csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return as_text_cell(value)
    return "" if isinstance(value, float) and math.isnan(value) else value
