"""Spreading independent tasks over the cores or a cluster, behind the interface of `concurrent.futures`."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, Pipe
from typing import TypeVar

import loky

from deepvque.errors import DeepvqueError, InputError
from deepvque.jobs.fingerprints import release
from deepvque.model import Model
from deepvque.scoring.devices import AUTO, CPU, check_device_name, choose_device
from deepvque.scoring.measuring import thread_count, usable_cores
from deepvque.video import Source

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# After an interruption loky's helper process frees the semaphores, and would warn that it had to.
_QUIET_CLEAN_UP = "ignore:resource_tracker"
_PROCESSES_A_GPU = 4  # each has a CUDA context of its own


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int  # of tasks that run at once
    threads: int  # for each of them
    deaths: tuple[type[Exception], ...] = ()  # how the executor says that a task kills whichever worker runs it

    def map(
        self, function: Callable[[Task, int], Outcome], tasks: Iterable[Task]
    ) -> Iterator[tuple[Task, Outcome | InputError]]:
        """Each task with `function(task, threads)`, or with what is wrong with its input, as they finish."""
        call = partial(_call, release(), function, self.threads)
        for task, future in map_unordered(self.executor, call, tasks, limit=2 * self.count):
            try:
                yield task, future.result()
            except InputError as error:
                yield task, error
            except self.deaths:
                yield task, InputError("every worker that tried it died, perhaps short of memory")


def _call(wanted: str, function: Callable[[Task, int], Outcome], threads: int, task: Task) -> Outcome:
    if release() != wanted:
        raise DeepvqueError(f"a worker has deepvque {release()} and this is {wanted}: install one release everywhere")
    return function(task, threads)


@dataclass(frozen=True)
class Placement:
    """Where tasks run: on `cores` of this machine (all, unless set), or on the Dask cluster at `scheduler`."""

    cores: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        thread_count(self.cores)
        if self.cores and self.scheduler:
            raise InputError("--threads counts this machine's cores: with --scheduler, each worker sets its own")

    def device(self, device: str, model: Model, videos: Iterable[Source]) -> str:
        """One device for the whole job. This machine cannot tell what a cluster has, so there `auto` is the CPU."""
        if not self.scheduler:
            return choose_device(device, model, videos)
        check_device_name(device)
        return CPU if device == AUTO else device

    @contextmanager
    def workers(self, tasks: int, device: str = CPU) -> Iterator[Workers]:
        if self.scheduler:
            from distributed import KilledWorker

            from deepvque.jobs.cluster import cluster_executor

            with cluster_executor(self.scheduler) as (executor, count):
                yield Workers(executor, count, threads=1, deaths=(KilledWorker,))
            return
        cores = self.cores or usable_cores()
        count = min(cores, tasks, cores if device == CPU else _PROCESSES_A_GPU)
        with local_executor(count) as executor:
            yield Workers(executor, count, cores // count)


@contextmanager
def local_executor(workers: int) -> Iterator[Executor]:
    """Processes that end with the block, or with this process however it dies. A lone worker is only a thread."""
    watched, lifeline = Pipe(duplex=False)
    executor = Executor()  # which has nothing to shut down
    with watched, lifeline:
        try:
            with _interruptions_put_off():
                executor = ThreadPoolExecutor(1) if workers == 1 else _started_processes(workers, watched)
            yield executor
        except BaseException as error:
            lifeline.close()
            executor.shutdown(wait=workers > 1)
            if isinstance(error, BrokenExecutor):
                raise DeepvqueError("a worker process died, perhaps short of memory: try fewer --threads") from error
            raise
        executor.shutdown()


@contextmanager
def _interruptions_put_off() -> Iterator[None]:
    """Until the block ends: a process that its parent leaves half started prints a traceback."""
    if threading.current_thread() is not threading.main_thread():  # no other is ever interrupted
        yield
        return
    arrived: list[int] = []
    try:
        with ExitStack() as handlers:
            for number in (signal.SIGINT, signal.SIGTERM):
                if callable(handler := signal.getsignal(number)):
                    handlers.callback(signal.signal, number, handler)
                    signal.signal(number, lambda sent, _frame: arrived.append(sent))
            yield
    finally:
        if arrived:
            signal.raise_signal(arrived[0])


def _started_processes(count: int, watched: Connection) -> Executor:
    if _QUIET_CLEAN_UP not in sys.warnoptions:
        sys.warnoptions.append(_QUIET_CLEAN_UP)
    # Unlike the standard pool, loky neither forks a process that has threads nor runs the caller's script again.
    executor = loky.ProcessPoolExecutor(count, initializer=_follow_parent, initargs=(watched,), env=_ONE_THREAD)
    with ExitStack() as restore:
        if os.name == "posix":
            resource_tracker.ensure_running()  # loky would start it below, and that unblocks the signal
            # A worker imports for a second before it can ignore Ctrl-C, but it inherits the block.
            blocked_before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, blocked_before)
        executor.submit(os.getpid)  # the first task starts them all
    return executor


def _follow_parent(watched: Connection) -> None:
    def exit_when_closed() -> None:
        with suppress(EOFError, OSError):
            watched.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and the parent answers for all
    threading.Thread(target=exit_when_closed, daemon=True).start()


def map_unordered(
    executor: Executor, function: Callable[[Task], Outcome], tasks: Iterable[Task], *, limit: int
) -> Iterator[tuple[Task, Future[Outcome]]]:
    """Each task with its finished future, as they finish. At most `limit` tasks are drawn ahead of the caller."""
    waiting = iter(tasks)
    running: dict[Future[Outcome], Task] = {}
    while True:
        running |= {executor.submit(function, task): task for task in islice(waiting, limit - len(running))}
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future
