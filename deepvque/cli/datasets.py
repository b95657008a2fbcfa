"""`deepvque datasets`: list the known datasets, describe one, or check a download."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click

from deepvque.cli import figures, options, rated
from deepvque.errors import InputError

if TYPE_CHECKING:
    from deepvque.datasets.catalogue import Entry
    from deepvque.tables.human_scores import ScoreRange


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
        _list(list(entries.values()))
        return
    entry = entries.get(name)
    if entry and not root:
        _describe(entry)
    if not entry or root or entry.root:
        _check(name, root, catalogue, score_range, has_references=not entry or entry.has_references)


def _list(entries: list["Entry"]) -> None:
    rows = [[one.name, one.scale.upper(), "yes" if one.has_references else "no", one.title] for one in entries]
    click.echo(figures.table([["name", "score", "references", "title"], *rows]), nl=False)


def _describe(entry: "Entry") -> None:
    if isinstance(entry.source, Path):
        files, videos, varied = str(entry.source), None, set()
    else:
        files = ", ".join(" or ".join(score_file.file_names) for score_file in entry.source.score_files)
        videos, varied = entry.source.videos, {key for rule in entry.source.rules for key in rule.options}
    settings = {
        key: "x".join(map(str, value)) if isinstance(value, tuple) else value for key, value in entry.options.items()
    }
    facts = {
        "From": entry.url,
        "Cite": entry.credit,
        "Terms": entry.terms,
        "Videos": videos,
        "Scores": f"{entry.scale.upper()}, higher is {'better' if entry.higher_is_better else 'worse'}, in {files}",
        "Read with": ", ".join(
            f"{key} {value}" for key, value in (settings | dict.fromkeys(sorted(varied), "by video")).items()
        ),
        "Notes": entry.notes,
        "Unverified": entry.unverified,
    }
    click.echo(f"{entry.name}: {entry.title}" if entry.title else entry.name)
    wrapper = textwrap.TextWrapper(100, subsequent_indent=" " * 14, break_long_words=False, break_on_hyphens=False)
    for label, fact in facts.items():
        if fact:
            click.echo(wrapper.fill(f"  {label:12}{fact}"))


def _check(
    name: str, root: Path | None, catalogue: Path | None, score_range: "ScoreRange | None", *, has_references: bool
) -> None:
    from deepvque.datasets.items import BadRowsError
    from deepvque.training.datasets import list_videos, load_dataset

    try:
        if has_references:
            items = load_dataset(name, root=root, catalogue=catalogue, score_range=score_range).items
            found = f"{len(items)} rated pairs of {len({item.content for item in items})} source content(s)"
        else:
            found = f"{len(list_videos(name, root=root, catalogue=catalogue))} videos"
    except BadRowsError as error:
        click.echo("\n".join(error.problems))
        raise InputError(f"{name} is not ready: {len(error.problems)} problem(s)") from error
    click.echo(f"{name} is complete: {found}")
