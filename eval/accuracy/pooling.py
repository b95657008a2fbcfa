"""Check the pooling rules and P.910 against values worked out elsewhere: python -m eval.accuracy.pooling TRACES"""

from pathlib import Path

import click
import numpy as np

from deepvque.cli import figures
from deepvque.cli.options import EXISTING_FOLDER
from deepvque.scoring.pooling import pool
from deepvque.stats.correlation import spearman
from deepvque.study.inputs import Sources
from deepvque.study.ratings import read_ratings
from deepvque.study.screening import soft_rejection
from deepvque.tables import read_table

SROCC_TOLERANCE = 0.002
BIAS_TOLERANCE = 1e-9
SETS = {"avt_uhd1": [], "live_nflx": ["n_stalls=0"]}
# Of VMAF against MOS over all videos of each set, at the default parameters, computed without this package.
EXPECTED_SROCC = {
    "mean": (0.857, 0.761),
    "median": (0.854, 0.776),
    "minkowski": (0.865, 0.749),
    "exp_weighted_minkowski": (0.858, 0.711),
    "percentile": (0.751, 0.766),
    "last_frames_mean": (0.847, 0.697),
    "worst_window": (0.850, 0.724),
    "hysteresis": (0.810, 0.778),
    "early_dominance": (0.854, 0.692),
    "late_dominance": (0.834, 0.760),
    "increasing_weights": (0.853, 0.772),
    "decreasing_weights": (0.861, 0.748),
    "cumulative_quality": (0.857, 0.747),
}


def measured_srocc(traces: Path) -> np.ndarray:
    """[rule, set], in the order of `EXPECTED_SROCC`."""
    columns = []
    for name, only in SETS.items():
        sources = Sources(traces / name / "videos.csv", frames=traces / name / "frames.csv.gz", only=only)
        inputs = sources.load(metrics=["vmaf"])
        values = [[pool(scores, rule, fps=fps) for scores, fps in inputs.metrics[0].traces] for rule in EXPECTED_SROCC]
        columns.append(spearman(np.array(values), np.array([video.mos for video in inputs.videos])))
    return np.column_stack(columns)


def bias_errors(traces: Path) -> np.ndarray:
    """The largest differences from the biases and the inconsistencies that AVT published."""
    columns = ["bias_i", "inconsistency_i"]
    table = read_table(traces / "samples" / "li_bias_avt_test_1.csv", required=columns)
    published = [[row.number(column) for row in table] for column in columns]
    ours = soft_rejection(read_ratings(traces / "samples" / "ratings_wide_avt_test_1.csv", []).matrix)
    return np.abs(np.subtract(ours, published)).max(axis=1)


@click.command()
@click.argument("traces", type=EXISTING_FOLDER)
def main(traces: Path) -> None:
    srocc = measured_srocc(traces)
    bias, inconsistency = bias_errors(traces)
    rows = [["SROCC (expected)", *SETS]]
    for (rule, expected), found in zip(EXPECTED_SROCC.items(), srocc, strict=True):
        rows.append([rule, *(f"{ours:.4f} ({theirs:.3f})" for ours, theirs in zip(found, expected, strict=True))])
    click.echo(figures.table(rows), nl=False)
    largest = np.abs(srocc - list(EXPECTED_SROCC.values())).max()
    click.echo(f"Largest differences: SROCC {largest:.4f}, bias {bias:.1e}, inconsistency {inconsistency:.1e}")
    if not (largest <= SROCC_TOLERANCE and bias <= BIAS_TOLERANCE):
        raise click.ClickException("a difference is above its tolerance")


if __name__ == "__main__":
    main()
