"""The workers of a Dask cluster, in place of this machine's."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from uuid import uuid4

from distributed import Client, KilledWorker, Status, Worker, WorkerPlugin, get_worker
from distributed.utils import silence_logging_cmgr, sync

from deepvque.errors import DeepvqueError
from deepvque.jobs.store import release
from deepvque.jobs.workers import Died, Returned, Task, Workers

_WORKER_WAIT_SECONDS = 60  # for the first to join: enough for workers that were started together with this run
_SAME_EVERYWHERE = "install one release everywhere"


@contextmanager
def cluster_workers(address: str) -> Iterator[Workers]:
    """Dask's own settings give TLS and the time-outs."""
    # Dask logs tracebacks of failures that reach us as exceptions too.
    with silence_logging_cmgr(logging.CRITICAL), _connected(address) as client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise DeepvqueError(f"the scheduler at {address} has no workers: start some with `dask worker`") from None
        with _never_pausing(client):
            count = max(sum(client.nthreads().values()), 1)
            yield _ClusterWorkers(client.get_executor(pure=False), count, threads=1)


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
        raise DeepvqueError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    try:
        yield client
    except Exception as error:
        if isinstance(error, CancelledError | ConnectionError) or client.status != "running":
            raise DeepvqueError(f"lost the scheduler at {address}: run again to resume") from error
        raise
    finally:
        client.close()


class _NoPause(WorkerPlugin):
    """Near its memory limit a worker stops taking tasks until it has moved results to disk.

    Our memory is not results, so that worker and the tasks queued on it would wait for ever. Without the pause it goes
    on, or passes its limit and is restarted.
    """

    name = "deepvque-no-pause"

    def setup(self, worker: Worker) -> None:
        self._fraction = worker.memory_manager.memory_pause_fraction
        worker.memory_manager.memory_pause_fraction = False
        if worker.status == Status.paused:
            worker.status = Status.running

    def teardown(self, worker: Worker) -> None:
        worker.memory_manager.memory_pause_fraction = self._fraction


@contextmanager
def _never_pausing(client: Client) -> Iterator[None]:
    try:
        _register(client)
        yield
    finally:
        if client.status == "running":
            with suppress(Exception):  # a worker has died, never had the plugin, or lost it to another run
                client.unregister_worker_plugin(_NoPause.name)


def _register(client: Client) -> None:
    try:
        with suppress(OSError):  # from a worker that is just dying; its successor gets the plugin from the scheduler
            client.register_plugin(_NoPause())
    except Exception as error:  # Dask passes on a worker's error as a bare one
        raise DeepvqueError(f"a worker cannot load deepvque {release()} ({error}): {_SAME_EVERYWHERE}") from error


class _ClusterWorkers(Workers):
    def submit(self, function: Callable[[Task, int], Returned], task: Task) -> Future[Returned]:
        return self.executor.submit(_run_once, release(), f"deepvque-{uuid4()}", function, task, self.threads)

    def result(self, future: Future[Returned]) -> Returned | Died:
        try:
            return future.result()
        except (Died, KilledWorker):  # Dask says the second even of a task that only waited on workers that died
            return Died()
        except (DeepvqueError, CancelledError):
            raise
        except ImportError as error:
            raise DeepvqueError(f"a worker lacks a package ({error}): install it on every machine") from error
        except Exception as error:
            raise DeepvqueError(f"the cluster cannot run our tasks ({error}): {_SAME_EVERYWHERE}") from error


def _run_once(
    wanted_release: str, mark: str, function: Callable[[Task, int], Returned], task: Task, threads: int
) -> Returned:
    """On a worker. Dask hands a dead worker's task to one worker after another, and it might kill them all.

    So the task sets a `mark` on the scheduler for as long as it runs, and gives up if it finds that mark.
    """
    if release() != wanted_release:
        raise DeepvqueError(f"a worker has deepvque {release()} and this is {wanted_release}: {_SAME_EVERYWHERE}")
    # Over the worker's own connection: `distributed.Event` would open a client's, for which it has no certificate.
    worker = get_worker()
    try:
        if sync(worker.loop, worker.scheduler.event_is_set, name=mark):
            raise Died
        sync(worker.loop, worker.scheduler.event_set, name=mark)
        # Scratch arrays end with their thread, and so do not count against the next task's memory.
        with ThreadPoolExecutor(1) as own_thread:
            return own_thread.submit(function, task, threads).result()
    finally:
        sync(worker.loop, worker.scheduler.event_clear, name=mark)
