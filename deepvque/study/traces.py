"""A score for each frame, from a long table or from the logs of the tools that people use."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from deepvque.errors import InputError, listed
from deepvque.files import files_below
from deepvque.tables import Table, column_key, read_table
from deepvque.tables.columns import read_columns

_NOT_A_METRIC = re.compile(
    r"video|(distorted_)?frame|time(stamp)?(_m?s)?|pts(_time)?|seconds|fps|scene|shot|d?mos|ci|width|height"
    r"|input_file_(dist|ref)"
)

_SUFFIXES = (".json", ".jsonl", ".xml", ".csv", ".log", ".txt", ".stats", ".psnr", ".xpsnr", ".ssim")
_LIBVMAF_NAMES = {"psnr": "psnr_y", "float_ssim": "ssim", "float_ms_ssim": "ms_ssim"}  # old and current logs mix
_FFMPEG_STARTS = ("n:", "psnr_log_version:")
_START_CHARACTERS = 4096  # enough to tell the kind of a file, after any empty lines
_FFMPEG_SSIM_NAMES = {"y": "ssim_y", "u": "ssim_u", "v": "ssim_v", "all": "ssim_all"}
_FFMPEG_QUALITY_METRICS = ("psnr", "ssim", "vmaf", "vif", "msad")  # the lists in that tool's JSON
_OWN_NAMES = {"score": "deepvque", "ms_ssim": "deepvque_ms_ssim", "feature_distance": "feature_distance"}
# VMAF's features and error bars, and single colour planes: dozens of columns that are studied only if asked for.
_INGREDIENT = re.compile(
    r"(integer_|float_|vmaf_.*feature_)?(adm|aim|vif|motion|ansnr|anpsnr|speed|mse).*|.*(bagging|stddev|ci_?p?95).*"
    r"|vmaf_\d{4}|scale_\d|.*_(cb|cr|u|v|r|g|b|a)|[rgba]|cambi_.+|deepvque_ms_ssim|feature_distance"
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
    return Traces(_series_by_video(read_table(path, required=["video", "frame", *metrics]), "video", metrics))


def _series_by_video(table: Table, name_column: str, metrics: Sequence[str]) -> dict[str, dict[str, Series]]:
    rows = _read_frames(table, metrics, labels=[name_column])
    if rows.empty:
        raise InputError(f"{table.path.name} has no rows")
    names = rows.pop(name_column)
    return {name: _series(of_video) for name, of_video in rows.groupby(names, sort=False)}


def _read_frames(
    table: Table, metrics: Sequence[str] = (), labels: Sequence[str] = (), counter: str = "frame"
) -> pd.DataFrame:
    """The `labels`, the frame numbers and `metrics`, or without those, each column that has a number in any row."""
    keys = [*labels, counter]
    if set(keys) & set(metrics):
        raise InputError(f"--metric must name a column of scores, not {' or '.join(keys)}")
    others = [column for column in table.columns if column not in keys and not _NOT_A_METRIC.fullmatch(column)]
    rows = read_columns(table, labels=labels, numbers=[counter, *metrics], if_numbers=[] if metrics else others)
    frames = rows[counter].to_numpy(float)
    is_whole = np.isfinite(frames) & (frames == frames.round())
    if not is_whole.all():
        row = table.row_at(rows.index[is_whole.argmin()])
        raise row.error(f"frame {row.get(counter)!r} is not a whole number")
    if not rows.empty and list(rows) == keys:
        raise InputError(f"{table.path.name} has no column of scores beside its frame numbers")
    return rows


def _series(rows: pd.DataFrame) -> dict[str, Series]:
    """Of one video. The frame numbers are in the first column."""
    frames, *columns = rows.to_numpy(float).T
    return {metric: Series(frames, scores) for metric, scores in zip(rows.columns[1:], columns, strict=True)}


def log_files(folder: Path) -> list[Path]:
    return [path for path in files_below(folder) if path.suffix.lower() in _SUFFIXES and path.is_file()]


def read_logs(folder: Path, metrics: Sequence[str], *, other_inputs: Sequence[Path] = ()) -> Traces:
    """Each log under its path within `folder`."""
    traces = Traces()
    unknown = []
    available: dict[str, None] = {}
    for path in log_files(folder):
        if any(map(path.samefile, other_inputs)):
            continue
        name = path.relative_to(folder).as_posix()
        try:
            found = _read_logs_in(path, name, traces.lower_is_better)
        except InputError:
            raise
        except RecursionError as error:
            raise InputError(f"{name} is nested too deeply to be a log") from error
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError, ElementTree.ParseError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{name} is cut short or damaged: {cause}") from error
        for video, series in found:
            if not series:
                unknown.append(name)
                continue
            if video in traces.series:
                raise InputError(f"{name} scores {video} a second time")
            available |= dict.fromkeys(series)
            wanted = metrics or [metric for metric in series if not _INGREDIENT.fullmatch(metric)]
            traces.series[video] = {metric: series[metric] for metric in wanted if metric in series}
    if not traces.series:
        raise InputError(f"{folder} holds no log of libvmaf, ffmpeg's filters, ffmpeg-quality-metrics or deepvque")
    if missing := [metric for metric in metrics if metric not in available]:
        raise InputError(f"no log has {listed(missing)}; they have {', '.join(available)}")
    if not traces.metrics:
        raise InputError(f"the logs hold only features; choose with --metric from {', '.join(available)}")
    if unknown:
        traces.notes.append(f"No frames were found in these files: {listed(unknown)}.")
    return traces


def _read_logs_in(path: Path, name: str, lower_is_better: set[str]) -> list[tuple[str, dict[str, Series]]]:
    """A file holds one log, except that `deepvque score` writes those of several distorted videos to one."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(_START_CHARACTERS).lstrip()
        if not start.startswith(("{", "<", *_FFMPEG_STARTS)):  # the content decides: libvmaf writes XML under any name
            return _from_table(path, name)
        text = (start + file.read()).rstrip()
    if re.match(r"\{.*\}\s*\n\s*\{", text):
        lines = filter(str.strip, text.split("\n"))
        results = (result for result in map(json.loads, lines) if "per_frame" in result)
        return [(result["distorted"]["name"], _from_result(result, lower_is_better)) for result in results]
    return [(name, _from_text(text, lower_is_better))]


