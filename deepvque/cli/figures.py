"""Figures, tables and results, as the terminal shows them."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from deepvque.encoding.comparison import Comparison
    from deepvque.localisation.heatmap import Heatmap
    from deepvque.scoring.result import Result
    from deepvque.stats.agreement import Agreement
    from deepvque.study.study import Study
    from deepvque.video import InputInfo

FIGURES = ("srocc", "krocc", "plcc", "rmse")
_LISTED_SCENES = 3


def number(value: float | None) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:.3f}"


def interval(ends: tuple[float, float] | None) -> str:
    return f" ({number(ends[0])} to {number(ends[1])})" if ends else ""


def cells(found: "Agreement") -> list[str]:
    return [number(getattr(found, figure)) for figure in FIGURES]


def table(rows: Sequence[Sequence[str]]) -> str:
    """Each column as wide as its longest cell. A header is just the first row."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)


def summary(result: "Result") -> str:
    from deepvque.scoring.result import metric_text

    worst = result.worst
    metrics = [f"{name} {metric_text(name, mean)}" for name, mean in result.metrics.items()]
    rows = [
        ("Score", f"{result.score:.2f}  {result.meaning()}"),
        *([("Pooled by", result.pool)] if result.pool else []),
        *_playback(result),
        ("MS-SSIM", f"{result.ms_ssim:.5f}"),
        ("Feature distance", f"{result.feature_distance:.5f}"),
        ("Frame scores", _spread(result)),
        ("Worst moment", f"{worst.score:.2f} at frame {worst.frame} ({worst.time:.2f} s)"),
        *_worst_scenes(result),
        *([("Other metrics", ", ".join(metrics))] if metrics else []),
        ("Reference", _described(result.reference)),
        ("Distorted", _described(result.distorted)),
        ("Frames", str(result.frames)),
        *(("Converted", line) for line in result.conversions),
        *(("Aligned", line) for line in result.alignment.describe()),
        *([("Device", result.device)] if result.device != "cpu" else []),
        ("Model", f"{result.model.name} ({result.model.hash}), seen from {result.viewing_distance:g} picture heights"),
    ]
    return table([(label, click.format_filename(text)) for label, text in rows])


def ladder_table(comparison: "Comparison") -> str:
    """A row for each encode, then how any of them had to be aligned, and then the BD-rates."""
    from deepvque.encoding.wording import bd_rate_rows, ladder_notes, ladder_rows

    text = table(ladder_rows(comparison)) + "".join(f"{note}\n" for note in ladder_notes(comparison.rungs))
    if bd_rates := comparison.bd_rates:
        text += f"\nBD-rate against {bd_rates[0].anchor}: the change in bits for the same quality\n"
        text += table(bd_rate_rows(bd_rates))
    return text


def _worst_scenes(result: "Result") -> list[tuple[str, str]]:
    """No rows for a single shot, or if no scene is worse than another."""
    scenes = result.worst_scenes()
    listed = [scene for scene in scenes[:_LISTED_SCENES] if scene.score != scenes[-1].score]
    labels = [f"Worst of {len(scenes)} scenes", *[""] * _LISTED_SCENES]
    return [(label, f"{scene.score:.2f} at {scene.describe()}") for label, scene in zip(labels, listed, strict=False)]


def worst_regions(found: "Heatmap") -> str:
    if not found.regions:
        return "\nNo region differs.\n"
    rows = [
        (str(rank), f"{region.peak.distortion:.3g}", region.where(), region.when())
        for rank, region in enumerate(found.regions, 1)
    ]
    return f"\nWorst regions, by peak distortion (the colour scale ends at {found.colour_limit:g})\n{table(rows)}"


def study_summary(study: "Study") -> str:
    metrics = [info.metric for info in study.metrics]
    srcc = {(row.rule, row.metric): row.srcc_weighted for row in study.rules}
    rows = [["SROCC within scenes", *metrics]]
    for rule in dict.fromkeys(row.rule for row in study.rules):
        rows.append([rule, *(number(srcc.get((rule, metric))) for metric in metrics)])
    text = f"{study.verdict}\n\n{table(rows)}"
    if study.noise_ceiling:
        text += f"\nNoise ceiling {number(study.noise_ceiling.srcc_weighted)}\n"
    return text + "".join(f"Rejected {one.participant}: {one.reason}\n" for one in study.participants if one.rejected)


def _playback(result: "Result") -> list[tuple[str, str]]:
    """No rows for a video that plays as its source does."""
    return (
        [("Pictures", f"{result.picture_score:.2f}"), ("Playback", result.describe_playback())]
        if result.playback < 1
        else []
    )


def _spread(result: "Result") -> str:
    pooled = result.pooled
    tail, side = ("percentile_5", "below") if result.scale.higher_is_better else ("percentile_95", "above")
    return f"mean {pooled['mean']:.2f}; the worst 5% are at or {side} {pooled[tail]:.2f}"


def _described(video: "InputInfo") -> str:
    rate = f", {video.fps:.5g} fps" if video.fps else ""
    return f"{video.name} ({video.width}x{video.height} {video.pix_fmt}{rate})"
