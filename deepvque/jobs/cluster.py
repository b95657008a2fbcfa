"""A Dask cluster behind the interface of `concurrent.futures`."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager

from distributed import Client
from distributed.utils import silence_logging_cmgr

from deepvque.errors import DeepvqueError

_WORKER_WAIT_SECONDS = 60


@contextmanager
def cluster_executor(address: str) -> Iterator[tuple[Executor, int]]:
    """The executor, and how many tasks the workers run at once. Dask's own settings give TLS and the time-outs."""
    # Dask logs tracebacks of failures that reach us as exceptions too.
    with silence_logging_cmgr(logging.CRITICAL), _connected(address) as connection:
        yield connection


@contextmanager
def _connected(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
        raise DeepvqueError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    try:
        try:
            client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise DeepvqueError(f"the scheduler at {address} has no workers: start some with `dask worker`") from None
        # Dask gives the tasks of a worker that dies to the others.
        yield client.get_executor(pure=False), max(sum(client.nthreads().values()), 1)
    except Exception as error:
        if isinstance(error, CancelledError | ConnectionError) or client.status != "running":
            raise DeepvqueError(f"lost the scheduler at {address}: run again to resume") from error
        raise
    finally:
        client.close()
