"""`deepvque datasets`: list the known datasets, describe one, or check a download."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click

from deepvque.cli import figures, options, rated
from deepvque.errors import InputError, counted

if TYPE_CHECKING:
    from deepvque.datasets.catalogue import Entry
    from deepvque.tables.human_scores import ScoreRange

_FACT_WIDTH = 86  # characters, which leaves room for the labels on a line of 100


@click.command()
@click.argument("name", required=False)
@options.root
@options.catalogue
@rated.score_range
def datasets(name: str | None, root: Path | None, catalogue: Path | None, score_range: "ScoreRange | None") -> None:
    """List the known datasets, describe one, or check its files.

    With --root, every missing or wrong-sized file of the dataset NAME is named. NAME may also be a manifest to check.
    """
    from deepvque.datasets.catalogue import read_catalogue

    entries = read_catalogue(catalogue)
    if name is None:
        if root:
            raise click.UsageError("--root needs the NAME of the dataset to check.")
        _list(entries)
        return
    entry = entries.get(name)
    if entry and not root:
        _describe(name, entry)
    if not entry or root or entry.root:
        _check(name, root, catalogue, score_range, has_references=not entry or entry.has_references)


def _list(entries: dict[str, "Entry"]) -> None:
    rows = [["name", "score", "references", "title"]]
    for name, entry in entries.items():
        rows.append([name, entry.scale.upper(), "yes" if entry.has_references else "no", entry.title])
    click.echo(figures.table(rows), nl=False)


def _describe(name: str, entry: "Entry") -> None:
    files = entry.manifest or ", ".join(" or ".join(score_file.file) for score_file in entry.scores)
    settings = {}
    for key, value in entry.options.given().items():
        settings[key] = "x".join(map(str, value)) if isinstance(value, tuple) else value
    settings |= dict.fromkeys(sorted({key for rule in entry.rules for key in rule.given()}), "by video")
    facts = {
        "From": entry.url,
        "Cite": entry.credit,
        "Terms": entry.terms,
        "Videos": entry.videos,
        "Scores": f"{entry.scale.upper()}, higher is {'better' if entry.rises_with_quality else 'worse'}, in {files}",
        "Read with": ", ".join(f"{key} {value}" for key, value in settings.items()),
        "Notes": entry.notes,
        "Unverified": entry.unverified,
    }
    rows: list[list[str]] = []
    for label, fact in facts.items():
        lines = textwrap.wrap(str(fact or ""), _FACT_WIDTH, break_long_words=False, break_on_hyphens=False)
        rows += (["", "" if number else label, line] for number, line in enumerate(lines))
    click.echo(f"{name}: {entry.title}" if entry.title else name)
    click.echo(figures.table(rows), nl=False)


def _check(
    name: str, root: Path | None, catalogue: Path | None, score_range: "ScoreRange | None", *, has_references: bool
) -> None:
    from deepvque.datasets.items import BadRowsError
    from deepvque.training.datasets import list_videos, load_dataset

    try:
        if has_references:
            items = load_dataset(name, root=root, catalogue=catalogue, score_range=score_range).items
            contents = len({item.content for item in items})
            found = f"{counted(len(items), 'rated pair')} of {counted(contents, 'source content')}"
        else:
            found = f"{len(list_videos(name, root=root, catalogue=catalogue))} videos"
    except BadRowsError as error:
        click.echo("\n".join(problem.text for problem in error.problems))
        raise InputError(f"{name} is not ready: {counted(len(error.problems), 'problem')}") from error
    click.echo(f"{name} is complete: {found}")
