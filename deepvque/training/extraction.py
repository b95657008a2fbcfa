"""Measuring every pair of a dataset: from the cache where possible, otherwise one pair per core."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from deepvque.devices import AUTO, CPU, device_kind
from deepvque.errors import InputError
from deepvque.measuring import measure
from deepvque.model import Model
from deepvque.training.cache import Cache, Measured, read_entry, write_entry
from deepvque.training.items import BadRowsError, Item
from deepvque.workers import Placement

Measure = Callable[[Item, int], Measured]  # from a pair and a number of threads; it is sent to other processes


@dataclass(frozen=True)
class Extraction:
    """How to measure. `threads` is the number of cores to keep busy, and `cache` replaces the user's cache folder."""

    threads: int | None = None
    cache: Path | None = None
    progress: Callable[[int, int], None] = field(default=lambda done, total: None)
    warn: Callable[[str], None] = field(default=lambda message: None)
    device: str = AUTO
    scheduler: str | None = None  # of a Dask cluster, which then does the measuring

    def regressor_inputs(self, items: Sequence[Item], encoder: Model) -> np.ndarray:
        """A row for each pair: the inputs averaged over its frames, as `score` averages them."""
        device = Placement(self.threads, self.scheduler).device(self.device, encoder, (one.distorted for one in items))
        purpose = f"encoder {encoder.encoder_hash} {device_kind(device)}"
        rows = self.measure(items, purpose, partial(_mean_inputs, encoder, device), device)
        return np.array([list(row.values.values()) for row in rows], float)

    def measure(self, items: Sequence[Item], purpose: str, function: Measure, device: str = CPU) -> list[Measured]:
        """`purpose` stands for `function` in the cache. A pair that fails is named after the others are done."""
        cache = Cache(self.cache)
        entries = [cache.entry(purpose, (item.reference, item.distorted), item.options) for item in items]
        done = {index: found for index, entry in enumerate(entries) if (found := read_entry(entry, Measured))}
        problems = {}
        if missing := [(index, item) for index, item in enumerate(items) if index not in done]:
            cache.prepare()
            with Placement(self.threads, self.scheduler).workers(len(missing), device) as workers:
                for (index, item), outcome in workers.map(partial(_run, function), missing):
                    if isinstance(outcome, InputError):
                        problems[index] = f"{item.origin}: {outcome}"
                    else:
                        done[index] = outcome
                        write_entry(entries[index], outcome)
                    self.progress(len(done) + len(problems), len(items))
        if problems:
            raise BadRowsError([problems[index] for index in sorted(problems)])
        for index, item in enumerate(items):
            for warning in done[index].warnings:
                self.warn(f"{item.origin}: {warning}")
        return [done[index] for index in range(len(items))]


def _run(function: Measure, task: tuple[int, Item], threads: int) -> Measured:
    return function(task[1], threads)


def _mean_inputs(encoder: Model, device: str, item: Item, threads: int) -> Measured:
    features = measure(item.reference, item.distorted, encoder, threads=threads, device=device, **item.options)
    names = encoder.description.architecture.input_names()
    return Measured(dict(zip(names, features.inputs.mean(axis=0).tolist(), strict=True)), features.report.warnings)
