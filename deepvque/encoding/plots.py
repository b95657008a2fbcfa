"""Two plots: one encode's score over time, and a ladder's scores against bitrate."""

import io
import os
import textwrap
import warnings
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from deepvque.encoding.comparison import SCORE, Comparison, point_of
from deepvque.encoding.wording import charted_names, savings
from deepvque.errors import InputError
from deepvque.files import as_utf8, check_outputs, staged
from deepvque.scoring.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".svg", ".pdf", ".html")
_TITLE_LETTERS, _KEY_LETTERS = 90, 50  # on a line
_KEY_LINE_POINTS, _KEY_GAP_POINTS = 11, 4
_NUMBER_ROOM = 0.025, 0.04  # the share of the plot's width and height that a point's number takes
_MOST_MARKED_CUTS = 60  # more lines would hide the scores
_DOTS_AN_INCH = 200
_MARKERS = "os^Dv<>P"
_LINE_STYLES = "-", "--", "-.", ":"
_SECONDS_UP_TO = 300  # a longer video's time is in minutes


def plot(scored: Result | Comparison, path: str | os.PathLike[str]) -> None:
    """Draw a result's score over time, or a comparison's scores against bitrate, as .png, .svg, .pdf or .html."""
    path = Path(path)
    check_plot_name(path)
    check_outputs([path], [])
    content = plot_bytes(scored, path)
    with staged(path) as draft:
        draft.write_bytes(content)


def check_plot_name(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"cannot plot to {path}: its name must end in {', '.join(_SUFFIXES)}")


def plot_bytes(scored: Result | Comparison, path: Path) -> bytes:
    """In the format that `path` names."""
    if not isinstance(scored, Result | Comparison):
        raise InputError(f"plot takes what deepvque.score or deepvque.compare returns, not a {type(scored).__name__}")
    if isinstance(scored, Comparison) and not scored.curves:
        raise InputError("no encode has both a score and a bitrate to plot")
    if path.suffix.lower() == ".html":
        from deepvque.encoding.page import ladder_page, result_page

        return (result_page(scored) if isinstance(scored, Result) else ladder_page(scored)).encode()
    from matplotlib import rc_context

    picture = io.BytesIO()
    # File names are not formulas, and may have letters that the font lacks.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}), warnings.catch_warnings(action="ignore"):
        figure = _over_time(scored) if isinstance(scored, Result) else _against_bitrate(scored)
        figure.savefig(picture, format=path.suffix[1:].lower(), dpi=_DOTS_AN_INCH, bbox_inches="tight")
    return picture.getvalue()


def _over_time(result: Result) -> "Figure":
    """The other metrics have scales of their own, so each gets a strip below."""
    from matplotlib.figure import Figure

    strips = len(result.metrics)
    figure = Figure((10, 4.5 + 1.3 * strips), layout="constrained")
    grid = figure.subplots(1 + strips, sharex=True, squeeze=False, height_ratios=[3] + [1] * strips)
    top, *lower = grid[:, 0]
    seconds = result.per_frame["time"]
    unit, unit_seconds = ("s", 1) if seconds[-1] < _SECONDS_UP_TO else ("min", 60)
    times = seconds / unit_seconds
    line = {"linewidth": 1, "marker": "o" if len(times) == 1 else ""}
    top.plot(times, result.per_frame["score"], label="Frames", **line)
    top.axhline(result.score, color="0.3", linestyle="--", linewidth=1, label=f"Whole video: {result.score:.2f}")
    edges = np.array([scene.start_time for scene in result.scenes] + [seconds[-1]]) / unit_seconds
    if len(result.scenes) > 1:
        _draw_scenes(top, result, edges)
    _draw_interruptions(top, result, unit_seconds)
    title = f"{_short(result.distorted.name)} against {_short(result.reference.name)}"
    top.set_title(textwrap.fill(title, _TITLE_LETTERS))
    top.set_ylabel(_score_label(result))
    for axes, (name, mean) in zip(lower, result.metrics.items(), strict=True):
        axes.plot(times, result.per_frame[name], color="C2", **line)
        axes.set_ylabel(f"{name}\nmean {mean:.4g}")
    for axes in grid[:, 0]:
        axes.grid(axis="y", alpha=0.3)
        axes.margins(x=0)
        for cut in edges[1:-1] if len(result.scenes) <= _MOST_MARKED_CUTS else ():
            axes.axvline(cut, color="0.8", linewidth=0.7, zorder=0)
    grid[-1, 0].set_xlabel(f"Time in the reference ({unit})")
    figure.legend(loc="outside lower center", ncols=6, frameon=False)
    return figure


