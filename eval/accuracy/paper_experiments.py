"""The paper's experiments: python -m eval.accuracy.paper_experiments volumes|distances|branches|backbones --help"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from deepvque.cli import figures, options, rated
from deepvque.cli.options import EXISTING_FILE, FOLDER
from deepvque.errors import DeepvqueError
from deepvque.model import Model, load_model
from deepvque.training.datasets import load_dataset
from deepvque.training.extraction import backbone_encoder, with_distance
from deepvque.training.pretrain.architectures import ARCHITECTURES
from deepvque.training.protocol import DEFAULT_SPLITS, Protocol

Variants = dict[str, tuple[Model, slice]]  # a row's title, its encoder, and the inputs that its SVR reads

BOTH, MS_SSIM_ALONE, DISTANCE_ALONE = slice(None), slice(0, 1), slice(1, None)


@click.group(context_settings={"show_default": True})
def experiments() -> None:
    """Each prints a Markdown table of held-out medians."""


def experiment(function: Callable[..., None]) -> click.Command:
    for option in (
        click.option("--data", required=True, type=FOLDER, help="Has a folder for each set, under the set's name."),
        click.option("--set", "sets", multiple=True, default=("live_images", "tid2013"), help="A dataset; repeatable."),
        click.option("--splits", type=click.IntRange(1), default=DEFAULT_SPLITS),
        options.threads,
        options.cache,
    ):
        function = option(function)
    return experiments.command()(function)


def compare(
    variants: Variants, *, data: Path, sets: Sequence[str], splits: int, threads: int | None, cache: Path | None
) -> None:
    """Every variant meets the same splits."""
    protocols = [Protocol(load_dataset(name, root=data / name), splits=splits) for name in sets]
    click.echo("| | " + " | ".join(f"`{name}` SROCC (quartiles) | PLCC" for name in sets) + " |")
    click.echo("|---" * (1 + 2 * len(sets)) + "|")
    for title, (encoder, columns) in variants.items():
        cells = [title]
        for protocol in protocols:
            with rated.extraction_with_progress(threads=threads, cache=cache) as extraction:
                inputs = extraction.regressor_inputs(protocol.dataset.items, encoder)
            found = protocol.run(inputs[:, columns])
            cells += [figures.number(found.srocc) + figures.interval(found.spread["srocc"]), figures.number(found.plcc)]
        click.echo(f"| {' | '.join(cells)} |")


@experiment
@click.option("--work", required=True, type=FOLDER, help="For the three encoders, which a second run reuses.")
def volumes(work: Path, **shared: Any) -> None:
    """Three volume sizes, each with its own autoencoder, pretrained on DATA/konvid as the paper model's was."""
    from train.fit.recipe import pretrained_encoder
    from train.paper import STEPS

    variants = {}
    for name in ("model-1", "model-2", "model-3"):
        shape = ARCHITECTURES[name]
        size = f"{shape.volume_side}x{shape.volume_side}x{shape.volume_frames}"
        encoder = pretrained_encoder(name, ARCHITECTURES[name], shared["data"], work, steps=STEPS)
        variants[f"{name.title()}: {size}, {len(shape.streams[0].layers)} layers"] = encoder, BOTH
    compare(variants, **shared)


@experiment
def distances(**shared: Any) -> None:
    """l1 against l2, on the paper model's encoder."""
    compare({"l1": (with_distance("paper", "l1"), BOTH), "l2": (with_distance("paper", "l2"), BOTH)}, **shared)


@experiment
def branches(**shared: Any) -> None:
    """Each branch of the paper model alone, against their fusion."""
    paper = load_model("paper")
    columns = {"MS-SSIM alone": MS_SSIM_ALONE, "Feature distance alone": DISTANCE_ALONE, "Fusion": BOTH}
    compare({title: (paper, chosen) for title, chosen in columns.items()}, **shared)


@experiment
@click.option("--c3d", type=EXISTING_FILE, help="Sports-1M weights.")
@click.option("--r3d-18", type=EXISTING_FILE, help="Kinetics-400 weights, from torchvision.")
def backbones(c3d: Path | None, r3d_18: Path | None, **shared: Any) -> None:
    """Other networks in the autoencoder's place."""
    variants = {"Autoencoder": (load_model("paper"), BOTH)}
    if c3d:
        variants[f"C3D ({c3d.name})"] = backbone_encoder("c3d", c3d), BOTH
    if r3d_18:
        variants[f"R3D-18 ({r3d_18.name})"] = backbone_encoder("r3d-18", r3d_18), BOTH
    if len(variants) == 1:
        raise click.UsageError("give --c3d or --r3d-18: deepvque ships no weights for them")
    compare(variants, **shared)


if __name__ == "__main__":
    try:
        experiments()
    except DeepvqueError as error:
        raise SystemExit(str(error)) from None
