"""Options, progress and outputs that several commands share."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from deepvque.errors import InputError
from deepvque.files import staged

STDOUT = "-"

model_option = click.option(
    "--model", default="default", metavar="NAME|DIR", help="default, paper, or a model's folder."
)
viewing_option = click.option(
    "--viewing-distance",
    type=float,
    metavar="H",
    help="In picture heights: 3 unless set, 1.5 for a close 4K screen, 5 for a phone.",
)
threads_option = click.option(
    "--threads", type=click.IntRange(1, 256), metavar="N", help="CPU threads to use. Results do not depend on it."
)
seed_option = click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Of every random choice.")
json_option = click.option("--json", "json_path", metavar="PATH|-", help="Write the whole result as JSON.")


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set."""
    return {name: value for name, value in options.items() if value is not None and value is not False}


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


def check_outputs(outputs: Iterable[str | Path | None], inputs: Iterable[str | Path]) -> None:
    """Before any long work: each output file can be written, and would replace neither an input nor another output."""
    existing = [Path(name) for name in inputs if Path(name).is_file()]
    seen: set[str] = set()
    for name in (os.fspath(output) for output in outputs if output is not None):
        path = Path(name).resolve()
        if str(path) in seen:
            raise InputError(f"two outputs cannot both go to {name}")
        seen.add(str(path))
        if name == STDOUT:
            continue
        if path.is_dir():
            raise InputError(f"cannot write {name}: it is a folder")
        if path.is_file() and any(map(path.samefile, existing)):
            raise InputError(f"cannot write {name}: it is an input")
        if (path.is_file() or not Path(name).exists()) and not (
            path.parent.is_dir() and os.access(path.parent, os.W_OK)
        ):
            raise InputError(f"cannot write {name}: {path.parent} is missing or read-only")


def write_outputs(texts: dict[str, str]) -> None:
    """All the files, or none of them."""
    with ExitStack() as drafts:
        for name, text in texts.items():
            if name != STDOUT:
                drafts.enter_context(staged(Path(name))).write_text(text, encoding="utf-8")
    if STDOUT in texts:
        click.echo(texts[STDOUT], nl=False)
