"""The protocol's control: python -m eval.accuracy.shuffled_scores DATASET [--root FOLDER]"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from deepvque.cli import options
from deepvque.cli.rated import extraction_with_progress
from deepvque.training.datasets import load_dataset
from deepvque.training.train import train


@click.command()
@click.argument("dataset")
@click.option("--encoder", default="paper", metavar="NAME|DIR")
@options.seed
@options.cache
@options.root
@options.catalogue
def shuffled_scores(
    dataset: str, encoder: str, seed: int, cache: Path | None, root: Path | None, catalogue: Path | None
) -> None:
    """Train on DATASET's scores and then on the same scores in random order, where no agreement should be found."""
    rated = load_dataset(dataset, root=root, catalogue=catalogue)
    scores = np.random.default_rng(seed).permutation([item.human_score for item in rated.items]).tolist()
    items = tuple(replace(item, human_score=score) for item, score in zip(rated.items, scores, strict=True))
    for title, variant in (("as rated", rated), ("shuffled", replace(rated, items=items))):
        with TemporaryDirectory() as folder, extraction_with_progress(cache=cache) as extraction:
            report = train(variant, Path(folder), encoder=encoder, seed=seed, extraction=extraction)
        median = "undefined" if report.srocc is None else f"{report.srocc:.4f}"
        click.echo(f"{title}: median held-out SROCC {median}; {report.splits_without_fit} splits without a fit")


if __name__ == "__main__":
    shuffled_scores()
