"""A ladder: several encodes of one source, scored in one pass over it, and plotted against their bitrates."""

import base64
import io
import json
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from deepvque.errors import InputError
from deepvque.model import Model, load_model
from deepvque.scoring.devices import AUTO
from deepvque.scoring.measuring import Features, Progress, measure_encodes
from deepvque.scoring.result import Result, csv_text
from deepvque.scoring.score import STANDARD_DISTANCE, scorer
from deepvque.tables import as_text_cell
from deepvque.video import Source, VideoOptions
from deepvque.video.read.sources import bitrate, files_behind, is_on_disk, name_of, regular_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".html")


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

    def to_json(self) -> str:
        if self.result:
            return self.result.to_json()
        return json.dumps({"score": None, "distorted": {"name": self.name}, "error": self.error})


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
    to_result = scorer(model, pool, viewing_distance)
    outcomes = measure_encodes(reference, encodes, model, threads=threads, device=device, progress=progress, **options)
    return [_rung(encode, outcome, to_result) for encode, outcome in zip(encodes, outcomes, strict=True)]


def _rung(encode: Source, outcome: Features | InputError, to_result: Callable[[Features], Result]) -> Rung:
    name = name_of(encode, "distorted")
    file = regular_file(encode)
    if isinstance(outcome, InputError):
        return Rung(name, None, str(outcome), file)
    try:
        return Rung(name, to_result(outcome), None, file, _size_bytes(encode))
    except InputError as error:  # a pooling rule may refuse these scores
        return Rung(name, None, str(error), file)


def _size_bytes(encode: Source) -> int | None:
    return sum(file.stat().st_size for file in files_behind(encode)) if is_on_disk(encode) else None


def check_plot_name(path: Path) -> None:
    if path.suffix.lower() not in _PLOT_SUFFIXES:
        raise InputError(f"cannot plot to {path}: its name must end in {', '.join(_PLOT_SUFFIXES)}")


def plot_bytes(rungs: Sequence[Rung], path: Path) -> bytes:
    """In the format that `path` names. It shows the rungs that have both a score and a bitrate."""
    from matplotlib import rc_context

    is_page = path.suffix.lower() == ".html"
    picture = io.BytesIO()
    # File names are not formulas, and may have letters that the font lacks.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}), warnings.catch_warnings(action="ignore"):
        _figure(rungs).savefig(picture, format="svg" if is_page else path.suffix[1:].lower(), dpi=150)
    if not is_page:
        return picture.getvalue()
    from deepvque.pages import render_page

    template = Path(__file__).with_suffix(".html")
    svg = base64.b64encode(picture.getvalue()).decode()
    return render_page(template, title="Score against bitrate", data=None, charts=False, svg=svg).encode()


def _figure(rungs: Sequence[Rung]) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure((8, 5), layout="constrained")
    axes = figure.subplots()
    curves = defaultdict(list)
    for rung in rungs:
        result = rung.result
        if result and rung.bitrate:
            point = rung.bitrate / 1000, result.score
            curves[result.distorted.height, result.distorted.width].append(point)
            axes.annotate(Path(rung.name).name, point, (6, -12), textcoords="offset points", fontsize=8)
            axes.set_title(Path(result.reference.name).name)
            better = "higher" if result.scale.higher_is_better else "lower"
            axes.set_ylabel(f"Score by the model {result.model.name} ({better} is better)")
    for (height, width), points in sorted(curves.items(), reverse=True):
        axes.plot(*zip(*sorted(points), strict=True), marker="o", label=f"{width}x{height}")
    axes.set_xlabel("Video bitrate (kb/s)")
    axes.margins(0.12)
    axes.set_xlim(left=0)
    axes.grid(alpha=0.3)
    axes.legend()
    return figure
