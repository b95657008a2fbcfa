"""Finding files, and writing outputs so that a failure or a kill never leaves half of one."""

import errno
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from deepvque.errors import InputError

STDOUT = "-"
_DRAFTS_PREFIX = ".deepvque-"
_DRAFTS_SUFFIX = ".part"
_LOCK_ATTEMPTS = 100  # in the moment before a new folder is locked, another run may take it for abandoned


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
        is_stream = Path(name).exists() and not path.is_file()
        if not is_stream and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise InputError(f"cannot write {name}: {path.parent} is missing or read-only")


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path near `target` to write a file or folder at; it becomes `target` if the block succeeds."""
    if target.exists() and not (target.is_file() or target.is_dir()):  # a stream, which cannot be replaced
        with naming_failures(target, str(target)):
            yield target
        return
    real = target.resolve()
    remove_abandoned_drafts(real.parent)
    with ExitStack() as cleanup:
        with naming_failures(target, _DRAFTS_PREFIX):
            drafts = cleanup.enter_context(_draft_folder(real.parent))
        with naming_failures(target, str(drafts)):
            yield drafts / real.name
            _flush_to_disk(drafts)
            (drafts / real.name).replace(real)


@contextmanager
def naming_failures(target: Path, stand_in: str) -> Iterator[None]:
    """A failed write names no file, or a path that the user has never heard of, which contains `stand_in`."""
    try:
        yield
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if (is_full and not error.filename) or stand_in in str(error.filename or ""):
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise


def _flush_to_disk(drafts: Path) -> None:
    """Before they replace anything: a network disk may say only now that it is full, and the power may fail."""
    for path in filter(Path.is_file, drafts.rglob("*")):
        with path.open("r+b") as file:
            os.fsync(file.fileno())


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    """An empty folder, hidden in `parent` and removed after the block. A lock tells other runs that it is in use."""
    for _ in range(_LOCK_ATTEMPTS):
        hidden = parent / f"{_DRAFTS_PREFIX}{os.urandom(8).hex()}{_DRAFTS_SUFFIX}"
        try:
            hidden.mkdir()
            with _claim(hidden, without_locks=True) as is_ours:
                if is_ours:
                    (hidden / "drafts").mkdir()
                    yield hidden / "drafts"
                    return
        finally:
            shutil.rmtree(hidden, ignore_errors=True)
    raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK), str(hidden))


def remove_abandoned_drafts(parent: Path) -> None:
    """Those of killed runs. A lock ends with its process, and unlike a process id it holds between containers."""
    for hidden in parent.glob(f"{_DRAFTS_PREFIX}*{_DRAFTS_SUFFIX}"):
        if hidden.is_symlink():
            continue
        with suppress(OSError):  # it may be another user's
            with _claim(hidden, without_locks=False) as is_ours:
                if not is_ours:
                    continue
                shutil.rmtree(hidden, ignore_errors=True)
            hidden.rmdir()  # NFS kept the lock's file for as long as it was open


@contextmanager
def _claim(hidden: Path, *, without_locks: bool) -> Iterator[bool]:
    """Whether the folder is this process's for the block. `without_locks` is the answer where nobody can tell."""
    lock = hidden / "lock"
    with ExitStack() as opened:
        try:
            descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o666)
            opened.callback(os.close, descriptor)
            is_ours = _lock(descriptor, wait=False) or without_locks
            is_ours &= os.path.samestat(os.fstat(descriptor), lock.stat())  # or its last holder has removed it
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        yield is_ours


@contextmanager
def taking_turns(folder: Path) -> Iterator[None]:
    """Wait until no other process is in such a block for `folder`."""
    with ExitStack() as opened:
        with suppress(PermissionError):  # Windows opens no folders
            descriptor = os.open(folder, os.O_RDONLY)
            opened.callback(os.close, descriptor)
            _lock(descriptor, wait=True)
        yield


def _lock(descriptor: int, *, wait: bool) -> bool:
    """False where there are no such locks, as on Windows and some network disks. A taken one is a BlockingIOError."""
    try:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise
    except (ImportError, OSError):
        return False
    return True


def checksum(*parts: bytes) -> str:
    """Stored beside what is kept on disk, to notice damage. Of one part, it is what `sha256sum` prints."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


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


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """Each one's file name, with as many of its folders as it takes to tell all apart."""
    parts = {path: Path(path).parts for path in paths}
    for depth in range(1, 1 + max(map(len, parts.values()))):
        names = {path: str(Path(*own[-depth:])) for path, own in parts.items()}
        if len(set(names.values())) == len(names):
            return names
    return {path: path for path in parts}


def as_utf8(text: str) -> str:
    """With "?" for each byte of a file's name that is not UTF-8, which no JSON, page or table could hold."""
    return text.encode(errors="replace").decode()
