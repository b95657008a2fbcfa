"""`deepvque evaluate`."""

from typing import TYPE_CHECKING, Any

import click

from deepvque.cli import figures, options, outputs, rated
from deepvque.errors import counted
from deepvque.files import check_outputs

if TYPE_CHECKING:
    from deepvque.training.evaluation import Evaluation


@click.command(cls=options.VideoCommand, short_help="Compare models with PSNR, SSIM and VMAF on human scores.")
@click.argument("dataset")
@click.option(
    "--model",
    "models",
    multiple=True,
    default=["default"],
    metavar="NAME|DIR",
    help=f"{options.MODEL_HELP} Repeatable.",
)
@options.viewing_distance
@options.page
@options.json_path
@options.seed
@options.running
@rated.loading
def evaluate(
    dataset: str,
    models: tuple[str, ...],
    viewing_distance: float | None,
    output: str | None,
    json_path: str | None,
    seed: int,
    running: dict[str, Any],
    loading: dict[str, Any],
) -> None:
    """Set models beside PSNR, SSIM, MS-SSIM and VMAF on the human scores of DATASET, a manifest or a name."""
    from deepvque.training import evaluation
    from deepvque.training.evaluation_page import evaluation_page

    loaded, inputs = rated.load(dataset, **loading)
    check_outputs([output, json_path], [*inputs, *outputs.model_files(*models)])
    viewing = options.given(viewing_distance=viewing_distance)
    with rated.extraction_with_progress(**running) as extraction:
        report = evaluation.evaluate(loaded, models, seed=seed, extraction=extraction, **viewing)
    files = {json_path: lambda: outputs.json_line(report), output: lambda: evaluation_page(report)}
    outputs.write_results(_summary(report), files, report.warnings)


def _summary(report: "Evaluation") -> str:
    from deepvque.training.verdict import FEWEST_TO_RANK, verdict

    text = f"{report.dataset}: {counted(report.videos, 'pair')} of {counted(report.contents, 'content')}\n"
    if report.videos >= FEWEST_TO_RANK:
        text += _ranking(report)
    return f"{text}\n{verdict(report.metrics, report.videos)}\n"


def _ranking(report: "Evaluation") -> str:
    rows = [["", "SROCC (95% interval)", "KROCC", "PLCC", "RMSE", "significantly above"]]
    for metric in report.metrics:
        srocc, *others = figures.cells(metric)
        name = metric.name + ("*" if metric.seen else "")
        rows.append([name, srocc + figures.interval(metric.srocc_interval), *others, ", ".join(metric.beats())])
    rows += [[name, *["-"] * 4, reason] for name, reason in report.unavailable.items()]
    text = figures.table(rows)
    text += f"Paired bootstrap over {report.resampled}, {report.resamples} resamples, p < 0.05 for each pair alone.\n"
    return text + ("* fitted on contents of this set\n" if any(metric.seen for metric in report.metrics) else "")
