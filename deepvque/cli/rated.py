"""What the commands that measure a rated dataset share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deepvque.cli import options
from deepvque.cli.outputs import progress_bar, warn

if TYPE_CHECKING:
    from deepvque.datasets.items import Dataset
    from deepvque.tables.human_scores import ScoreRange
    from deepvque.training.extraction import Extraction


def _score_range(text: str) -> "ScoreRange":
    from deepvque.tables.human_scores import parse_score_range

    return parse_score_range(text)


score_range = click.option(
    "--score-range",
    type=_score_range,
    metavar="LOW:HIGH",
    help="The ends of the human scale, such as 1:5. Without it, a score far from the others is refused.",
)


# The keywords of `load`.
loading = options.group("loading", options.root, options.catalogue, score_range, options.video_options)


def load(
    source: str, *, root: Path | None = None, catalogue: Path | None = None, **reading: Any
) -> tuple["Dataset", list[Path]]:
    """The dataset, and its files, which no output may replace."""
    from deepvque.training.datasets import load_dataset, tables_of
    from deepvque.video.read.sources import files_behind

    dataset = load_dataset(source, root=root, catalogue=catalogue, **reading)
    videos = {path for item in dataset.items for path in (item.reference, item.distorted)}
    return dataset, [*tables_of(source, root=root, catalogue=catalogue), *files_behind(*videos)]


@contextmanager
def extraction_with_progress(**running: Any) -> Iterator["Extraction"]:
    from deepvque.training.extraction import Extraction

    with progress_bar("done") as progress:
        yield Extraction(progress=progress, warn=warn, **running)
