"""A study written out: as one HTML page, and as CSV tables."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deepvque.pages import number, render_page
from deepvque.scoring.pooling import RULES, Setting
from deepvque.scoring.pooling_formulas import frames_in
from deepvque.stats.significance import SIGNIFICANCE
from deepvque.study.inputs import FrameScores, Inputs, LeftOut
from deepvque.study.screening import Participant
from deepvque.study.study import AtDefault, CrossValidated, InScene, OverScenes, Rated, Study
from deepvque.study.tuning import Tuned
from deepvque.tables import as_text_cell

_SCREENING_TITLES = {"bt500": "BT.500", "correlation": "correlation", "p910": "P.910 soft rejection", "none": "none"}

_CHALLENGERS = 5  # rules in each metric's chart of gains
_LEAST_PRINTED_GAIN = 0.0005
_OUTLINE_POINTS = 400_000  # of all traces together, which makes 2 MB of the page
_FEWEST_POINTS, _MOST_POINTS = 20, 400  # of one trace
_OUTLINE_STEPS = 2**16 - 1
_PLAIN_NAMES = ("videos", "manifest", "mos")  # a table that is called so takes the name of its folder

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


def data_set_name(videos: Path, only: Sequence[str]) -> str:
    """From the table of videos, and the conditions on its rows."""
    name = Path(videos.name.removesuffix(".gz")).stem
    if name.lower() in _PLAIN_NAMES:
        name = videos.resolve().parent.name or name
    return f"{name} ({', '.join(only)})" if only else name


def to_html(study: Study, inputs: Inputs, data_set: str) -> str:
    challengers = {info.metric: _challengers(study, info.metric) for info in study.metrics}
    points = int(np.clip(_OUTLINE_POINTS // (len(inputs.videos) * len(inputs.metrics)), _FEWEST_POINTS, _MOST_POINTS))
    outlines = {metric.name: [_outline(trace, points) for trace in metric.traces] for metric in inputs.metrics}
    means = {row.metric: row for row in study.rules if row.rule == "mean"}
    rates = Counter(video.fps for video in study.videos)
    fps = rates.most_common(1)[0][0] or 1
    described = {str(setting): describe_setting(setting, fps) for rule in RULES.values() for setting in rule.grid()}
    return render_page(
        Path(__file__).with_suffix(".html"),
        title=f"Temporal pooling study of {data_set}",
        data={
            "study": study,
            "described": described,
            "level": SIGNIFICANCE,
            "challengers": challengers,
            "outlines": outlines,
        },
        scripts=[f"report_scripts/{part}.js" for part in ("pieces", "rules", "scenes", "videos")],
        findings={metric: _finding(means[metric], rows) for metric, rows in challengers.items()},
        study=study,
        described=described,
        level=SIGNIFICANCE,
        fps=fps,
        rates_differ=len(rates) > 1,
        with_interval=_with_interval,
        tunable=[rule for rule in RULES.values() if rule.parameters],
        screening=_SCREENING_TITLES.get(study.screening or ""),
    )


def _challengers(study: Study, metric: str) -> list[OverScenes]:
    """In the verdict's order: rules that beat the mean first, then by gain. Copies of the mean are left out."""
    rows: list[OverScenes] = [row for row in study.rules if "mean" not in (row.rule, row.identical_to)]
    rows += (replace(row, rule=f"tuned {row.rule}") for row in study.leave_one_scene_out)
    rows = [row for row in rows if row.metric == metric and not math.isnan(row.gain)]
    rows = [row for row in rows if not row.gain == row.gain_low == row.gain_high == 0]
    return sorted(rows, key=lambda row: (_beats_the_mean(row), row.gain), reverse=True)[:_CHALLENGERS]


def _beats_the_mean(row: OverScenes) -> bool:
    return row.gain > 0 and row.p_adjusted <= SIGNIFICANCE


def _finding(mean: OverScenes, challengers: list[OverScenes]) -> str:
    if math.isnan(mean.srcc_weighted):
        return "no scene has enough videos that differ to compare the rules."
    start = f"the mean has an SROCC of {_with_interval(mean.srcc_weighted, mean.srcc_low, mean.srcc_high, 'z.3f')}"
    if not challengers or challengers[0].gain <= 0:
        return f"{start}, and no rule is ahead of it."
    best = challengers[0]
    if best.gain < _LEAST_PRINTED_GAIN and not _beats_the_mean(best):
        return f"{start}, and no rule gains as much as 0.001."
    gain = _with_interval(best.gain, best.gain_low, best.gain_high, "+.3f")
    outcome = "beats it" if _beats_the_mean(best) else "could be chance"
    return f"{start}; {best.rule} gains {gain}, which {outcome} (adjusted p = {best.p_adjusted:.2g})."


def _with_interval(value: float, low: float, high: float, style: str) -> str:
    """A single scene gives no interval."""
    interval = "" if math.isnan(low) else f" [{number(low, style)}, {number(high, style)}]"
    return number(value, style) + interval


def _outline(trace: FrameScores, points: int) -> dict[str, Any]:
    """The lowest score of each of equal stretches, and then the highest, so that no dip is lost."""
    scores = trace.scores
    count = min(points, len(scores))
    starts = np.arange(count) * len(scores) // count
    extremes = np.concatenate([np.minimum.reduceat(scores, starts), np.maximum.reduceat(scores, starts)])
    least, most = float(scores.min()), float(scores.max())
    steps = np.rint((extremes - least) / (most - least or 1) * _OUTLINE_STEPS).astype("<u2")
    return {"range": (least, most), "frames": len(scores), "fps": trace.fps, "steps": steps.tobytes()}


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
