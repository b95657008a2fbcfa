"""The one runner behind `batch`, `train`, `evaluate` and `pooling`: from pairs of files to their `Features`.

The cache holds a pair's features in parts, one for each encoder and one for each peer, frame by frame. So any command
can derive its answer from what another has measured, and measures only the parts that are missing.
"""

import os
import pickle
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby, islice
from math import ceil
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from deepvque.errors import DeepvqueError, InputError
from deepvque.jobs.store import Cache, key_of
from deepvque.jobs.workers import Died, Workers, local_executor, local_workers
from deepvque.model import Model
from deepvque.peers import NO_PEERS, Peers
from deepvque.scoring.devices import AUTO, CPU, agrees_with_cpu, check_device_name, choose_device, device_kind
from deepvque.scoring.measuring import measure_encodes, thread_count, usable_cores
from deepvque.scoring.rows import Features
from deepvque.video import VideoOptions
from deepvque.video.options import parsed_values
from deepvque.video.read.sources import bitrate, files_behind, regular_file

PAIRS_A_TASK = 6  # more share the reference's cost better, but take more memory, and a kill loses more work
_PROCESSES_A_GPU = 4  # each has a CUDA context of its own
_ENCODER = "encoder"  # the name of the model's part; the other parts have the names of their peers

Answer = TypeVar("Answer")
Deliver = Callable[[int, Features | InputError], None]  # is given a row's number, and what became of that row


@dataclass(frozen=True)
class Pair:
    """One row of any table: two videos on disk, and how to read them."""

    reference: Path
    distorted: Path
    options: VideoOptions

    @cached_property
    def files(self) -> list[tuple[Path, os.stat_result]]:
        """Each file that reading the pair depends on, with its state."""
        return [(file, _state(file)) for file in files_behind(self.reference, self.distorted)]

    @cached_property
    def identity(self) -> str:
        """Equal only while the files and the options are, however a table spells them."""
        # Copying tools restore the time of modification, but nothing restores the time of the last change of status.
        states = [
            (_name_or_target(file), state.st_size, state.st_mtime_ns, state.st_ctime_ns) for file, state in self.files
        ]
        options = {name: value for name, value in parsed_values(self.options).items() if value is not False}
        # A link keeps its own name, whose suffix may say what a raw file holds.
        videos = [_in_real_folder(video) for video in (self.reference, self.distorted)]
        return key_of(videos, states, options)


def _state(file: Path) -> os.stat_result:
    try:
        return file.stat()
    except OSError as error:
        raise InputError(f"cannot read {file} ({error.strerror})") from None


def _name_or_target(file: Path) -> str:
    return os.path.realpath(file) if file.is_symlink() else file.name


def _in_real_folder(path: Path) -> tuple[str, str]:
    folder, name = os.path.split(path.absolute())
    return _real_folder(folder, os.stat(folder).st_ino), name  # noqa: PTH116


@lru_cache
def _real_folder(folder: str, inode: int) -> str:
    """Remembered, because it is the slowest step of checking a row. The inode notices a link that has changed."""
    return os.path.realpath(folder)


@dataclass(frozen=True)
class Wanted:
    """What to measure of each pair. It goes to the worker with every task, so all workers have the same model."""

    model: Model | None
    device: str = CPU
    peers: Peers = NO_PEERS

    @cached_property
    def parts(self) -> dict[str, str]:
        """The name of each, with a key of what decides its values, besides the pair."""
        encoder = {}
        if self.model:
            by_own_source = bool(self.model.description.playback)  # which decides the pairs that it is shown
            encoder[_ENCODER] = key_of(self.model.encoder_hash, by_own_source, device_kind(self.device))
        return encoder | {name: key_of(self.peers.key(name)) for name in self.peers.names}

    def key(self, part: str, identity: str) -> str:
        return identity + self.parts[part]

    def only(self, parts: Sequence[str]) -> "Wanted":
        peers = replace(self.peers, names=tuple(name for name in self.peers.names if name in parts))
        return Wanted(self.model, self.device, peers) if _ENCODER in parts else Wanted(None, CPU, peers)


