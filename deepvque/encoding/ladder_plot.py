"""A ladder's scores against its bitrates, as a picture or a page."""

import base64
import io
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from deepvque.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from deepvque.scoring.ladder import Rung

SUFFIXES = (".png", ".svg", ".pdf", ".html")


def check_plot_name(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot plot to {path}: its name must end in {', '.join(SUFFIXES)}")


def plot_bytes(rungs: Sequence["Rung"], path: Path) -> bytes:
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


def _figure(rungs: Sequence["Rung"]) -> "Figure":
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
