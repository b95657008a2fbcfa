import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import pytest

from deepvque.errors import DeepvqueError
from deepvque.jobs.workers import Workers, local_executor
from tests.processes import wait_until

BUSY_PARENT = """
import os, pathlib, sys, time
from deepvque.jobs.workers import local_workers

def linger(path, threads):
    path.touch()
    time.sleep(600)

try:
    with local_workers(2, cores=2) as workers:
        list(workers.map(linger, [pathlib.Path(sys.argv[1], name) for name in "abcd"], at_once=4))
except KeyboardInterrupt:
    sys.exit(130)
"""


def test_tasks_are_drawn_only_as_results_are_taken():
    tasks = count()
    with ThreadPoolExecutor(2) as executor:
        list(islice(Workers(executor, 2, threads=1).map(max, tasks, at_once=3), 10))
    assert 10 <= next(tasks) <= 13


def test_a_dead_worker_is_one_line():
    with pytest.raises(DeepvqueError, match="worker process died"), local_executor(2) as executor:
        executor.submit(os._exit, 1).result()


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize("ending", ["Ctrl-C", "kill"])
def test_no_worker_outlives_its_parent(tmp_path, ending):
    arguments = [sys.executable, "-c", BUSY_PARENT, tmp_path]
    with subprocess.Popen(arguments, start_new_session=True, stderr=subprocess.PIPE, text=True) as parent:
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        if ending == "kill":
            parent.kill()
        else:
            os.killpg(parent.pid, signal.SIGINT)
        _, errors = parent.communicate(timeout=60)  # the pipe stays open while any worker lives
    assert (parent.returncode, errors) == (-signal.SIGKILL if ending == "kill" else 130, "")
