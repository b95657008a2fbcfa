"""Finding files, and writing outputs so that a failure or a kill never leaves half of one."""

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


def files_below(folder: Path) -> list[Path]:
    """Every file at any depth, sorted, through linked folders, without hidden ones such as macOS's `._clip.mp4`."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    files: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        if real in seen:  # a link back up the tree, or a second way to the same files
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += (Path(parent, name) for name in names if not name.startswith("."))
    return sorted(files)


def as_utf8(text: str) -> str:
    """With "?" for each byte of a file's name that is not UTF-8, which no JSON, page or table could hold."""
    return text.encode(errors="replace").decode()
