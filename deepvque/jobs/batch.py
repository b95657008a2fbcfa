"""From a manifest to its table of scores."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from deepvque.errors import DeepvqueError, InputError
from deepvque.files import check_outputs, staged
from deepvque.jobs.journal import Journal, open_journal
from deepvque.jobs.outcome import Outcome
from deepvque.jobs.planning import Pair, planned_rows
from deepvque.jobs.workers import Placement
from deepvque.jobs.writing import RESERVED_COLUMNS, writer_for
from deepvque.model import Model, load_model
from deepvque.scoring.devices import AUTO, device_kind
from deepvque.scoring.ladder import score_ladder
from deepvque.scoring.measuring import Progress
from deepvque.scoring.score import STANDARD_DISTANCE, scorer
from deepvque.tables import Table, read_table
from deepvque.video import VideoOptions
from deepvque.video.options import parse_options

ROWS_A_TASK = 6  # more share the reference's cost better, but take more memory, and a kill loses more work


@dataclass(frozen=True)
class BatchReport:
    """Counts of rows. `reused` had their scores from an earlier run."""

    rows: int
    reused: int
    failed: int


@dataclass(frozen=True)
class _Scoring:
    """It goes to the worker with every task, so all workers have the same model."""

    model: Model
    pool: str | None
    viewing_distance: float
    device: str

    def __call__(self, pairs: list[Pair], threads: int) -> list[Outcome]:
        try:
            return self._together(pairs, threads)
        except DeepvqueError:
            raise
        except Exception as error:  # one strange file must not hold up a catalogue, or the rows beside it
            if len(pairs) == 1:
                return [Outcome(error=f"unexpected {error!r}")]
        return [outcome for pair in pairs for outcome in self([pair], threads)]

    def _together(self, pairs: list[Pair], threads: int) -> list[Outcome]:
        rungs = score_ladder(
            pairs[0].reference, [pair.distorted for pair in pairs], threads=threads, **vars(self), **pairs[0].options
        )
        return [Outcome.of(rung.result) if rung.result else Outcome(error=rung.error) for rung in rungs]


def score_batch(
    manifest: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    root: str | os.PathLike[str] | None = None,
    model: str | os.PathLike[str] | Model = "default",
    pool: str | None = None,
    viewing_distance: float = STANDARD_DISTANCE,
    threads: int | None = None,
    device: str = AUTO,
    scheduler: str | None = None,
    dry_run: bool = False,
    progress: Progress = lambda done, total: None,
    warn: Callable[[str], None] = lambda message: None,
    **options: Unpack[VideoOptions],
) -> BatchReport:
    """Write `output` (.csv or .jsonl): the manifest's rows, each with its `score` or `error`, and how it was read.

    Scores are kept in OUTPUT.resume as they arrive, and a later run scores only what is new or has changed.
    `warn` gets a line for each failed or doubtful row. `dry_run` checks the rows, and scores and writes nothing.
    """
    manifest, output, model = Path(manifest), Path(output), load_model(model)
    check_outputs([output], [manifest])
    write, placement = writer_for(output), Placement(threads, scheduler)
    scorer(model, pool, viewing_distance)
    parse_options(options)
    table = _read_manifest(manifest)
    folder = Path(root or manifest.parent).absolute()
    # Lazily, because the rows are looked at only on a machine with a GPU.
    videos = (row.pair.distorted for row in planned_rows(table, folder, options, "", output) if row.pair)
    scoring = _Scoring(model, pool, viewing_distance, placement.device(device, model, videos))
    purpose = f"score {model.hash} {pool} {float(viewing_distance)} {device_kind(scoring.device)}"
    with open_journal(output, create=not dry_run) as journal:
        journal.plan(planned_rows(table, folder, options, purpose, output))
        if not journal.row_count:
            raise InputError(f"{manifest.name} has no rows below its header")
        reused = journal.scored_count
        if not dry_run:
            _score_planned(journal, scoring, placement, progress)
            with staged(output) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
                write(file, table.header, ((cells, outcome) for _, cells, outcome in journal.outcomes()))
        return BatchReport(journal.row_count, reused, sum(_failures(journal, manifest, warn)))


def _read_manifest(manifest: Path) -> Table:
    table = read_table(manifest, required=["reference", "distorted"])
    if taken := [name for name in RESERVED_COLUMNS if name in table.columns]:
        raise InputError(f"{manifest.name} has a column {taken[0]!r}, which the output adds: rename or remove it")
    return table


def _score_planned(journal: Journal, scoring: _Scoring, placement: Placement, progress: Progress) -> None:
    done, total = 0, journal.planned_count
    if not total:
        return
    with placement.workers(sum(1 for _ in journal.groups(ROWS_A_TASK)), scoring.device) as workers:
        groups = journal.groups(min(ROWS_A_TASK, -(-total // workers.count)))
        for pairs, outcomes in workers.map(scoring, groups):
            failure = Outcome(error=str(outcomes))
            journal.keep(pairs, [failure] * len(pairs) if isinstance(outcomes, InputError) else outcomes)
            done += len(pairs)
            progress(done, total)


def _failures(journal: Journal, manifest: Path, warn: Callable[[str], None]) -> Iterator[bool]:
    """Whether each row failed, after its warnings or its error have been passed on."""
    for line, _, outcome in journal.outcomes():
        for message in [outcome.error] if outcome.error else outcome.warnings:
            warn(f"{manifest.name} line {line}: {message}")
        yield outcome.error is not None
