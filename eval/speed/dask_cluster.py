"""A real Dask cluster on the loopback interface, for the benchmark and the tests."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from distributed import Client

_LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
_START_SECONDS = 120


@contextmanager
def loopback_cluster(folder: Path, workers: int) -> Iterator[tuple[str, list[subprocess.Popen[bytes]]]]:
    """The scheduler's address, and the processes of its one-thread workers."""
    processes, contact = [], folder / "scheduler.json"
    environment = os.environ | {
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "DASK_TEMPORARY_DIRECTORY": str(folder),
    }

    def start(*arguments: str) -> None:
        command = [sys.executable, "-m", "dask", *arguments, *_LOOPBACK, "--scheduler-file", str(contact)]
        processes.append(subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(workers):
            start("worker", "--nthreads", "1", "--no-nanny", "--memory-limit", "0")
        deadline = time.monotonic() + _START_SECONDS
        while not (contact.exists() and contact.read_text().endswith("}")) and time.monotonic() < deadline:
            time.sleep(0.05)
        address = json.loads(contact.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=_START_SECONDS)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()
        contact.unlink(missing_ok=True)
