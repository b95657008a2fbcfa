"""A study written out: as one HTML page, and as CSV tables."""

import math
from collections import Counter
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from deepvque.pages import render_page
from deepvque.scoring.pooling import RULES, Setting
from deepvque.scoring.pooling_formulas import frames_in
from deepvque.stats.significance import SIGNIFICANCE
from deepvque.study.inputs import Inputs, LeftOut
from deepvque.study.screening import Participant
from deepvque.study.study import AtDefault, CrossValidated, InScene, Rated, Study
from deepvque.study.tuning import Tuned
from deepvque.tables import as_text_cell

_SCREENING_TITLES = {"bt500": "BT.500", "correlation": "correlation", "p910": "P.910 soft rejection", "none": "none"}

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
_VALUES_FILE = "values.csv"
TABLE_FILES = (*_ROW_TABLES, _VALUES_FILE)
FRAMES_FILE = "frames.csv"


def to_html(study: Study) -> str:
    rates = Counter(video.fps for video in study.videos)
    fps = rates.most_common(1)[0][0] or 1
    described = {str(setting): describe_setting(setting, fps) for rule in RULES.values() for setting in rule.grid()}
    return render_page(
        Path(__file__).with_suffix(".html"),
        title="Temporal pooling study",
        data={"study": study, "described": described, "level": SIGNIFICANCE},
        study=study,
        described=described,
        level=SIGNIFICANCE,
        fps=fps,
        rates_differ=len(rates) > 1,
        tunable=[rule for rule in RULES.values() if rule.parameters],
        screening=_SCREENING_TITLES.get(study.screening or ""),
        number=_number,
    )


def describe_setting(setting: Setting, fps: float) -> str:
    """Durations in milliseconds, with frames in brackets."""
    parts = []
    for name, value in setting.values.items():
        if name.endswith("_ms"):
            prefix = "tau = " if name == "tau_ms" else ""
            parts.append(f"{prefix}{value:g} ms ({frames_in(value, fps)})" if value else "one frame")
        else:
            parts.append(f"{value:g} segments" if name == "segments" else f"{name} = {value:g}")
    return ", ".join(parts)


def _number(value: float, style: str = ".3f") -> str:
    return "\N{EN DASH}" if math.isnan(value) else format(value, style).replace("-", "\N{MINUS SIGN}")


def to_csv(file_name: str, study: Study, inputs: Inputs) -> str:
    """The text of `FRAMES_FILE`, or of one of `TABLE_FILES`."""
    if file_name == FRAMES_FILE:
        table = _frames(inputs)
    elif file_name == _VALUES_FILE:
        table = _values(study)
    else:
        attribute, row_type = _ROW_TABLES[file_name]
        table = pd.DataFrame(map(vars, getattr(study, attribute)), columns=[field.name for field in fields(row_type)])
    for column in table.select_dtypes("str"):
        table[column] = table[column].map({text: as_text_cell(text) for text in table[column].unique()})
    return table.to_csv(index=False, lineterminator="\n")


def _values(study: Study) -> pd.DataFrame:
    rows = (
        (metric, rule, video.video, value)
        for metric, by_rule in study.values.items()
        for rule, column in by_rule.items()
        for video, value in zip(study.videos, column, strict=True)
    )
    return pd.DataFrame(rows, columns=["metric", "rule", "video", "value"])


def _frames(inputs: Inputs) -> pd.DataFrame:
    """Computed traces as the long table that `--frames` reads."""
    by_video = {
        video.name: pd.DataFrame({metric.name: metric.traces[at].scores for metric in inputs.metrics})
        for at, video in enumerate(inputs.videos)
    }
    return pd.concat(by_video, names=["video", "frame"]).reset_index()
