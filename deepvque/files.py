"""Writing outputs so that a failure or a kill never leaves half of one."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from deepvque.errors import InputError

STDOUT = "-"


def check_outputs(outputs: Iterable[str | Path | None], inputs: Iterable[str | Path]) -> None:
    """Before any long work: each output file can be written, and would replace neither an input nor another output."""
    existing = [Path(name) for name in inputs if Path(name).is_file()]
    seen: set[str] = set()
    for name in (os.fspath(output) for output in outputs if output is not None):
        path = Path(name).resolve()
        if str(path) in seen:
            raise InputError(f"two outputs cannot both go to {name}")
        seen.add(str(path))
        if name == STDOUT:
            continue
        if path.is_dir():
            raise InputError(f"cannot write {name}: it is a folder")
        if path.is_file() and any(map(path.samefile, existing)):
            raise InputError(f"cannot write {name}: it is an input")
        if (path.is_file() or not Path(name).exists()) and not (
            path.parent.is_dir() and os.access(path.parent, os.W_OK)
        ):
            raise InputError(f"cannot write {name}: {path.parent} is missing or read-only")


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path beside `target` to write a file or folder at; it becomes `target` if the block succeeds."""
    is_stream = target.exists() and not (target.is_file() or target.is_dir())  # which cannot be replaced
    try:
        with nullcontext(target) if is_stream else _draft_of(target.resolve()) as path:
            yield path
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT) and not error.filename:  # a failed write names no file
            error.filename = str(target)
        raise


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    draft = target.with_name(f".{target.stem[:100]}.{os.getpid()}.part{target.suffix}")
    try:
        yield draft
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)
