"""Spreading independent tasks over the cores, behind the interface of `concurrent.futures`."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from itertools import islice
from multiprocessing.connection import Connection, Pipe
from typing import TypeVar

import loky

from deepvque.errors import DeepvqueError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# After an interruption loky's helper process frees the semaphores, and would warn that it had to.
_QUIET_CLEAN_UP = "ignore:resource_tracker"


@contextmanager
def local_executor(workers: int) -> Iterator[Executor]:
    """Processes that end with the block, or with this process however it dies. A lone worker is only a thread."""
    watched, lifeline = Pipe(duplex=False)
    executor: Executor
    if workers == 1:
        executor = ThreadPoolExecutor(1)
    else:
        if _QUIET_CLEAN_UP not in sys.warnoptions:
            sys.warnoptions.append(_QUIET_CLEAN_UP)
        # Unlike the standard pool, loky neither forks a process that has threads nor runs the caller's script again.
        executor = loky.ProcessPoolExecutor(workers, initializer=_follow_parent, initargs=(watched,), env=_ONE_THREAD)
    with watched, lifeline:
        try:
            yield executor
        except BaseException as error:
            lifeline.close()
            executor.shutdown(wait=workers > 1)
            if isinstance(error, BrokenExecutor):
                raise DeepvqueError("a worker process died, perhaps short of memory: try fewer --threads") from error
            raise
        executor.shutdown()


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
