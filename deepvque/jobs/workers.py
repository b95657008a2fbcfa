"""Spreading independent tasks over this machine's cores, behind the interface of `concurrent.futures`."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, Pipe
from typing import TypeVar

import loky

from deepvque.errors import DeepvqueError

Task = TypeVar("Task")
Returned = TypeVar("Returned")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_NO_LEAK_CHECK = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}  # loky would take a larger video for a leak, and warn
# After an interruption loky's helper process frees the semaphores, and would warn that it had to.
_QUIET_CLEAN_UP = "ignore:resource_tracker"


class Died(Exception):
    """A cluster's worker died while it had this task. The cluster goes on."""


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int  # of tasks that run at once
    threads: int  # for each of them

    def map(
        self, function: Callable[[Task, int], Returned], tasks: Iterable[Task], at_once: int
    ) -> Iterator[tuple[Task, Returned | Died]]:
        """Each task with `function(task, threads)`, as they finish. At most `at_once` are drawn ahead of the caller."""
        waiting = iter(tasks)
        running: dict[Future[Returned], Task] = {}
        while True:
            for task in islice(waiting, at_once - len(running)):
                running[self.submit(function, task)] = task
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), self.result(future)

    def submit(self, function: Callable[[Task, int], Returned], task: Task) -> Future[Returned]:
        return self.executor.submit(function, task, self.threads)

    def result(self, future: Future[Returned]) -> Returned | Died:
        return future.result()


@contextmanager
def local_workers(count: int, cores: int) -> Iterator[Workers]:
    with local_executor(count) as executor:
        yield Workers(executor, count, threads=cores // count)


@contextmanager
def local_executor(workers: int, *, in_process: bool = True) -> Iterator[Executor]:
    """Processes that end with the block, or with this process however it dies. A lone one may be only a thread."""
    watched, lifeline = Pipe(duplex=False)
    is_a_thread = in_process and workers == 1
    executor = Executor()  # which has nothing to shut down
    with watched, lifeline:
        try:
            with _interruptions_put_off():
                executor = ThreadPoolExecutor(1) if is_a_thread else _started_processes(workers, watched)
            yield executor
        except BaseException as error:
            lifeline.close()
            executor.shutdown(wait=not is_a_thread)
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
    executor = loky.ProcessPoolExecutor(
        count, initializer=_follow_parent, initargs=(watched,), env=_ONE_THREAD | _NO_LEAK_CHECK
    )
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
