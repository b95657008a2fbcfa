"""A ladder: several encodes of one source, scored in one pass over it."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

from deepvque.errors import InputError
from deepvque.model import Model, load_model
from deepvque.peers import Peers
from deepvque.scoring.devices import AUTO
from deepvque.scoring.measuring import Progress, measure_encodes
from deepvque.scoring.result import Result, csv_text
from deepvque.scoring.rows import Features
from deepvque.scoring.score import STANDARD_DISTANCE, scorer
from deepvque.tables import as_text_cell
from deepvque.video import Source, VideoOptions
from deepvque.video.read.sources import bitrate, files_behind, is_on_disk, name_of, regular_file


@dataclass(frozen=True)
class Rung:
    """One encode. It has a `result`, or else an `error` that says why not."""

    name: str
    result: Result | None
    error: str | None
    file: Path | None  # None for a pipe, an array or numbered pictures
    size_bytes: int | None = None  # of all its files; None for a pipe, an array or a failed encode

    @cached_property
    def bitrate(self) -> float | None:
        """Bits a second of the file's whole video stream. None for a picture, raw video or a failed encode."""
        return bitrate(self.file) if self.file and self.result else None

    @property
    def codec(self) -> str | None:
        """By FFmpeg's name, such as "h264" or "hevc"."""
        return self.result.distorted.codec if self.result else None

    def to_builtins(self) -> dict[str, Any]:
        """The result's fields, and `bitrate`, `codec` and `worst_scene`."""
        own = {"bitrate": self.bitrate, "codec": self.codec, "worst_scene": None}
        if self.result:
            return self.result.to_builtins() | own | {"worst_scene": asdict(self.result.worst_scenes()[0])}
        return {"score": None, "distorted": {"name": self.name}, "error": self.error} | own

    def to_json(self) -> str:
        return json.dumps(self.to_builtins(), allow_nan=False)


def frames_csv(rungs: Sequence[Rung]) -> str:
    """A row for each frame of each encode that has a result, with the encode's name first."""
    rows: list[tuple[object, ...]] = []
    for rung in rungs:
        if rung.result:
            if not rows:
                rows.append(("distorted", *rung.result.per_frame))
            name = as_text_cell(rung.name)
            rows += ((name, *row) for row in rung.result.frame_rows())
    return csv_text(rows)


def score_ladder(
    reference: Source,
    encodes: Iterable[Source],
    *,
    model: str | os.PathLike[str] | Model = "default",
    pool: str | None = None,
    metrics: str | Iterable[str] = (),
    viewing_distance: float = STANDARD_DISTANCE,
    threads: int | None = None,
    device: str = AUTO,
    progress: Progress | None = None,
    **options: Unpack[VideoOptions],
) -> list[Rung]:
    """A `Rung` for each encode, in order, with the result that `score` gives that pair under the same options."""
    if isinstance(encodes, str | os.PathLike) or hasattr(encodes, "read"):
        raise InputError("the encodes must be a list; deepvque.score takes a single one")
    encodes = list(encodes)
    model = load_model(model)
    peers = Peers.named(metrics)
    to_result = scorer(model, pool, viewing_distance, peers)
    outcomes = measure_encodes(
        reference, encodes, model, peers=peers, threads=threads, device=device, progress=progress, **options
    )
    return [_rung(encode, outcome, to_result) for encode, outcome in zip(encodes, outcomes, strict=True)]


def _rung(encode: Source, outcome: Features | InputError, to_result: Callable[[Features], Result]) -> Rung:
    name = name_of(encode, "distorted")
    file = regular_file(encode)
    if isinstance(outcome, InputError):
        return Rung(name, None, str(outcome), file)
    try:
        return Rung(name, to_result(outcome), None, file, _size_bytes(encode))
    except InputError as error:  # a pooling rule may refuse these scores, or a metric these pictures
        return Rung(name, None, str(error), file)


def _size_bytes(encode: Source) -> int | None:
    return sum(file.stat().st_size for file in files_behind(encode)) if is_on_disk(encode) else None
