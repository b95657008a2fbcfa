"""Names for measurements that are kept on disk. A name changes with anything that could change the measurement."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from deepvque import __version__

FEATURE_VERSION = 3  # raise it when a change to reading or measuring moves any number


def release() -> str:
    return f"{__version__} (features {FEATURE_VERSION})"


def fingerprint(
    purpose: str, files: Iterable[tuple[os.PathLike[str], os.stat_result]], options: Mapping[str, Any]
) -> str:
    # Copying tools restore the time of modification, but nothing restores the time of the last change of status.
    states = [(os.fspath(path), state.st_size, state.st_mtime_ns, state.st_ctime_ns) for path, state in files]
    key = json.dumps([release(), purpose, states, options], sort_keys=True, default=str)
    return hashlib.sha256(key.encode()).hexdigest()[:32]
