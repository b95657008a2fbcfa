"""A command's results: checked before the work, and written together after it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import click

from deepvque.cli.common import warn
from deepvque.files import STDOUT, as_utf8, check_outputs, staged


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