def _draw_scenes(axes: "Axes", result: Result, edges: np.ndarray) -> None:
    axes.hlines([scene.score for scene in result.scenes], edges[:-1], edges[1:], "C1", linewidth=2, label="Scenes")
    worst = result.worst_scenes()[0]
    number = result.scenes.index(worst)
    label = f"Worst scene: {worst.score:.2f} at {worst.timecode}"
    axes.axvspan(edges[number], edges[number + 1], color="C3", alpha=0.12, label=label)


def _draw_interruptions(axes: "Axes", result: Result, unit_seconds: float) -> None:
    for kind, colour in (("freeze", "C4"), ("stall", "C5")):
        for number, one in enumerate(one for one in result.interruptions if one.kind == kind):
            end = one.time + one.seconds if kind == "freeze" else one.time  # a stall stops the reference's clock
            label = None if number else kind.capitalize()
            axes.axvspan(one.time / unit_seconds, end / unit_seconds, color=colour, alpha=0.4, linewidth=3, label=label)


def _against_bitrate(comparison: Comparison) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

    figure = Figure((9, 6))
    axes = figure.subplots()
    _draw_curves(axes, comparison)
    result = comparison.hull[0].result
    assert result
    axes.set_title(textwrap.fill(f"Encodes of {_short(result.reference.name)}", _TITLE_LETTERS))
    axes.set_ylabel(_score_label(result))
    axes.set_xlabel("Video bitrate (kb/s)")
    axes.set_xscale("log")
    axes.margins(0.08)
    least, most = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if most > 8 * least else (1, 1.5, 2, 3, 4, 5, 7)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    heading = "\n".join(savings(comparison.bd_rates, SCORE))
    axes.legend(title=as_utf8(heading), loc="lower right" if result.scale.higher_is_better else "upper right")
    _number_points(axes, comparison)
    _list_names(axes, comparison)
    return figure


def _number_points(axes: "Axes", comparison: Comparison) -> None:
    """Points that lie together share one label, from left to right."""
    labels: list[tuple[np.ndarray, list[str]]] = []
    to_shares = axes.transData + axes.transAxes.inverted()
    axes.autoscale_view()
    points = [(*point_of(rung), number) for number, rung in enumerate(comparison.rungs, 1) if comparison.group_of(rung)]
    for rate, score, number in sorted(points):
        place = to_shares.transform((rate / 1000, score))
        for other, numbers in labels:
            if (abs(place - other) < np.multiply(_NUMBER_ROOM, (len(numbers), 1))).all():
                numbers.append(str(number))
                break
        else:
            labels.append((place, [str(number)]))
    for (across, up), numbers in labels:
        axes.annotate(", ".join(numbers), (across, up), (6, -12), xycoords="axes fraction", textcoords="offset points")


def _list_names(axes: "Axes", comparison: Comparison) -> None:
    """Beside the plot, where any length fits."""
    write = partial(axes.annotate, xy=(1, 1), xycoords="axes fraction", textcoords="offset points", va="top", size=9)
    down = 0
    for number, name in enumerate(charted_names(comparison), 1):
        lines = textwrap.wrap(as_utf8(name), _KEY_LETTERS)
        write(f"{number}.", xytext=(26, -down), ha="right")
        write("\n".join(lines), xytext=(30, -down))
        down += _KEY_LINE_POINTS * len(lines) + _KEY_GAP_POINTS


def _draw_curves(axes: "Axes", comparison: Comparison) -> None:
    """Colours tell groups apart and lines their sizes; with one group, colours do that too."""
    groups = comparison.groups
    shapes = list(dict.fromkeys(curve.shape for curve in comparison.curves))
    looks = dict(zip(shapes, zip(cycle(_MARKERS), cycle(_LINE_STYLES)), strict=False))
    for number, curve in enumerate(comparison.curves):
        marker, style = looks[curve.shape]
        colour = groups.index(curve.group) if len(groups) > 1 else number
        rates, scores = np.transpose([point_of(rung) for rung in curve.rungs])
        label = as_utf8(f"{curve.group} {curve.shape}")
        axes.plot(rates / 1000, scores, color=f"C{colour}", marker=marker, linestyle=style, label=label)
    if len(comparison.curves) > 1:
        rates, scores = np.transpose([point_of(rung) for rung in comparison.hull])
        axes.plot(rates / 1000, scores, "o-", color="0.8", linewidth=6, markersize=13, zorder=1, label="Convex hull")


def _short(name: str) -> str:
    return as_utf8(Path(name).name)


def _score_label(result: Result) -> str:
    better = "higher" if result.scale.higher_is_better else "lower"
    return f"Score by the model {result.model.name} ({better} is better)"
