"""An evaluation as one HTML file."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from deepvque.files import short_names
from deepvque.pages import render_page
from deepvque.stats.agreement import fit_logistic
from deepvque.stats.significance import SIGNIFICANCE
from deepvque.training.evaluation import Evaluation, MetricAgreement
from deepvque.training.verdict import FEWEST_TO_RANK, verdict

_CURVE_POINTS = 200  # about one for every second pixel of a chart


def evaluation_page(report: Evaluation) -> str:
    counts = Counter(row.distortion for row in report.rows)
    metrics = [_charted(metric, report, counts) for metric in report.metrics]
    # The page is for passing on, so it has only the folders that tell two files apart.
    names = short_names(row.distorted for row in report.rows)
    rows = [
        [names[row.distorted], row.distortion or "", row.human, [row.scores[metric.name] for metric in report.metrics]]
        for row in report.rows
    ]
    return render_page(
        Path(__file__).with_suffix(".html"),
        title=f"Agreement with human scores on {report.dataset}",
        data={"scale": report.scale.name, "metrics": metrics, "rows": rows},
        report=report,
        charted=metrics,
        verdict=verdict(report.metrics, report.videos),
        counts=counts,
        fewest=FEWEST_TO_RANK,
        significance=SIGNIFICANCE,
    )


def _charted(metric: MetricAgreement, report: Evaluation, counts: Counter[str | None]) -> dict[str, Any]:
    scores = np.array([row.scores[metric.name] for row in report.rows])
    along = np.linspace(scores.min(), scores.max(), _CURVE_POINTS)
    logistic = fit_logistic(scores, [row.human for row in report.rows])
    by_type = metric.by_distortion.items()
    return {
        "name": metric.name,
        "label": f"{metric.name}*" if metric.seen else metric.name,
        "higher_is_better": metric.higher_is_better,
        "curve": {"x": along, "y": logistic(along)} if logistic else None,
        "srocc": metric.srocc if report.videos >= FEWEST_TO_RANK else None,
        "by_type": {label: found.srocc if counts[label] >= FEWEST_TO_RANK else None for label, found in by_type},
    }
