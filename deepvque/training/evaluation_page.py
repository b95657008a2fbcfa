"""An evaluation as one HTML file."""

from pathlib import Path

import numpy as np

from deepvque.pages import render_page
from deepvque.stats.agreement import fit_logistic
from deepvque.stats.significance import SIGNIFICANCE
from deepvque.training.evaluation import Evaluation

_CURVE_POINTS = 200  # about one for every second pixel of a chart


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
        significance=SIGNIFICANCE,
    )