def _from_result(result: dict[str, Any], lower_is_better: set[str]) -> dict[str, Series]:
    if not result["scale"]["higher_is_better"]:
        lower_is_better.add(_OWN_NAMES["score"])
    names = _OWN_NAMES | {name: name for name in result.get("metrics", ())}
    columns = {key: _numbers(result["per_frame"][key]) for key in ("frame", *names)}
    if len({len(column) for column in columns.values()}) > 1:
        raise ValueError("the lists of per_frame differ in length")
    return {name: Series(columns["frame"], columns[key]) for key, name in names.items()}


def _from_text(text: str, lower_is_better: set[str]) -> dict[str, Series]:
    if text.startswith("{"):
        log = json.loads(text)
        if "per_frame" in log:
            return _from_result(log, lower_is_better)
        if "input_file_dist" in log:
            lists = ([(row.pop("n"), row) for row in log.get(name, [])] for name in _FFMPEG_QUALITY_METRICS)
            return {name: one for rows in lists for name, one in _from_rows(rows, _LIBVMAF_NAMES).items()}
        return _from_rows(((row["frameNum"], row["metrics"]) for row in log.get("frames", [])), _LIBVMAF_NAMES)
    if text.startswith("<"):
        frames = ElementTree.fromstring(text).iter("frame")
        return _from_rows(((frame.attrib.pop("frameNum"), frame.attrib) for frame in frames), _LIBVMAF_NAMES)
    lines = (line.replace("XPSNR ", "xpsnr_") for line in text.splitlines() if line.startswith("n:"))
    rows = (dict(re.findall(r"(\w+): *(\S+)", line)) for line in lines)
    return _from_rows(((row.pop("n"), row) for row in rows), _FFMPEG_SSIM_NAMES)


def _from_table(path: Path, name: str) -> list[tuple[str, dict[str, Series]]]:
    """A file of another kind has no series."""
    try:
        table = read_table(path, required=["frame"])
    except InputError:
        return [(name, _from_quality_metrics(path))]
    is_own = "feature_distance" in table.columns
    if is_own and "distorted" in table.columns:
        logs = _series_by_video(table, "distorted", [])
    else:
        logs = {name: _series(_read_frames(table))}
    return [(video, _renamed(series, _OWN_NAMES if is_own else _LIBVMAF_NAMES)) for video, series in logs.items()]


def _from_quality_metrics(path: Path) -> dict[str, Series]:
    """The CSV of ffmpeg-quality-metrics. A metric that it measured on fewer frames has empty cells in the others."""
    try:
        table = read_table(path, required=["n", "input_file_dist"])
    except InputError:
        return {}
    series = _series(_read_frames(table, counter="n"))
    given = {name: ~np.isnan(one.scores) for name, one in series.items()}
    return _renamed(
        {name: Series(*(part[given[name]] for part in one)) for name, one in series.items()}, _LIBVMAF_NAMES
    )


def _from_rows(rows: Iterable[tuple[Any, Mapping[str, Any]]], names: Mapping[str, str]) -> dict[str, Series]:
    numbered = list(rows)
    frames = np.array([int(frame) for frame, _ in numbered], float)
    keys = dict.fromkeys(key for _, scores in numbered for key in scores)
    columns = {column_key(key): _numbers([scores.get(key) for _, scores in numbered]) for key in keys}
    return _renamed({key: Series(frames, scores) for key, scores in columns.items()}, names)


def _numbers(values: Any) -> np.ndarray:
    numbers = np.array(values, float)
    if numbers.ndim != 1:
        raise ValueError("a score is not one number a frame")
    return numbers


def _renamed(series: dict[str, Series], names: Mapping[str, str]) -> dict[str, Series]:
    """A metric keeps its name where the new one is taken."""
    free = {old: new for old, new in names.items() if new not in series}
    return {free.get(metric, metric): one for metric, one in series.items()}
