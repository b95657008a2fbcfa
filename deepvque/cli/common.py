"""Options, progress and outputs that several commands share."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from deepvque.files import STDOUT, staged
from deepvque.files import check_outputs as check_outputs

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
device_option = click.option(
    "--device", default="auto", metavar="auto|cpu|cuda[:N]", help="auto takes a usable GPU for a long job."
)
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Measure on this Dask cluster.")
pool_option = click.option(
    "--pool", metavar="RULE[:P=V]", help="Pool the frames' scores by a rule, such as percentile:p=10."
)
seed_option = click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Of every random choice.")
json_option = click.option("--json", "json_path", metavar="PATH|-", help="Write the whole result as JSON.")


def _html_name(_context: click.Context, _parameter: click.Parameter, name: str | None) -> str | None:
    if name and name != STDOUT and not name.lower().endswith((".html", ".htm")):
        raise click.BadParameter(f"it takes a page, and {name} does not end in .html; for data, use --json")
    return name


page_option = click.option("-o", "--output", metavar="PAGE.html", callback=_html_name, help="Write an offline page.")


def model_files(*models: str) -> list[Path]:
    """Inputs too, which no output may replace."""
    return [file for model in models for file in Path(model).glob("*") if file.stem in ("model", "weights")]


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


def write_outputs(texts: Mapping[str, str | bytes]) -> None:
    """All the files, or none of them."""
    with ExitStack() as drafts:
        for name, text in texts.items():
            if name != STDOUT:
                drafts.enter_context(staged(Path(name))).write_bytes(text.encode() if isinstance(text, str) else text)
    if STDOUT in texts:
        click.echo(texts[STDOUT], nl=False)
