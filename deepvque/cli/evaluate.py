"""`deepvque evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from deepvque.cli import common, figures
from deepvque.cli.datasets import dataset_options

if TYPE_CHECKING:
    from deepvque.training.evaluation import Evaluation


@click.command()
@click.argument("dataset")
@click.option(
    "--model", "models", multiple=True, default=["default"], metavar="NAME|DIR", help="Repeat it for several."
)
@common.viewing_option
@common.page_option
@common.json_option
@common.seed_option
@figures.extraction_options
@dataset_options
def evaluate(
    dataset: str,
    models: tuple[str, ...],
    viewing_distance: float | None,
    output: str | None,
    json_path: str | None,
    seed: int,
    threads: int | None,
    device: str,
    scheduler: str | None,
    cache: Path | None,
    root: Path | None,
    catalogue: Path | None,
) -> None:
    """Set models beside PSNR, SSIM, MS-SSIM and VMAF on the human scores of DATASET, a manifest or a name."""
    from deepvque.training import evaluation
    from deepvque.training.datasets import load_dataset
    from deepvque.training.evaluation_page import evaluation_page

    rated = load_dataset(dataset, root=root, catalogue=catalogue)
    inputs = [*figures.files_of(dataset, rated), *common.model_files(*models), catalogue or ""]
    common.check_outputs([output, json_path], inputs)
    viewing = common.given({"viewing_distance": viewing_distance})
    with figures.extraction_with_progress(threads, cache, device, scheduler) as extraction:
        report = evaluation.evaluate(rated, models, seed=seed, extraction=extraction, **viewing)
    for warning in report.warnings:
        common.warn(warning)
    texts = {common.STDOUT: _summary(report)}
    if json_path:
        texts[json_path] = figures.json_line(report)
    if output:
        texts[output] = evaluation_page(report)
    common.write_outputs(texts)


def _summary(report: "Evaluation") -> str:
    rows = [["", "SROCC (95% interval)", "KROCC", "PLCC", "RMSE", "significantly above"]]
    for metric in report.metrics:
        srocc, *others = figures.cells(metric)
        name = metric.name + ("*" if metric.seen else "")
        rows.append([name, srocc + figures.interval(metric.srocc_interval), *others, ", ".join(metric.beats())])
    rows += [[name, *["-"] * 4, reason] for name, reason in report.unavailable.items()]
    text = f"{report.dataset}: {report.videos} pairs of {report.contents} content(s)\n{figures.table(rows)}"
    text += f"Paired bootstrap over {report.resampled}, {report.resamples} resamples, p < 0.05 for each pair alone.\n"
    return text + ("* fitted on contents of this set\n" if any(metric.seen for metric in report.metrics) else "")
