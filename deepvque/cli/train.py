"""`deepvque train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from deepvque.cli import figures, options, outputs, rated
from deepvque.cli.video_options import VideoCommand

if TYPE_CHECKING:
    from deepvque.features.architecture import Backbone
    from deepvque.training.fitting import Kernel
    from deepvque.training.protocol import SplitBy, Summary
    from deepvque.training.train import TrainingReport


@click.command(cls=VideoCommand, short_help="Fit a model to human scores.")
@click.argument("dataset")
@options.model_folder
@click.option("--encoder", metavar="NAME|DIR", help="default, paper, or a folder from pretrain.  [default: default]")
@click.option("--distance", type=click.Choice(["l1", "l2"]), help="In place of a plain encoder's own distance.")
@click.option("--backbone", type=click.Choice(["c3d", "r3d-18"]), help="This network in the encoder's place.")
@click.option(
    "--backbone-weights",
    type=options.EXISTING_FILE,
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
@click.option("--test-root", type=options.EXISTING_FOLDER, metavar="DIR", help="--root of that set.")
@click.option("--overwrite", is_flag=True, help="Replace a model that is already in DIR.")
@options.json_path
@options.seed
@rated.dataset_options
def train(
    dataset: str,
    output: Path,
    encoder: str | None,
    distance: Literal["l1", "l2"] | None,
    backbone: "Backbone | None",
    backbone_weights: Path | None,
    kernel: "Kernel",
    splits: int,
    split_by: "SplitBy",
    test_on: str | None,
    test_root: Path | None,
    overwrite: bool,
    json_path: str | None,
    seed: int,
    **chosen: Any,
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
    from deepvque.training.encoders import backbone_encoder, with_distance

    measuring, loading = rated.split_options(chosen)
    loaded, inputs = rated.load(dataset, **loading)
    test_set, test_inputs = rated.load(test_on, **loading | {"root": test_root}) if test_on else (None, [])
    inputs += [*test_inputs, *([backbone_weights] if backbone_weights else outputs.model_files(encoder or "default"))]
    outputs.check_report_path(json_path, output, inputs)
    model = backbone_encoder(backbone, backbone_weights) if backbone and backbone_weights else None
    model = model or load_model(encoder or "default")
    if distance:
        model = with_distance(model, distance)
    with rated.extraction_with_progress(**measuring) as extraction:
        report = training.train(
            loaded,
            output,
            encoder=model,
            kernel=kernel,
            split_by=split_by,
            splits=splits,
            seed=seed,
            test_on=test_set,
            overwrite=overwrite,
            extraction=extraction,
        )
    outputs.write_results(_summary(report, output), {json_path: lambda: outputs.json_line(report)}, report.warnings)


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
    if report.plcc is None:
        text += "PLCC and RMSE need at least five videos in a test part.\n"
    if report.splits_without_fit:
        text += f"In {report.splits_without_fit} splits no feature followed the scores; they count as 0.\n"
    if test := report.test:
        tested = [("all", test), *test.by_distortion.items()]
        text += f"Tested on {test.dataset}:\n"
        text += figures.table([header, *([label, *figures.cells(found)] for label, found in tested)])
    return text + f"Saved a model that predicts {report.scale.name} in {output}\n"
