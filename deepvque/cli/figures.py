"""What `train` and `evaluate` share: their options for measuring, and tables of agreement."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from deepvque.cli import common
from deepvque.cli.video_options import Command

if TYPE_CHECKING:
    from deepvque.training.extraction import Extraction
    from deepvque.training.items import Dataset
    from deepvque.training.statistics import Agreement

FIGURES = ("srocc", "krocc", "plcc", "rmse")


cache_option = click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep measurements here, and not in the user's cache folder.",
)


def extraction_options(command: Command) -> Command:
    """Add the arguments of `extraction_with_progress`."""
    return common.threads_option(common.device_option(common.scheduler_option(cache_option(command))))


@contextmanager
def extraction_with_progress(
    threads: int | None, cache: Path | None, device: str = "auto", scheduler: str | None = None
) -> Iterator["Extraction"]:
    from deepvque.training.extraction import Extraction

    with common.progress_bar("done") as progress:
        yield Extraction(threads, cache, progress, common.warn, device, scheduler)


def files_of(source: str, dataset: "Dataset") -> list[Path]:
    """What no output may replace. `source` is the dataset as the user gave it."""
    videos = {path for item in dataset.items for path in (item.reference, item.distorted)}
    return [Path(source), Path(source, "manifest.csv"), *videos]


def check_report_path(json_path: str | None, folder: Path, inputs: Sequence[str | Path]) -> None:
    """The report may go into the `folder` of a model that is yet to be written, but not over that model."""
    from deepvque.model.store import DESCRIPTION_FILE, WEIGHTS_FILE

    if json_path is None:
        return
    path, folder = Path(json_path).resolve(), folder.resolve()
    if path in (folder, folder / DESCRIPTION_FILE, folder / WEIGHTS_FILE):
        raise click.UsageError(f"--json {json_path} would replace the model")
    if path.parent == folder:
        folder.mkdir(parents=True, exist_ok=True)
    common.check_outputs([json_path], inputs)


def json_line(report: object) -> str:
    return msgspec.json.encode(report).decode() + "\n"


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def interval(ends: tuple[float, float] | None) -> str:
    return f" ({number(ends[0])} to {number(ends[1])})" if ends else ""


def cells(found: "Agreement") -> list[str]:
    return [number(getattr(found, figure)) for figure in FIGURES]


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)
