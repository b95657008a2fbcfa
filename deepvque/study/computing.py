"""Per-frame scores of videos that the table names by their files, with a pair on each core."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from deepvque.datasets.written_options import parsed_values, row_pair
from deepvque.errors import InputError
from deepvque.jobs.workers import Placement
from deepvque.model import Model, load_model
from deepvque.peers.psnr import psnr_y
from deepvque.peers.vmaf import vmaf_per_frame
from deepvque.scoring.devices import AUTO, CPU
from deepvque.scoring.measuring import Progress
from deepvque.scoring.pooling import frame_rate
from deepvque.scoring.score import STANDARD_DISTANCE, score, scorer
from deepvque.study.traces import Series, Traces
from deepvque.study.videos import Video
from deepvque.video import PairedVideos, Picture, VideoOptions
from deepvque.video.weights import by_frame, first_pairs

if TYPE_CHECKING:
    from deepvque.peers.cvvdp import ColorVideoVDP

_VMAF_VERSIONS = {"vmaf": "vmaf_v0.6.1", "vmaf_v1": "vmaf_v1"}
_METRICS = ("deepvque", *_VMAF_VERSIONS, "psnr_y", "cvvdp")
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
    placement, scoring = Placement(how.threads), _Scoring(metrics, how.viewing_distance)
    if "deepvque" in metrics:
        scoring.model = load_model(how.model)
        scorer(scoring.model, None, how.viewing_distance)
        scoring.device = placement.device(how.device, scoring.model, (pair.distorted for pair in pairs))
        if not scoring.model.description.scale.higher_is_better:
            traces.lower_is_better.add("deepvque")
    if "cvvdp" in metrics:
        from deepvque.peers.cvvdp import ColorVideoVDP

        scoring.cvvdp = ColorVideoVDP(how.cvvdp_display)
    outcomes = {}
    # ColorVideoVDP takes every core, or the GPU, for one video.
    with placement.workers(1 if scoring.cvvdp else len(pairs), scoring.device) as workers:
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

    metrics: Sequence[str]
    viewing_distance: float
    model: Model | None = None
    device: str = CPU
    cvvdp: "ColorVideoVDP | None" = None

    def __call__(self, pair: _Pair, threads: int) -> _Scored:
        passes = [self._by_model(self.model, pair, threads)] if self.model else []
        if set(self.metrics) != {"deepvque"}:
            passes.append(self._by_peers(pair, threads))
        return passes[0]._replace(scores=passes[0].scores | passes[-1].scores)

    def _by_model(self, model: Model, pair: _Pair, threads: int) -> _Scored:
        result = score(
            pair.reference,
            pair.distorted,
            model=model,
            viewing_distance=self.viewing_distance,
            threads=threads,
            device=self.device,
            **pair.options,
        )
        fps = frame_rate(result.per_frame["time"], result.reference.fps)
        return _Scored({"deepvque": result.per_frame["score"]}, fps, result.warnings)

    def _by_peers(self, pair: _Pair, threads: int) -> _Scored:
        places, decibels = [], []
        versions = {name: version for name, version in _VMAF_VERSIONS.items() if name in self.metrics}
        with PairedVideos(pair.reference, pair.distorted, threads=threads, **pair.options) as frames:

            def pictures() -> Iterator[tuple[Picture, Picture]]:
                for frame in frames:
                    places.append((frame.index, frame.seconds, frame.weight))
                    decibels.append(psnr_y(frame.reference, frame.distorted))
                    yield frame.reference, frame.distorted

            vmaf = vmaf_per_frame(pictures(), list(versions.values()))
            report = frames.report
        scores = {"psnr_y": np.array(decibels)} | {name: vmaf[version] for name, version in versions.items()}
        numbers, seconds, weights = np.transpose(places)
        fps = frame_rate(seconds[first_pairs(numbers)], report.reference.fps)
        if self.cvvdp:  # on a pass of its own, because it must know the length and the rate first
            with PairedVideos(pair.reference, pair.distorted, **pair.options) as frames:
                scores["cvvdp"] = self.cvvdp.per_frame(iter(frames), len(seconds), fps)
        return _Scored({name: by_frame(scores[name], numbers, weights) for name in scores}, fps, report.warnings)
