"""Measuring every pair of a dataset: from the cache where possible, otherwise one pair per core."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deepvque.datasets.items import BadRowsError, Item, RowProblem
from deepvque.errors import InputError
from deepvque.jobs.cache import Cache, Measured, read_entry, write_entry
from deepvque.jobs.workers import Placement
from deepvque.model import Model
from deepvque.scoring.devices import AUTO, CPU, device_kind
from deepvque.scoring.measuring import measure

Measure = Callable[[Item, int], Measured]  # from a pair and a number of threads; it is sent to other processes


class Job(NamedTuple):
    purpose: str  # stands for `function` in the cache
    function: Measure
    device: str = CPU


class _Task(NamedTuple):
    job: Job
    item: Item
    entry: Path  # in the cache

    def run(self, threads: int) -> Measured:
        return self.job.function(self.item, threads)


@dataclass(frozen=True)
class Extraction:
    """How to measure. `threads` is the number of cores to keep busy, and `cache` replaces the user's cache folder."""

    threads: int | None = None
    cache: Path | None = None
    progress: Callable[[int, int], None] = lambda done, total: None
    warn: Callable[[str], None] = lambda message: None
    device: str = AUTO
    scheduler: str | None = None  # of a Dask cluster, which then does the measuring

    def regressor_inputs(self, items: Sequence[Item], encoder: Model) -> np.ndarray:
        """A row for each pair: the inputs averaged over its frames, as `score` averages them."""
        return as_inputs(self.measure(items, *self.encoding(items, encoder)))

    def encoding(self, items: Sequence[Item], encoder: Model) -> Job:
        device = Placement(self.threads, self.scheduler).device(self.device, encoder, (one.distorted for one in items))
        purpose = f"encoder {encoder.encoder_hash} {device_kind(device)}"
        return Job(purpose, partial(_mean_inputs, encoder, device), device)

    def measure(self, items: Sequence[Item], purpose: str, function: Measure, device: str = CPU) -> list[Measured]:
        return self.run(items, [Job(purpose, function, device)])[0]

    def run(self, items: Sequence[Item], jobs: Sequence[Job]) -> list[list[Measured]]:
        """For each job, a measurement of each pair. A pair that fails is named after the others are done."""
        cache = Cache(self.cache)
        entries = [[cache.entry(job.purpose, (i.reference, i.distorted), i.options) for i in items] for job in jobs]
        tasks = {
            entry: _Task(job, item, entry)
            for job, of_job in zip(jobs, entries, strict=True)
            for item, entry in zip(items, of_job, strict=True)
        }
        done = {entry: found for entry in tasks if (found := read_entry(entry, Measured))}
        failed = {}
        missing = [task for entry, task in tasks.items() if entry not in done]
        # The jobs of one device share their workers, each of which takes a second to start.
        for device in dict.fromkeys(task.job.device for task in missing):
            cache.prepare()
            own = [task for task in missing if task.job.device == device]
            with Placement(self.threads, self.scheduler).workers(len(own), device) as workers:
                for task, outcome in workers.map(_Task.run, own):
                    if isinstance(outcome, InputError):
                        failed[task.entry] = RowProblem(f"{task.item.origin}: {outcome}", task.item.line)
                    else:
                        done[task.entry] = outcome
                        write_entry(task.entry, outcome)
                    self.progress(len(done) + len(failed), len(tasks))
        # Every job reads a pair alike, so each problem and warning is given once.
        if failed:
            raise BadRowsError(list(dict.fromkeys(failed[entry] for entry in tasks if entry in failed)))
        warnings = (f"{task.item.origin}: {text}" for entry, task in tasks.items() for text in done[entry].warnings)
        for warning in dict.fromkeys(warnings):
            self.warn(warning)
        return [[done[entry] for entry in of_job] for of_job in entries]


def as_inputs(rows: Sequence[Measured]) -> np.ndarray:
    """From the measurements of an `encoding` job."""
    return np.array([list(row.values.values()) for row in rows], float)


def _mean_inputs(encoder: Model, device: str, item: Item, threads: int) -> Measured:
    features = measure(item.reference, item.distorted, encoder, threads=threads, device=device, **item.options)
    names = encoder.description.architecture.input_names()
    means = encoder.average(features.inputs, features.weight)
    return Measured(dict(zip(names, means.tolist(), strict=True)), features.report.warnings)
