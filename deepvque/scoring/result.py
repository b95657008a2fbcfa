"""What scoring a pair returns. Every writer reads this one object."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from deepvque.model import Scale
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


@dataclass(frozen=True, eq=False)
class Result:
    """`score` maps the features averaged over the video, so it can differ from the mean of the frames' scores.

    If `pool` names a rule, `score` is that rule's value instead. `pooled` always sums up the frames' scores: mean,
    harmonic_mean (None if any is negative), minimum, percentile_1, _5, _10, _90, _95, _99 and maximum.
    `per_frame` has equal-length arrays: frame, time (seconds), distorted_frame, score, ms_ssim and feature_distance.
    `shown` has them for each picture that a viewer sees: distorted_frame, source_frame (or -1), time and duration.
    """

    score: float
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

    def __repr__(self) -> str:
        return (
            f"Result(score={self.score:.2f}, ms_ssim={self.ms_ssim:.5f}, feature_distance={self.feature_distance:.5f}, "
            f"frames={self.frames}, model={self.model.name!r})"
        )


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
