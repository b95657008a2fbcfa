"""Per-frame scores of videos that the table names by their files, with a pair on each core."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deepvque.datasets.written_options import row_pair
from deepvque.errors import InputError
from deepvque.jobs.workers import Placement
from deepvque.model import Model, load_model
from deepvque.peers import Peers
from deepvque.scoring.devices import AUTO, CPU
from deepvque.scoring.measuring import Progress, measure
from deepvque.scoring.score import STANDARD_DISTANCE, scorer
from deepvque.study.traces import Series, Traces
from deepvque.study.videos import Video
from deepvque.video import VideoOptions
from deepvque.video.options import parsed_values

_METRICS = ("deepvque", "vmaf", "vmaf_v1", "psnr_y", "cvvdp")
_USUAL_METRICS = ("deepvque", "vmaf", "psnr_y")


@dataclass(frozen=True)
class Computing:
    """How to score. A row's own cells override `options`."""

    model: str = "default"
    threads: int | None = None
    device: str = AUTO
    viewing_distance: float = STANDARD_DISTANCE
    cvvdp_display: str = "standard_4k"
    progress: Progress = lambda done, total: None
    options: VideoOptions = field(default_factory=VideoOptions)


class _Pair(NamedTuple):
    name: str
    reference: Path
    distorted: Path
    options: VideoOptions


class _Scored(NamedTuple):
    scores: dict[str, np.ndarray]
    fps: float
    warnings: tuple[str, ...]


def compute_traces(videos: Sequence[Video], folder: Path, metrics: Sequence[str], how: Computing) -> Traces:
    """Without `metrics`: deepvque, VMAF v0.6.1, PSNR-Y, and ColorVideoVDP if it is installed."""
    traces = Traces()
    metrics = _chosen(metrics, traces.notes)
    pairs = [_pair(video, folder, how.options) for video in videos]
    peers = Peers(tuple(name for name in metrics if name != "deepvque"), how.cvvdp_display)
    placement, scoring = Placement(how.threads), _Scoring(peers, how.viewing_distance)
    if "deepvque" in metrics:
        scoring.model = load_model(how.model)
        scorer(scoring.model, None, how.viewing_distance)
        scoring.device = placement.device(how.device, scoring.model, (pair.distorted for pair in pairs))
        if not scoring.model.description.scale.higher_is_better:
            traces.lower_is_better.add("deepvque")
    scoring.peers.check()
    outcomes = {}
    # ColorVideoVDP takes every core, or the GPU, for one video.
    with placement.workers(1 if "cvvdp" in metrics else len(pairs), scoring.device) as workers:
        for pair, outcome in workers.map(scoring, pairs):
            outcomes[pair.name] = outcome
            how.progress(len(outcomes), len(pairs))
    for video in videos:
        _add(traces, video, outcomes[video.name], metrics)
    return traces


def _chosen(metrics: Sequence[str], notes: list[str]) -> Sequence[str]:
    if unknown := [metric for metric in metrics if metric not in _METRICS]:
        raise InputError(f"cannot compute {unknown[0]}; choose from {', '.join(_METRICS)}, or give --frames")
    if not ("cvvdp" in metrics if metrics else find_spec("pycvvdp")):
        return metrics or _USUAL_METRICS
    try:
        import_module("pycvvdp")
    except (ImportError, RuntimeError) as error:  # the second from a torchvision that does not suit its torch
        problem = f"the package (pip install cvvdp) cannot be imported: {error}"
        if metrics:
            raise InputError(f"cannot compute cvvdp: {problem}") from error
        notes.append(f"cvvdp is not computed: {problem}.")
        return _USUAL_METRICS
    return metrics or (*_USUAL_METRICS, "cvvdp")


def _pair(video: Video, folder: Path, defaults: VideoOptions) -> _Pair:
    reference, distorted, options = row_pair(video.row, folder, defaults)
    if video.fps:  # also for a bare stream, which has no timestamps
        options["fps"] = video.fps
    return _Pair(video.name, reference, distorted, parsed_values(options))


def _add(traces: Traces, video: Video, outcome: _Scored | InputError, metrics: Sequence[str]) -> None:
    if isinstance(outcome, InputError):  # no reason to stop: the scores of the others may have taken hours
        traces.notes.append(f"Left out, {video.row.error(str(outcome))}.")
        return
    scores, fps, warnings = outcome
    traces.series[video.name] = {name: Series(np.arange(len(scores[name])), scores[name]) for name in metrics}
    traces.fps[video.name] = fps
    if video.fps and not math.isclose(video.fps, fps, rel_tol=0.01):
        traces.notes.append(f"{video.name} is scored at {fps:.4g} fps, not at the table's {video.fps:.4g}.")
    traces.notes += (f"{video.name}: {warning}" for warning in warnings)


@dataclass
class _Scoring:
    """It goes to the worker with every pair."""

    peers: Peers
    viewing_distance: float
    model: Model | None = None
    device: str = CPU

    def __call__(self, pair: _Pair, threads: int) -> _Scored:
        features = measure(
            pair.reference,
            pair.distorted,
            self.model,
            peers=self.peers,
            threads=threads,
            device=self.device,
            **pair.options,
        )
        if features.unavailable:
            raise InputError("; ".join(features.unavailable.values()))
        scores = {name: features.peer_by_frame(name) for name in features.peers}
        if self.model:
            scores["deepvque"] = scorer(self.model, None, self.viewing_distance)(features).per_frame["score"]
        return _Scored(scores, features.fps, features.report.warnings)
