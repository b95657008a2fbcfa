"""A result as the terminal shows it."""

from typing import TYPE_CHECKING

import click

from deepvque.cli.figures import table

if TYPE_CHECKING:
    from deepvque.scoring.ladder import Rung
    from deepvque.scoring.result import Result
    from deepvque.video import InputInfo


def summary(result: "Result") -> str:
    worst = result.worst
    rows = [
        ("Score", f"{result.score:.2f}  {result.scale.meaning(result.score)}"),
        *([("Pooled by", result.pool)] if result.pool else []),
        ("MS-SSIM", f"{result.ms_ssim:.5f}"),
        ("Feature distance", f"{result.feature_distance:.5f}"),
        ("Frame scores", _spread(result)),
        ("Worst moment", f"{worst.score:.2f} at frame {worst.frame} ({worst.time:.2f} s)"),
        ("Reference", _described(result.reference)),
        ("Distorted", _described(result.distorted)),
        ("Frames", str(result.frames)),
        *(("Converted", line) for line in result.conversions),
        *(("Aligned", line) for line in result.alignment.describe()),
        *([("Device", result.device)] if result.device != "cpu" else []),
        ("Model", f"{result.model.name} ({result.model.hash}), seen from {result.viewing_distance:g} picture heights"),
    ]
    return "".join(f"{label:<18}{click.format_filename(text)}\n" for label, text in rows)


def ladder_table(rungs: list["Rung"]) -> str:
    """A row for each encode, and then how any of them had to be aligned."""
    rows, notes = [["Encode", "Size", "MB", "kb/s", "Score", "Worst frame", "Frames", "Meaning"]], []
    for rung in rungs:
        if not (result := rung.result):
            rows.append([rung.name, "-", "-", "-", "failed", "-", "-", ""])
            continue
        size = f"{result.distorted.width}x{result.distorted.height}"
        megabytes = f"{rung.size_bytes / 1e6:.2f}" if rung.size_bytes else "-"
        rate = f"{rung.bitrate / 1000:.0f}" if rung.bitrate else "-"
        scores = f"{result.score:.2f}", f"{result.worst.score:.2f} at {result.worst.time:.2f} s"
        meaning = result.scale.meaning(result.score).removeprefix("of 100, ")
        rows.append([rung.name, size, megabytes, rate, *scores, str(result.frames), meaning])
        notes += [f"{rung.name}: {line}\n" for line in result.alignment.describe()]
    return table(rows) + "".join(notes)


def _spread(result: "Result") -> str:
    pooled = result.pooled
    tail, side = ("percentile_5", "below") if result.scale.higher_is_better else ("percentile_95", "above")
    return f"mean {pooled['mean']:.2f}; the worst 5% are at or {side} {pooled[tail]:.2f}"


def _described(video: "InputInfo") -> str:
    rate = f", {video.fps:.5g} fps" if video.fps else ""
    return f"{video.name} ({video.width}x{video.height} {video.pix_fmt}{rate})"
