"""Measuring every pair of a dataset: from the cache where possible, otherwise one pair per core."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from deepvque.errors import InputError
from deepvque.measuring import measure, usable_cores
from deepvque.model import Model
from deepvque.training.cache import Cache, Measured, read_entry, write_entry
from deepvque.training.items import BadRowsError, Item
from deepvque.workers import local_executor, map_unordered

Measure = Callable[[Item, int], Measured]  # from a pair and a number of threads; it is sent to other processes


@dataclass(frozen=True)
class Extraction:
    """How to measure. `threads` is the number of cores to keep busy, and `cache` replaces the user's cache folder."""

    threads: int | None = None
    cache: Path | None = None
    progress: Callable[[int, int], None] = field(default=lambda done, total: None)
    warn: Callable[[str], None] = field(default=lambda message: None)

    def regressor_inputs(self, items: Sequence[Item], encoder: Model) -> np.ndarray:
        """A row for each pair: the inputs averaged over its frames, as `score` averages them."""
        rows = self.measure(items, f"encoder {encoder.encoder_hash}", partial(_mean_inputs, encoder))
        return np.array([list(row.values.values()) for row in rows], float)

    def measure(self, items: Sequence[Item], purpose: str, function: Measure) -> list[Measured]:
        """`purpose` stands for `function` in the cache. A pair that fails is named after the others are done."""
        cache = Cache(self.cache)
        entries = [cache.entry(purpose, (item.reference, item.distorted), item.options) for item in items]
        done = {index: found for index, entry in enumerate(entries) if (found := read_entry(entry, Measured))}
        problems = {}
        if missing := [(index, item) for index, item in enumerate(items) if index not in done]:
            cache.prepare()
            cores = self.threads or usable_cores()
            workers = min(cores, len(missing))
            with local_executor(workers) as executor:
                task = partial(_run, function, cores // workers)
                for (index, item), future in map_unordered(executor, task, missing, limit=2 * workers):
                    try:
                        done[index] = future.result()
                    except InputError as error:
                        problems[index] = f"{item.origin}: {error}"
                    else:
                        write_entry(entries[index], done[index])
                    self.progress(len(done) + len(problems), len(items))
        if problems:
            raise BadRowsError([problems[index] for index in sorted(problems)])
        for index, item in enumerate(items):
            for warning in done[index].warnings:
                self.warn(f"{item.origin}: {warning}")
        return [done[index] for index in range(len(items))]


def _run(function: Measure, threads: int, task: tuple[int, Item]) -> Measured:
    return function(task[1], threads)


def _mean_inputs(encoder: Model, item: Item, threads: int) -> Measured:
    features = measure(item.reference, item.distorted, encoder, threads=threads, **item.options)
    names = encoder.description.architecture.input_names()
    return Measured(dict(zip(names, features.inputs.mean(axis=0).tolist(), strict=True)), features.report.warnings)
