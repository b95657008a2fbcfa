"""What scoring a pair returns. Every writer reads this one object."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from deepvque.model import Scale
from deepvque.scoring.playback import Interruption
from deepvque.video import Alignment, InputInfo


@dataclass(frozen=True)
class ModelInfo:
    name: str
    hash: str


@dataclass(frozen=True)
class WorstFrame:
    frame: int
    time: float  # in seconds
    score: float


@dataclass(frozen=True)
class Scene:
    """One shot of the reference. Its score is pooled as the whole video's is."""

    first_frame: int
    last_frame: int
    start_time: float  # of those two frames, in seconds since the reference's first
    end_time: float
    timecode: str  # of its first frame, counted from the reference's own start
    score: float

    def describe(self) -> str:
        return f"{self.timecode}, {frames_text(self.first_frame, self.last_frame, self.start_time, self.end_time)}"


@dataclass(frozen=True)
class Damage:
    """Frames in a row that are plainly damaged: all over, or else in a region that is at its worst near `x` and `y`."""

    first_frame: int
    last_frame: int
    start_time: float  # in seconds
    end_time: float
    score: float  # at its worst; a region's is what it would score if it filled the picture
    x: int | None = None  # in pixels of the upright reference
    y: int | None = None

    def describe(self) -> str:
        place = "" if self.x is None else f" near x {self.x}, y {self.y}"
        return f"damage{place} in {frames_text(self.first_frame, self.last_frame, self.start_time, self.end_time)}"


@dataclass(frozen=True, eq=False)
class Result:
    """`score` is `picture_score`, of whose lead over the worst score it keeps the share `playback`, from 0 to 1.

    `interruptions` are the freezes and stalls. A model without a playback part has none, and a `playback` of 1.
    `picture_score` maps features that are averaged over time, so it can differ from the mean of the frames' scores.
    If `pool` names a rule, `score` is that rule's value instead. `pooled` always sums up the frames' scores: mean,
    harmonic_mean (None if any is negative), minimum, percentile_1, _5, _10, _90, _95, _99 and maximum.
    `per_frame` has equal-length arrays: frame, time (seconds), distorted_frame, score, ms_ssim and feature_distance.
    `shown` has them for each picture that a viewer sees: distorted_frame, source_frame (or -1), time and duration.
    `damage` is the worst plainly damaged moment or region of a video that scores as excellent or good, if it has one.
    `scenes` are the reference's shots, in order. They cover every frame.
    `metrics` has the mean of each other metric that was asked for, and `per_frame` its values under the same name.
    """

    score: float
    picture_score: float
    playback: float
    interruptions: tuple[Interruption, ...]
    pool: str | None
    pooled: dict[str, float | None]
    ms_ssim: float
    feature_distance: float
    frames: int
    worst: WorstFrame
    scale: Scale
    viewing_distance: float
    model: ModelInfo
    device: str
    reference: InputInfo
    distorted: InputInfo
    conversions: tuple[str, ...]
    alignment: Alignment
    warnings: tuple[str, ...]
    per_frame: dict[str, np.ndarray]
    shown: dict[str, np.ndarray]
    damage: Damage | None = None
    scenes: tuple[Scene, ...] = ()
    metrics: dict[str, float] = field(default_factory=dict)

    def worst_scenes(self) -> list[Scene]:
        """All the scenes, the worst first."""
        return sorted(self.scenes, key=lambda scene: scene.score, reverse=not self.scale.higher_is_better)

    def meaning(self) -> str:
        """The score in words."""
        return self.scale.meaning(self.score, exception=self.damage.describe() if self.damage else None)

    def describe_playback(self) -> str:
        """What it leaves of `picture_score`, and why."""
        causes = []
        for kind in "freeze", "stall":
            seconds = [one.seconds for one in self.interruptions if one.kind == kind]
            if seconds:
                plural = "s" if len(seconds) > 1 else ""
                causes.append(f"{len(seconds)} {kind}{plural} ({sum(seconds):.2f} s)")
        whole = "that" if self.scale.all_bands else "their lead over the worst score"  # which need not be 0
        return f"keeps {math.floor(1000 * self.playback) / 10:.1f}% of {whole}: {', '.join(causes) or 'judder'}"

    def to_builtins(self) -> dict[str, Any]:
        """As dictionaries, lists and numbers, with the attributes' names."""
        return msgspec.to_builtins(self, enc_hook=np.ndarray.tolist)

    def to_json(self) -> str:
        """One line of strict JSON, with the attributes' names."""
        return json.dumps(self.to_builtins(), allow_nan=False)

    def frame_rows(self) -> Iterator[tuple[float, ...]]:
        """The columns of `per_frame`, a frame at a time."""
        return zip(*(column.tolist() for column in self.per_frame.values()), strict=True)

    def to_csv(self) -> str:
        """A row for each frame."""
        return csv_text([tuple(self.per_frame), *self.frame_rows()])

    def to_vmaf_log(self, layout: str = "json", *, frames_a_second: float = 0.0) -> str:
        """As libvmaf's "json", "xml" or "csv", with the score under `deepvque`. A log's `fps` is the run's speed."""
        from deepvque.scoring.vmaf_log import vmaf_log

        return vmaf_log(self, layout, frames_a_second)

    def _repr_html_(self) -> str:
        from deepvque.scoring.notebook import result_html

        return result_html(self)

    def __repr__(self) -> str:
        return (
            f"Result(score={self.score:.2f}, ms_ssim={self.ms_ssim:.5f}, feature_distance={self.feature_distance:.5f}, "
            f"frames={self.frames}, model={self.model.name!r})"
        )


def metric_text(name: str, value: float) -> str:
    return f"{value:.5f}" if "ssim" in name else f"{value:.2f}"


def frames_text(first: int, last: int, start_time: float, end_time: float) -> str:
    if first == last:
        return f"frame {first} ({start_time:.2f} s)"
    return f"frames {first}-{last} ({start_time:.2f}-{end_time:.2f} s)"


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
