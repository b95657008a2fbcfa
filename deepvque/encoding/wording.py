"""A ladder in words and rounded figures, which the terminal and the page both show."""

from collections.abc import Sequence

from deepvque.encoding.comparison import BdRate, Comparison
from deepvque.encoding.ladder import Rung
from deepvque.files import short_names
from deepvque.scoring.result import metric_text


def ladder_rows(comparison: Comparison) -> list[list[str]]:
    """The headings, and then a row for each encode."""
    cells_by_rung = [_cells(rung, comparison) for rung in comparison.rungs]
    headings = max(cells_by_rung, key=len)
    return [list(headings), *([cells.get(heading, "-") for heading in headings] for cells in cells_by_rung)]


def _cells(rung: Rung, comparison: Comparison) -> dict[str, str]:
    """By heading. A column that would say the same of every encode is left out."""
    result = rung.result
    if not result:
        return {"Encode": rung.name, "Score": "failed", "Meaning": ""}
    cells = {
        "Encode": rung.name,
        "Size": f"{result.distorted.width}x{result.distorted.height}",
        "MB": f"{rung.size_bytes / 1e6:.2f}" if rung.size_bytes else "-",
        "kb/s": f"{rung.bitrate / 1000:.0f}" if rung.bitrate else "-",
        "Score": f"{result.score:.2f}",
        **{name: metric_text(name, mean) for name, mean in result.metrics.items()},
    }
    if len(comparison.groups) > 1:
        are_codecs = all(other.codec == curve.group for curve in comparison.curves for other in curve.rungs)
        cells["Codec" if are_codecs else "Group"] = comparison.group_of(rung) or "-"
    if len(comparison.curves) > 1:
        cells["Hull"] = "yes" if rung in comparison.hull else "no" if rung.bitrate else "-"
    if any(other.result and len(other.result.scenes) > 1 for other in comparison.rungs):
        scene = result.worst_scenes()[0]
        cells["Worst scene"] = f"{scene.score:.2f} at {scene.timecode}"
    return cells | {
        "Worst frame": f"{result.worst.score:.2f} at {result.worst.time:.2f} s",
        "Frames": str(result.frames),
        "Meaning": result.meaning().removeprefix("of 100, "),
    }


def ladder_notes(rungs: Sequence[Rung]) -> list[str]:
    """How any encode had to be aligned, and how it played."""
    notes = []
    for rung in rungs:
        if result := rung.result:
            notes += [f"{rung.name}: {line}" for line in result.alignment.describe()]
            if result.playback < 1:
                notes.append(f"{rung.name}: pictures {result.picture_score:.2f}; playback {result.describe_playback()}")
    return notes


def problems(rungs: Sequence[Rung], *, needs_bitrates: bool) -> list[str]:
    """Warnings and failures. What is wrong with the reference is said once."""
    lines: list[str] = []
    for rung in rungs:
        lines += rung.result.warnings if rung.result else []
        if rung.error:
            is_clear = rung.name in rung.error or all(other.error == rung.error for other in rungs)
            lines.append(rung.error if is_clear else f"{rung.name}: {rung.error}")
        if needs_bitrates and rung.result and not rung.bitrate:
            lines.append(f"{rung.name} has no bitrate to plot or compare: only an encoded video file has one")
    return list(dict.fromkeys(lines))


def bd_rate_rows(bd_rates: Sequence[BdRate]) -> list[tuple[str, str, str]]:
    """Too few encodes are as few by every metric, so each refusal is given once."""
    rows: dict[tuple[str, str | None], tuple[str, str, str]] = {}
    for one in bd_rates:
        if one.percent is None or one.lowest is None or one.highest is None:
            rows.setdefault((one.group, one.refusal), (one.group, one.metric, f"none: {one.refusal}"))
        else:
            span = f"from {metric_text(one.metric, one.lowest)} to {metric_text(one.metric, one.highest)}"
            rows[one.group, one.metric] = one.group, one.metric, f"{one.percent:+6.1f}%  {span}"
    return list(rows.values())


def charted_names(comparison: Comparison) -> list[str]:
    """For the key of a chart: each short name, and why it is not on the chart if it is not."""
    names = short_names(rung.name for rung in comparison.rungs)
    lines = []
    for rung in comparison.rungs:
        reason = "failed" if rung.error else "no bitrate"
        lines.append(names[rung.name] if comparison.group_of(rung) else f"{names[rung.name]} ({reason})")
    return lines


def savings(bd_rates: Sequence[BdRate], metric: str) -> list[str]:
    """For a chart of that metric."""
    found = (one for one in bd_rates if one.metric == metric and one.percent is not None)
    return [f"BD-rate of {one.group} against {one.anchor}: {one.percent:+.1f}%" for one in found]
