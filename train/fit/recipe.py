"""What the two recipes share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import torch

from deepvque import resources
from deepvque.cli.outputs import progress_bar, warn
from deepvque.features.architecture import Architecture
from deepvque.model import Model, load_model
from deepvque.model.store import DESCRIPTION_FILE
from deepvque.training.datasets import list_videos
from deepvque.training.extraction import Extraction
from deepvque.training.pretrain.pretraining import pretrain
from train.data.cache import key_of

_FOLDER = click.Path(file_okay=False, path_type=Path)


def folder_options(function: Callable[..., Any]) -> Callable[..., Any]:
    data = click.option("--data", required=True, type=_FOLDER, help="Has a folder for each set; see docs/models.md.")
    work = click.option("--work", required=True, type=_FOLDER, help="For intermediate results, which a rerun reuses.")
    return data(work(function))


def recipe(function: Callable[..., Any]) -> click.Command:
    output = click.option("--output", type=_FOLDER, default=resources.MODELS / function.__name__)
    return click.command()(folder_options(output(function)))


def cached_extraction(work: Path) -> Extraction:
    """The package's own cache changes with its release, and not with every edit."""
    return Extraction(cache=work / "features" / key_of(Extraction))


def pretrained_encoder(name: str, architecture: Architecture, data: Path, work: Path, *, steps: int) -> Model:
    clips = list_videos(data / "konvid")
    folder = work / "encoders" / key_of(pretrain, architecture, steps, clips) / f"encoder-{name}"
    if not (folder / DESCRIPTION_FILE).exists():
        torch.set_num_threads(1)  # the weights' last digits depend on it
        with progress_bar("steps") as progress:
            pretrain(clips, folder, architecture, steps=steps, progress=progress, warn=warn)
    return load_model(folder)
