"""`deepvque train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from deepvque.cli import common, figures
from deepvque.cli.datasets import dataset_options

if TYPE_CHECKING:
    from deepvque.features.architecture import Backbone
    from deepvque.training.protocol import Summary
    from deepvque.training.train import TrainingReport


@click.command()
@click.argument("dataset")
@click.option("-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), metavar="DIR")
@click.option("--encoder", metavar="NAME|DIR", help="default, paper, or a folder from pretrain.  [default: default]")
@click.option("--distance", type=click.Choice(["l1", "l2"]), help="In place of a plain encoder's own distance.")
@click.option("--backbone", type=click.Choice(["c3d", "r3d-18"]), help="This network in the encoder's place.")
@click.option(
    "--backbone-weights",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Its weights: a torch state dict, or safetensors.",
)
@click.option(
    "--kernel", type=click.Choice(["linear", "rbf"]), default="linear", help="Of the SVR. Only linear is monotone."
)
@click.option("--splits", type=click.IntRange(1), default=100, metavar="N", help="80/20 splits, at most.")
@click.option(
    "--split-by", type=click.Choice(["content", "video"]), default="content", help="By video flatters the figures."
)
@click.option("--test-on", metavar="DATASET", help="Also test the saved model on this set.")
@click.option("--test-root", type=click.Path(exists=True, file_okay=False, path_type=Path), help="--root of that set.")
@click.option("--overwrite", is_flag=True, help="Replace a model that is already in DIR.")
@common.json_option
@common.seed_option
@figures.extraction_options
@dataset_options
def train(
    dataset: str,
    output: Path,
    encoder: str | None,
    distance: Literal["l1", "l2"] | None,
    backbone: "Backbone | None",
    backbone_weights: Path | None,
    test_on: str | None,
    test_root: Path | None,
    json_path: str | None,
    threads: int | None,
    device: str,
    scheduler: str | None,
    cache: Path | None,
    root: Path | None,
    catalogue: Path | None,
    **options: Any,
) -> None:
    """Fit a model to the human scores of DATASET, a manifest or a name. Run it again to resume."""
    if bool(backbone) != bool(backbone_weights):
        raise click.UsageError("--backbone and --backbone-weights go together: deepvque ships no weights for them")
    if backbone and encoder:
        raise click.UsageError("give --encoder or --backbone, not both")
    if test_root and not test_on:
        raise click.UsageError("--test-root needs --test-on")
    from deepvque.model import load_model
    from deepvque.training import train as training
    from deepvque.training.datasets import load_dataset
    from deepvque.training.encoders import backbone_encoder, with_distance

    rated = load_dataset(dataset, root=root, catalogue=catalogue)
    inputs = [*figures.files_of(dataset, rated), *filter(None, (catalogue, backbone_weights))]
    inputs += common.model_files(encoder or "default")
    test_set = None
    if test_on:
        test_set = load_dataset(test_on, root=test_root, catalogue=catalogue)
        inputs += figures.files_of(test_on, test_set)
    figures.check_report_path(json_path, output, inputs)
    model = backbone_encoder(backbone, backbone_weights) if backbone and backbone_weights else None
    model = model or load_model(encoder or "default")
    if distance:
        model = with_distance(model, distance)
    with figures.extraction_with_progress(threads, cache, device, scheduler) as extraction:
        report = training.train(rated, output, encoder=model, test_on=test_set, extraction=extraction, **options)
    for warning in report.warnings:
        common.warn(warning)
    texts = {common.STDOUT: _summary(report, output)}
    if json_path:
        texts[json_path] = figures.json_line(report)
    common.write_outputs(texts)


def _summary(report: "TrainingReport", output: Path) -> str:
    def with_spread(found: "Summary") -> list[str]:
        spreads = (figures.interval(found.spread[figure]) for figure in figures.FIGURES)
        return [median + spread for median, spread in zip(figures.cells(found), spreads, strict=True)]

    header = ["", *map(str.upper, figures.FIGURES)]
    text = (
        f"{report.dataset}: {report.videos} pairs of {report.contents} contents; encoder {report.encoder.name}, "
        f"{report.kernel} SVR\nHeld-out medians (quartiles) over {report.splits} splits by {report.split_by}:\n"
    )
    held_out = [("all", report), *report.by_distortion.items()]
    text += figures.table([header, *([label, *with_spread(found)] for label, found in held_out)])
    if report.splits_without_fit:
        text += f"In {report.splits_without_fit} splits no feature followed the scores; they count as 0.\n"
    if test := report.test:
        tested = [("all", test), *test.by_distortion.items()]
        text += f"Tested on {test.dataset}:\n"
        text += figures.table([header, *([label, *figures.cells(found)] for label, found in tested)])
    return text + f"Saved a model that predicts {report.scale.name} in {output}\n"
