"""Setting up and watching other processes."""

import os
import sys
import time
from pathlib import Path

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}  # in which `tests` can be imported


def hide_packages(*names):
    """As if they were not installed."""

    class Finder:
        def find_spec(self, name, path, target=None):
            if name in names:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)

    sys.meta_path.insert(0, Finder())


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
