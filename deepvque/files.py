"""Writing outputs so that a failure or a kill never leaves half of one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path beside `target` to write a file or folder at; it becomes `target` if the block succeeds."""
    if target.exists() and not (target.is_file() or target.is_dir()):
        yield target  # a pipe or a device cannot be replaced
        return
    target = target.resolve()
    draft = target.with_name(f".{target.stem[:100]}.{os.getpid()}.part{target.suffix}")
    try:
        yield draft
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)
