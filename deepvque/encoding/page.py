"""The two plots as HTML pages."""

from pathlib import Path, PurePath

from deepvque.encoding.comparison import SCORE, Comparison, point_of
from deepvque.encoding.wording import bd_rate_rows, charted_names, ladder_notes, ladder_rows, problems, savings
from deepvque.files import short_names
from deepvque.pages import render_page
from deepvque.scoring.result import Result
from deepvque.scoring.timeline import timeline

_WORDY_COLUMNS = ("Size", "Codec", "Group", "Hull", "Meaning")


def result_page(result: Result) -> str:
    over_time = timeline(result)
    return render_page(
        Path(__file__).with_name("over_time.html"),
        title=f"{PurePath(result.distorted.name).name} against {PurePath(result.reference.name).name}",
        data=over_time,
        scripts=["timeline.js"],
        result=result,
        timeline=over_time,
    )


def ladder_page(comparison: Comparison) -> str:
    """The comparison must have a curve."""
    result = comparison.hull[0].result
    assert result
    metrics = [SCORE, *result.metrics]
    names = short_names(rung.name for rung in comparison.rungs)
    headings, *rows = ladder_rows(comparison)
    encodes = [
        {
            "name": names[rung.name],
            "cells": dict(zip(headings[1:], row[1:], strict=True)),
            "points": {metric: point_of(rung, metric) for metric in metrics} if comparison.group_of(rung) else None,
        }
        for rung, row in zip(comparison.rungs, rows, strict=True)
    ]
    place = {id(rung): number for number, rung in enumerate(comparison.rungs)}
    curves = [
        {"group": curve.group, "shape": curve.shape, "encodes": [place[id(rung)] for rung in curve.rungs]}
        for curve in comparison.curves
    ]
    source = PurePath(result.reference.name).name
    return render_page(
        Path(__file__).with_name("ladder.html"),
        title=f"Encodes of {source}",
        data={
            "source": source,
            "metrics": metrics,
            "higher_is_better": result.scale.higher_is_better,
            "encodes": encodes,
            "curves": curves,
            "hull": [place[id(rung)] for rung in comparison.hull],
            "names": [f"{number}. {name}" for number, name in enumerate(charted_names(comparison), 1)],
            "savings": {metric: savings(comparison.bd_rates, metric) for metric in metrics},
        },
        result=result,
        encodes=encodes,
        headings=headings,
        wordy=_WORDY_COLUMNS,
        failures=sum(1 for rung in comparison.rungs if rung.error),
        problems=problems(comparison.rungs, needs_bitrates=True),
        notes=ladder_notes(comparison.rungs),
        bd_rates=comparison.bd_rates,
        bd_rate_rows=bd_rate_rows(comparison.bd_rates),
    )
