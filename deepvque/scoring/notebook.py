"""How a result shows itself in a notebook: plain HTML with no script, so that it survives in a saved copy."""

from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from deepvque.files import as_utf8

if TYPE_CHECKING:
    from deepvque.scoring.result import Result

WIDTH = 480  # pixels
_HEIGHT = 90
_LISTED_SCENES = 3


def table(rows: Iterable[tuple[str, str]]) -> str:
    cells = (f'<tr><th>{name}</th><td style="text-align:left">{escape(as_utf8(text))}</td></tr>' for name, text in rows)
    return f"<table>{''.join(cells)}</table>"


def result_html(result: "Result") -> str:
    worst, is_video = result.worst, result.frames > 1
    scenes = result.worst_scenes()[:_LISTED_SCENES] if len(result.scenes) > 1 else []
    rows = [
        ("Score", f"{result.score:.2f} {result.meaning()}"),
        ("Reference", result.reference.name),
        ("Distorted", result.distorted.name),
        *([("Worst moment", f"{worst.score:.2f} at frame {worst.frame} ({worst.time:.2f} s)")] if is_video else []),
        *(("Scene", f"{scene.score:.2f} at {scene.describe()}") for scene in scenes),
        *((escape(name), f"{mean:.4f}") for name, mean in result.metrics.items()),
        *(("Converted", line) for line in result.conversions),
        *(("Aligned", line) for line in result.alignment.describe()),
        *(("Warning", line) for line in result.warnings),
        ("Model", f"{result.model.name} ({result.model.hash})"),
    ]
    return table(rows) + (_over_time(result) if is_video else "")


def _over_time(result: "Result") -> str:
    """At most two points a pixel: the lowest and the highest score there, so that no dip is lost."""
    scores, times = result.per_frame["score"], result.per_frame["time"]
    low, high = float(scores.min()), float(scores.max())
    across = np.interp(times, (times[0], times[-1]), (0, WIDTH)).round()
    columns, starts = np.unique(across, return_index=True)
    down = np.interp(scores, (low, high), (_HEIGHT - 1, 1))
    ends = zip(columns, np.minimum.reduceat(down, starts), np.maximum.reduceat(down, starts), strict=True)
    points = " ".join(f"{x:.0f},{top:.1f} {x:.0f},{bottom:.1f}" for x, top, bottom in ends)
    return (
        f'<svg width="{WIDTH}" height="{_HEIGHT}" role="img" aria-label="The score over time">'
        f'<polyline points="{points}" fill="none" stroke="currentColor"/></svg>'
        f"<p>Frame scores, between {low:.1f} and {high:.1f}, from {times[0]:.2f} to {times[-1]:.2f} s</p>"
    )
