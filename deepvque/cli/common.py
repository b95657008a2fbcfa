"""What every command says on stderr: warnings and progress."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click


def warn(message: str) -> None:
    click.echo(f"deepvque: {message}", err=True)


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[int, int | None], None]]:
    """On stderr, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from tqdm import tqdm

    with tqdm(unit=f" {unit}", leave=False, delay=0.5) as bar:

        def advance(done: int, total: int | None) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance
