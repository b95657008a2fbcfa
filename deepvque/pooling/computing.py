"""Per-frame scores of videos that the table names by their files."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from deepvque.errors import InputError
from deepvque.pooling.rules import frame_rate
from deepvque.pooling.traces import Series, Traces
from deepvque.pooling.videos import Video

if TYPE_CHECKING:
    from deepvque.measuring import Progress
    from deepvque.video import Picture, VideoOptions

_VMAF_VERSIONS = {"vmaf": "vmaf_v0.6.1", "vmaf_v1": "vmaf_v1"}
_METRICS = ("deepvque", *_VMAF_VERSIONS, "psnr_y", "cvvdp")


@dataclass(frozen=True)
class Computing:
    """How to score. The video stack is imported only once this is used."""

    model: str = "default"
    threads: int | None = None
    device: str = "auto"
    viewing_distance: float | None = None
    cvvdp_display: str = "standard_4k"
    progress: "Progress | None" = None
    options: "VideoOptions | None" = None  # a row's own cells override them


def files_of(video: Video) -> tuple[Path, Path]:
    row = video.row
    reference, distorted = (row.path(column, row.table.path.parent) for column in ("reference", "distorted"))
    for path in (reference, distorted):
        if not path.exists():
            raise row.error(f"{path} does not exist")
    return reference, distorted


def compute_traces(videos: Sequence[Video], metrics: Sequence[str], how: Computing) -> Traces:
    """Without `metrics`: deepvque, VMAF v0.6.1, PSNR-Y, and ColorVideoVDP if it is installed."""
    if unknown := [metric for metric in metrics if metric not in _METRICS]:
        raise InputError(f"cannot compute {unknown[0]}; choose from {', '.join(_METRICS)}, or give --frames")
    wants_cvvdp = "cvvdp" in metrics if metrics else find_spec("pycvvdp") is not None
    problem = _cvvdp_problem() if wants_cvvdp else ""
    if problem and metrics:
        raise InputError(f"cannot compute cvvdp: {problem}")
    scorer = _Scorer(
        videos, metrics or ["deepvque", "vmaf", "psnr_y", *(["cvvdp"] if wants_cvvdp and not problem else [])], how
    )
    if problem:
        scorer.traces.notes.append(f"cvvdp is not computed: {problem}.")
    options = [_reader_options(video, how.options or {}) for video in videos]  # a bad cell stops the run at once
    for done, (video, its_options) in enumerate(zip(videos, options, strict=True), start=1):
        try:
            scorer.add(video, its_options)
        except InputError as error:  # the scores of the others may have taken hours
            scorer.traces.notes.append(f"Left out, {video.row.error(str(error))}.")
        if how.progress:
            how.progress(done, len(videos))
    return scorer.traces


def _cvvdp_problem() -> str:
    try:
        import_module("pycvvdp")
    except (ImportError, RuntimeError) as error:  # the second from a torchvision that does not suit its torch
        return f"the package (pip install cvvdp) cannot be imported: {error}"
    return ""


class _Scorer:
    def __init__(self, videos: Sequence[Video], metrics: Sequence[str], how: Computing) -> None:
        from deepvque.devices import choose_device
        from deepvque.model import load_model
        from deepvque.scoring import STANDARD_DISTANCE, scorer

        self.traces, self._metrics, self._how = Traces(), metrics, how
        self._model = load_model(how.model) if "deepvque" in metrics else None
        if self._model:
            distance = STANDARD_DISTANCE if how.viewing_distance is None else how.viewing_distance
            self._to_result = scorer(self._model, None, distance)
            self._device = choose_device(how.device, self._model, (files_of(video)[1] for video in videos))
            if not self._model.description.scale.higher_is_better:
                self.traces.lower_is_better.add("deepvque")
        if "cvvdp" in metrics:
            from deepvque.pooling.cvvdp import ColorVideoVDP

            self._cvvdp = ColorVideoVDP(how.cvvdp_display)

    def add(self, video: Video, options: "VideoOptions") -> None:
        from deepvque.measuring import measure
        from deepvque.video import PairedVideos
        from deepvque.vmaf import vmaf_per_frame

        files = files_of(video)
        seconds, decibels = [], []
        with PairedVideos(*files, threads=self._how.threads or 1, **options) as pairs:

            def pictures() -> Iterator[tuple["Picture", "Picture"]]:
                for pair in pairs:
                    seconds.append(pair.seconds)
                    decibels.append(psnr_y(pair.reference, pair.distorted))
                    yield pair.reference, pair.distorted

            versions = {name: version for name, version in _VMAF_VERSIONS.items() if name in self._metrics}
            vmaf = vmaf_per_frame(pictures(), list(versions.values()))
            report = pairs.report
        scores = {"psnr_y": np.array(decibels)} | {name: vmaf[version] for name, version in versions.items()}
        self.traces.fps[video.name] = fps = frame_rate(np.array(seconds), report.reference.fps)
        if video.fps and not math.isclose(video.fps, fps, rel_tol=0.01):
            self.traces.notes.append(f"{video.name} is scored at {fps:.4g} fps, not at the table's {video.fps:.4g}.")
        if self._model:
            features = measure(*files, self._model, threads=self._how.threads, device=self._device, **options)
            scores["deepvque"] = self._to_result(features).per_frame["score"]
        if "cvvdp" in self._metrics:
            with PairedVideos(*files, **options) as pairs:
                scores["cvvdp"] = self._cvvdp.per_frame(iter(pairs), len(seconds), fps)
        self.traces.series[video.name] = {name: Series(np.arange(len(seconds)), scores[name]) for name in self._metrics}
        self.traces.notes += (f"{video.name}: {warning}" for warning in report.warnings)


def psnr_y(reference: "Picture", distorted: "Picture") -> float:
    """With the peak at 255 levels of 8 bits, whatever the depth."""
    error = float(np.square(reference.y.levels() - distorted.y.levels()).mean(dtype=float))
    return 10 * math.log10(255**2 / error) if error else math.inf


def _reader_options(video: Video, defaults: "VideoOptions") -> "VideoOptions":
    from deepvque.video.options import parse_options
    from deepvque.written_options import row_pair

    options = row_pair(video.row, video.row.table.path.parent, defaults)[2]
    if fps := video.fps or defaults.get("fps"):  # also for a bare stream, which has no timestamps
        options["fps"] = fps
    parse_options(options)
    return options
