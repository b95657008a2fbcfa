"""The list of commands."""

import click

from deepvque import __version__
from deepvque.cli.batch import batch
from deepvque.cli.datasets import datasets
from deepvque.cli.demo import demo
from deepvque.cli.evaluate import evaluate
from deepvque.cli.heatmap import heatmap
from deepvque.cli.pooling import pooling
from deepvque.cli.pretrain import pretrain
from deepvque.cli.score import score
from deepvque.cli.search import search
from deepvque.cli.train import train


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def deepvque() -> None:
    """Full-reference video quality: how bad an encode looks beside its source.

    Start with `deepvque demo`, or `deepvque score SOURCE ENCODE`.
    """


for command in (score, search, batch, heatmap, demo, datasets, pretrain, train, evaluate, pooling):
    deepvque.add_command(command)
