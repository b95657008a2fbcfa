"""`deepvque demo`."""

import contextlib
import tempfile
from pathlib import Path

import click

from deepvque.cli import options
from deepvque.cli.score import score


@click.command()
@click.option("--keep", type=options.FOLDER, metavar="DIR", help="Leave the two clips here.")
@click.pass_context
def demo(context: click.Context, keep: Path | None) -> None:
    """Generate a clip, encode it, and score the encode."""
    from deepvque.encoding.demo import ENCODE, SOURCE, write_demo_pair

    with tempfile.TemporaryDirectory() as temporary:
        folder = keep or Path(temporary)
        write_demo_pair(folder)
        click.echo(f"$ deepvque score {SOURCE} {ENCODE}")
        with contextlib.chdir(folder):
            context.invoke(score, reference=SOURCE, distorted=(ENCODE,))