@dataclass(frozen=True)
class Runner:
    """How to measure. `threads` is the number of cores to keep busy, and `cache` replaces the user's cache folder."""

    threads: int | None = None
    cache: Path | None = None
    progress: Callable[[int, int], None] = lambda done, total: None
    warn: Callable[[str], None] = lambda message: None
    device: str = AUTO
    scheduler: str | None = None  # of a Dask cluster, which then does the measuring

    def __post_init__(self) -> None:
        thread_count(self.threads)
        check_device_name(self.device)
        if self.threads and self.scheduler:
            raise InputError("--threads counts this machine's cores: with --scheduler, each worker sets its own")

    def device_for(self, model: Model, pairs: Iterable[Pair]) -> str:
        """One device for the whole job. This machine cannot tell what a cluster has, so there `auto` is the CPU."""
        if self.scheduler:
            return CPU if self.device == AUTO else self.device
        return choose_device(self.device, model, (pair.distorted for pair in pairs), _agrees_elsewhere)

    def run(
        self, pairs: Sequence[Pair], wanted: Wanted, summarise: Callable[[Features], Answer]
    ) -> list[Answer | InputError]:
        """For each pair, the summary of its features, or what is wrong with it. Only the summaries stay in memory."""
        answers: dict[int, Answer | InputError] = {}

        def deliver(number: int, outcome: Features | InputError) -> None:
            try:
                answers[number] = outcome if isinstance(outcome, InputError) else summarise(outcome)
            except InputError as error:
                answers[number] = error

        with self.job(wanted, deliver) as job:
            for number, pair in enumerate(pairs):
                job.add(number, replace(pair))  # a copy, or the states of every numbered picture would stay in memory
            job.measure()
        return [answers[number] for number in range(len(pairs))]

    @contextmanager
    def job(self, wanted: Wanted, deliver: Deliver) -> Iterator["Job"]:
        """For tables of any length: the rows wait on disk, and `deliver` gets each one's outcome, in any order."""
        with Cache(self.cache, self.warn) as cache, closing(sqlite3.connect("")) as queue:
            yield Job(self, wanted, deliver, cache, queue)


def _agrees_elsewhere(model: Model, device: str) -> bool:
    """In a process that then ends, because a GPU in exclusive mode serves only one."""
    try:
        with local_executor(1, in_process=False) as executor:
            return executor.submit(agrees_with_cpu, model, device).result()
    except DeepvqueError:  # the driver took the process with it
        return False


class _Queued(NamedTuple):
    identity: str
    distorted: Path


class _Task(NamedTuple):
    """Pairs that share a reference, their options and their missing parts, and so one decoding of the reference."""

    wanted: Wanted
    reference: Path
    options: VideoOptions
    pairs: list[_Queued]

    def one_by_one(self) -> list["_Task"]:
        return [self._replace(pairs=[pair]) for pair in self.pairs]

    def run(self, threads: int) -> list[Features | InputError]:
        wanted = self.wanted
        encodes = [pair.distorted for pair in self.pairs]
        try:
            outcomes = measure_encodes(
                self.reference,
                encodes,
                wanted.model,
                peers=wanted.peers,
                threads=threads,
                device=wanted.device,
                **self.options,
            )
            return list(map(_with_bitrate, outcomes, encodes)) if wanted.model else outcomes
        except InputError as error:
            return [error] * len(encodes)
        except (DeepvqueError, ImportError):  # no row can do better
            raise
        except Exception as error:  # one strange file must not hold up a table, or the rows beside it
            if len(encodes) == 1:
                return [InputError(f"unexpected {error!r}")]
        return [outcome for task in self.one_by_one() for outcome in task.run(threads)]


def _with_bitrate(outcome: Features | InputError, encode: Path) -> Features | InputError:
    if isinstance(outcome, Features) and outcome.report.distorted.fps and regular_file(encode):
        return replace(outcome, bitrate=bitrate(encode))
    return outcome


# `shared` is what a task's pairs have in common, and `kept` the parts that the cache had. All of the blobs are pickles,
# which is safe in a temporary database that is this process's own.
_QUEUE = """
    CREATE TABLE pairs (identity TEXT PRIMARY KEY, task_key TEXT, shared BLOB, distorted BLOB, kept BLOB);
    CREATE TABLE rows (identity TEXT, number INTEGER, PRIMARY KEY (identity, number)) WITHOUT ROWID;
"""


