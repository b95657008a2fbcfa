"""`deepvque train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from deepvque.cli import figures, options, outputs, rated

if TYPE_CHECKING:
    from deepvque.features.architecture import Backbone
    from deepvque.model import Model
    from deepvque.training.protocol import Summary
    from deepvque.training.train import TrainingReport


@click.command(cls=options.VideoCommand, short_help="Fit a model to human scores.")
@click.argument("dataset")
@options.model_folder
@options.group(
    "network",
    click.option(
        "--encoder", metavar="NAME|DIR", help="default, paper, or a folder from pretrain.  [default: default]"
    ),
    click.option("--distance", type=click.Choice(["l1", "l2"]), help="In place of a plain encoder's own distance."),
    click.option("--backbone", type=click.Choice(["c3d", "r3d-18"]), help="This network in the encoder's place."),
    click.option(
        "--backbone-weights", type=options.EXISTING_FILE, help="Its weights: a torch state dict, or safetensors."
    ),
)
@options.group(
    "fitting",
    click.option(
        "--kernel", type=click.Choice(["linear", "rbf"]), default="linear", help="Of the SVR. Only linear is monotone."
    ),
    click.option("--splits", type=click.IntRange(1), default=100, metavar="N", help="80/20 splits, at most."),
    click.option(
        "--split-by", type=click.Choice(["content", "video"]), default="content", help="By video flatters the figures."
    ),
    options.seed,
    click.option("--overwrite", is_flag=True, help="Replace a model that is already in DIR."),
)
@click.option("--test-on", metavar="DATASET", help="Also test the saved model on this set.")
@click.option("--test-root", type=options.EXISTING_FOLDER, metavar="DIR", help="--root of that set.")
@options.json_path
@options.running
@rated.loading
def train(
    dataset: str,
    output: Path,
    network: dict[str, Any],
    fitting: dict[str, Any],
    test_on: str | None,
    test_root: Path | None,
    json_path: str | None,
    running: dict[str, Any],
    loading: dict[str, Any],
) -> None:
    """Fit a model to the human scores of DATASET, a manifest or a name. Run it again to resume."""
    if ("backbone" in network) != ("backbone_weights" in network):
        raise click.UsageError("--backbone and --backbone-weights go together: deepvque ships no weights for them")
    if "backbone" in network and "encoder" in network:
        raise click.UsageError("give --encoder or --backbone, not both")
    if test_root and not test_on:
        raise click.UsageError("--test-root needs --test-on")
    from deepvque.training import train as training

    loaded, inputs = rated.load(dataset, **loading)
    test_set, test_inputs = rated.load(test_on, **loading | {"root": test_root}) if test_on else (None, [])
    encoder, encoder_files = _encoder(**network)
    outputs.check_report_path(json_path, output, [*inputs, *test_inputs, *encoder_files])
    with rated.extraction_with_progress(**running) as extraction:
        report = training.train(loaded, output, encoder=encoder, test_on=test_set, extraction=extraction, **fitting)
    outputs.write_results(_summary(report, output), {json_path: lambda: outputs.json_line(report)}, report.warnings)


def _encoder(
    encoder: str = "default",
    distance: Literal["l1", "l2"] | None = None,
    backbone: "Backbone | None" = None,
    backbone_weights: Path | None = None,
) -> tuple["Model", list[Path]]:
    """The network, and the files that it comes from."""
    from deepvque.model import load_model
    from deepvque.training.extraction import backbone_encoder, with_distance

    if backbone and backbone_weights:
        model = backbone_encoder(backbone, backbone_weights)
        files = [backbone_weights]
    else:
        model = load_model(encoder)
        files = outputs.model_files(encoder)
    return (with_distance(model, distance) if distance else model), files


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
