"""Per-frame scores of videos that the table names by their files."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deepvque.datasets.manifest import row_pair
from deepvque.errors import InputError
from deepvque.jobs.runner import Pair, Runner, Wanted
from deepvque.model import load_model
from deepvque.peers import PEER_NAMES, Peers
from deepvque.scoring.devices import CPU
from deepvque.scoring.rows import Features
from deepvque.scoring.score import STANDARD_DISTANCE, as_shown, scorer
from deepvque.study.traces import Series, Traces
from deepvque.study.videos import Video
from deepvque.video import VideoOptions
from deepvque.video.options import parse_options

_OWN = "deepvque"
_METRICS = (_OWN, *PEER_NAMES)
_USUAL_METRICS = (_OWN, "vmaf", "psnr_y")
_RATE_TOLERANCE = 0.01  # a table may say 30 for 29.97
_TIMED_SUFFIXES = (".flv", ".ivf", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mts", ".mxf", ".ts", ".webm", ".y4m")


@dataclass(frozen=True)
class Computing:
    """How to score. A row's own cells override `options`."""

    model: str = "default"
    viewing_distance: float = STANDARD_DISTANCE
    cvvdp_display: str = "standard_4k"
    runner: Runner = field(default_factory=Runner)
    options: VideoOptions = field(default_factory=VideoOptions)


class _Scored(NamedTuple):
    scores: dict[str, np.ndarray]
    fps: float  # of the reference
    scores_a_second: float
    warnings: tuple[str, ...]


def compute_traces(videos: Sequence[Video], folder: Path, metrics: Sequence[str], how: Computing) -> Traces:
    """Without `metrics`: deepvque, VMAF v0.6.1, PSNR-Y, and ColorVideoVDP if it is installed."""
    traces = Traces()
    metrics = metrics or _usual_metrics(traces.notes)
    peers = _peers_among(metrics, how.cvvdp_display)
    model = load_model(how.model) if _OWN in metrics else None
    to_result = scorer(model, None, how.viewing_distance) if model else None
    if model and not model.description.scale.higher_is_better:
        traces.lower_is_better.add(_OWN)

    def summarise(features: Features) -> _Scored:
        if features.unavailable:
            raise InputError("; ".join(features.unavailable.values()))
        scores = {name: features.peer_by_frame(name) for name in peers.names}
        if to_result:
            scores[_OWN] = to_result(features).per_frame["score"]
        shown = {}
        for name in metrics:
            shown[name], scores_a_second = as_shown(scores[name], features)
        return _Scored(shown, features.fps, scores_a_second, features.report.warnings)

    parse_options(how.options)
    pairs = [_pair(video, folder, how.options) for video in videos]
    wanted = Wanted(model, how.runner.device_for(model, pairs) if model else CPU, peers)
    for video, outcome in zip(videos, how.runner.run(pairs, wanted, summarise), strict=True):
        _add(traces, video, outcome)
    return traces


def _usual_metrics(notes: list[str]) -> Sequence[str]:
    if not find_spec("pycvvdp"):
        return _USUAL_METRICS
    try:
        Peers(("cvvdp",)).check()
    except InputError as error:
        notes.append(f"cvvdp is not computed ({error}).")
        return _USUAL_METRICS
    return (*_USUAL_METRICS, "cvvdp")


def _peers_among(metrics: Sequence[str], cvvdp_display: str) -> Peers:
    for metric in metrics:
        if metric not in _METRICS:
            raise InputError(f"cannot compute {metric}; choose from {', '.join(_METRICS)}, or give --frames")
    peers = Peers(tuple(metric for metric in metrics if metric != _OWN), cvvdp_display)
    peers.check()
    return peers


def _pair(video: Video, folder: Path, defaults: VideoOptions) -> Pair:
    reference, distorted, options = row_pair(video.row, folder, defaults)
    # The table's rate stands in for timestamps, which a bare stream lacks. Where it can have no effect it is left
    # out, so that the pair is the same one as in other commands.
    are_timed = all(path.suffix.lower() in _TIMED_SUFFIXES for path in (reference, distorted))
    if video.fps and not are_timed:
        options["fps"] = video.fps
    return Pair(reference, distorted, options)


def _add(traces: Traces, video: Video, outcome: _Scored | InputError) -> None:
    if isinstance(outcome, InputError):  # no reason to stop: the scores of the others may have taken hours
        traces.notes.append(f"Left out, {video.row.error(str(outcome))}.")
        return
    traces.series[video.name] = {
        name: Series(np.arange(len(scores)), scores) for name, scores in outcome.scores.items()
    }
    traces.fps[video.name] = outcome.scores_a_second
    if video.fps and not math.isclose(video.fps, outcome.fps, rel_tol=_RATE_TOLERANCE):
        traces.notes.append(f"{video.name} is scored at {outcome.fps:.4g} fps, not at the table's {video.fps:.4g}.")
    traces.notes += (f"{video.name}: {warning}" for warning in outcome.warnings)