class Job:
    """First `add` each row, then `measure` those that the cache could not answer. Made by `Runner.job`."""

    def __init__(
        self, runner: Runner, wanted: Wanted, deliver: Deliver, cache: Cache, queue: sqlite3.Connection
    ) -> None:
        self._runner = runner
        self._wanted = wanted
        self._deliver = deliver
        self._cache = cache
        self._queue = queue
        queue.executescript(_QUEUE)

    def add(self, number: int, pair: Pair, *, may_queue: bool = True) -> bool:
        """Whether the cache had all of the pair's parts. Its features have then been delivered."""
        try:
            identity = pair.identity
        except InputError as error:
            self._deliver(number, error)
            return False
        found = {part: self._kept(part, identity) for part in self._wanted.parts}
        kept = [features for features in found.values() if features]
        missing = [part for part, features in found.items() if not features]
        if not missing:
            self._deliver(number, _joined(kept))
        elif may_queue:
            self._enqueue(number, pair, missing, kept)
        return not missing

    def _enqueue(self, number: int, pair: Pair, missing: list[str], kept: list[Features]) -> None:
        # A cluster's workers have working folders of their own.
        shared = (missing, pair.reference.absolute(), pair.options)
        blobs = map(pickle.dumps, (shared, pair.distorted.absolute(), kept))
        self._queue.execute(
            "INSERT OR IGNORE INTO pairs VALUES (?, ?, ?, ?, ?)", [pair.identity, ascii(shared), *blobs]
        )
        self._queue.execute("INSERT INTO rows VALUES (?, ?)", [pair.identity, number])

    def _kept(self, part: str, identity: str) -> Features | None:
        data = self._cache.get(self._wanted.key(part, identity))
        try:
            return Features.from_bytes(data) if data else None
        except ValueError:  # whole, but written by other code of the same release
            return None

    def measure(self) -> None:
        """Each task's features are in the cache before they are delivered, so a kill loses only the tasks under way."""
        (total,) = self._queue.execute("SELECT count(*) FROM pairs").fetchone()
        if not total:
            return
        self._cache.prepare()
        done = 0
        with self._workers(total) as workers:
            for task, outcomes in _outcomes(workers, self._tasks(self._task_size(total, workers))):
                self._finish(task, outcomes)
                done += len(task.pairs)
                self._runner.progress(done, total)

    @property
    def _takes_whole_machine(self) -> bool:
        """ColorVideoVDP uses every core, or the GPU, for one pair."""
        return "cvvdp" in self._wanted.peers.names

    @contextmanager
    def _workers(self, total: int) -> Iterator[Workers]:
        if self._runner.scheduler:
            from deepvque.jobs.cluster import cluster_workers

            with cluster_workers(self._runner.scheduler) as workers:
                yield workers
            return
        cores = self._runner.threads or usable_cores()
        # A few pairs of one reference are one task, whose threads keep the cores busy without a process's start.
        count = min(cores, sum(1 for _ in self._tasks(PAIRS_A_TASK)))
        if self._wanted.device != CPU:
            count = min(count, _PROCESSES_A_GPU)
        with local_workers(1 if self._takes_whole_machine else count, cores) as workers:
            yield workers

    def _task_size(self, total: int, workers: Workers) -> int:
        return 1 if self._takes_whole_machine else min(PAIRS_A_TASK, ceil(total / workers.count))

    def _tasks(self, size: int) -> Iterator[_Task]:
        query = """
            SELECT task_key, shared, identity, distorted FROM pairs
            ORDER BY min(rowid) OVER (PARTITION BY task_key), rowid
        """
        for _, records in groupby(self._queue.execute(query), itemgetter(0)):
            while some := list(islice(records, size)):
                missing, reference, options = pickle.loads(some[0][1])
                pairs = [_Queued(identity, pickle.loads(distorted)) for _, _, identity, distorted in some]
                yield _Task(self._wanted.only(missing), reference, options, pairs)

    def _finish(self, task: _Task, outcomes: Sequence[Features | InputError]) -> None:
        identities = [pair.identity for pair in task.pairs]
        self._cache.put(
            {
                task.wanted.key(part, identity): _part_of(outcome, part).to_bytes()
                for identity, outcome in zip(identities, outcomes, strict=True)
                if isinstance(outcome, Features)
                for part in task.wanted.parts
            }
        )
        for identity, outcome in zip(identities, outcomes, strict=True):
            if isinstance(outcome, Features):
                (kept,) = self._queue.execute("SELECT kept FROM pairs WHERE identity = ?", [identity]).fetchone()
                outcome = _joined([outcome, *pickle.loads(kept)])
            for (number,) in self._queue.execute("SELECT number FROM rows WHERE identity = ?", [identity]):
                self._deliver(number, outcome)


def _outcomes(workers: Workers, tasks: Iterable[_Task]) -> Iterator[tuple[_Task, Sequence[Features | InputError]]]:
    """A pair fails for a worker's death only if it also kills one when no other pair is under way.

    At first each worker has a second task waiting. The pairs of a task that dies are then tried one to a worker,
    which takes less memory, and those that die again are tried one at a time.
    """
    for at_once in sorted({2 * workers.count, workers.count, 1}, reverse=True):
        suspects: list[_Task] = []
        for task, outcomes in workers.map(_Task.run, tasks, at_once):
            if isinstance(outcomes, Died):
                suspects += task.one_by_one()
            else:
                yield task, outcomes
        tasks = suspects
    for task in suspects:
        yield task, [InputError("every worker that tried it died, perhaps short of memory: raise their --memory-limit")]


def _part_of(features: Features, part: str) -> Features:
    return replace(
        features,
        inputs=features.inputs if part == _ENCODER else np.empty((0, 0)),
        peers={name: values for name, values in features.peers.items() if name == part},
        unavailable={name: reason for name, reason in features.unavailable.items() if name == part},
    )


def _joined(parts: list[Features]) -> Features:
    """They have the same rows, whenever each was measured. The encoder's part also has the inputs and the device."""
    return replace(
        max(parts, key=lambda part: part.inputs.size),
        peers={name: values for part in parts for name, values in part.peers.items()},
        unavailable={name: reason for part in parts for name, reason in part.unavailable.items()},
    )
