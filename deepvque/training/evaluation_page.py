"""An evaluation as one HTML file."""

from collections import Counter
from pathlib import Path

import numpy as np

from deepvque.pages import render_page
from deepvque.stats.agreement import fit_logistic
from deepvque.stats.significance import SIGNIFICANCE
from deepvque.training.evaluation import Evaluation, MetricAgreement

_CURVE_POINTS = 200  # about one for every second pixel of a chart
_FEWEST_OF_A_TYPE = 5  # fewer videos are in perfect order, or the reverse, by chance alone over once in 20 times


def evaluation_page(report: Evaluation) -> str:
    human = [row.human for row in report.rows]
    curves = []
    for metric in report.metrics:
        scores = np.array([row.scores[metric.name] for row in report.rows])
        along = np.linspace(scores.min(), scores.max(), _CURVE_POINTS)
        logistic = fit_logistic(scores, human)
        curves.append({"x": along, "y": logistic(along)} if logistic else None)
    names = [metric.name for metric in report.metrics]
    # File names only: the page is for passing on, and the folders are nobody's business.
    rows = [
        [Path(row.distorted).name, row.distortion or "", row.human, [row.scores[name] for name in names]]
        for row in report.rows
    ]
    return render_page(
        Path(__file__).with_suffix(".html"),
        title=f"Agreement with human scores on {report.dataset}",
        data={"scale": report.scale.name, "metrics": names, "curves": curves, "rows": rows},
        report=report,
        verdict=verdict(report.metrics),
        counts=Counter(row.distortion for row in report.rows),
        fewest=_FEWEST_OF_A_TYPE,
        significance=SIGNIFICANCE,
    )


def verdict(metrics: list[MetricAgreement]) -> str:
    """Which leads, by how much and how surely. `metrics` has the best first."""
    ranked = [metric for metric in metrics if metric.srocc is not None]
    if not ranked:
        return "No metric can be ranked: the scores do not vary."
    best = ranked[0]
    text = _lead(ranked)
    if best.seen:
        text += f" But {best.name} was fitted on contents of this set."
        if unseen := [metric for metric in ranked if not metric.seen]:
            text += f" Of the metrics that were not, {_lead(unseen)}"
    return text


def _lead(ranked: list[MetricAgreement]) -> str:
    best, *others = ranked
    gap = best.versus[others[0].name] if others else None
    if gap is None:
        return f"{best.name} has an SROCC of {best.srocc:.3f}."
    second = others[0].name
    if gap.value == 0:
        return f"{best.name} and {second} share the lead, with an SROCC of {best.srocc:.3f}."
    sureness = "is unlikely to be chance" if second in best.beats() else "could be chance"
    return (
        f"{best.name} leads with an SROCC of {best.srocc:.3f}, {gap.value:.3f} above {second} "
        f"(95% interval {gap.low:.3f} to {gap.high:.3f}), which {sureness} (p = {gap.p_value:.2g})."
    )
