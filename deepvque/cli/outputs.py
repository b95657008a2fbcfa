"""What a command puts out: warnings and progress, and results, which are checked first and written together."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import click

from deepvque.files import STDOUT, as_utf8, check_outputs, staged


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


def model_files(*models: str | Path) -> list[Path]:
    """No output may replace these."""
    from deepvque.model.store import DESCRIPTION_FILE, WEIGHTS_FILE

    return [Path(model, name) for model in models for name in (DESCRIPTION_FILE, WEIGHTS_FILE)]


def check_report_path(json_path: str | None, folder: Path, inputs: Sequence[str | Path]) -> None:
    """The report may go into the `folder` of a model that is yet to be written, but not over that model."""
    if json_path is None:
        return
    path, folder = Path(json_path).resolve(), folder.resolve()
    if path in (folder, *model_files(folder)):
        raise click.UsageError(f"--json {json_path} would replace the model")
    if path.parent == folder:
        make_folder(folder)
    check_outputs([json_path], inputs)


def make_folder(folder: Path) -> None:
    """Early, so that other outputs may go there too. A new one that stays empty is removed as the command ends."""
    if not folder.exists():
        folder.mkdir(parents=True)
        click.get_current_context().call_on_close(partial(_remove_if_empty, folder))


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def json_line(report: object) -> str:
    import msgspec

    return msgspec.json.encode(report).decode() + "\n"


def write_results(
    summary: str, files: Mapping[str | None, Callable[[], str | bytes]], warnings: Iterable[str] = ()
) -> None:
    """All the files that were named, or none of them. One named "-" is printed in place of the summary."""
    for warning in warnings:
        warn(warning)
    contents = {STDOUT: as_utf8(summary)} | {name: make() for name, make in files.items() if name}
    printed = contents.pop(STDOUT)
    with ExitStack() as drafts:
        for name, content in contents.items():
            draft = drafts.enter_context(staged(Path(name)))
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
    click.echo(printed, nl=False)
