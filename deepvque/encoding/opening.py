"""Opening an encoder so that it ignores no option, prints nothing, and does not take over the machine."""

import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import av
import av.logging

from deepvque.errors import InputError

_ONE_AT_A_TIME = threading.Lock()  # the logs and the standard error stream belong to the whole process
_STDERR = 2
_IGNORED_OPTION = re.compile(r"Error parsing option|Unknown option|Invalid value for")  # FFmpeg only warns of these
_LOG_PREFIX = re.compile(r"^(x265 |Svt)\[\w+\]: *(Instance \d+: *)?")


def open_encoder(context: av.VideoCodecContext, name: str) -> None:
    os.environ.setdefault("SVT_LOG", "1")  # errors only; SVT-AV1 has no option for this
    failure = None
    with _ONE_AT_A_TIME, _ordinary_scheduling(), _complaints() as complaints:
        try:
            context.open()
        except av.FFmpegError as error:
            failure = error.strerror
    ignored = list(filter(_IGNORED_OPTION.match, complaints))
    if failure or ignored:
        reason = "; ".join(dict.fromkeys((ignored or complaints)[:2])) or failure
        raise InputError(f"{name} refuses these settings: {reason}")


@contextmanager
def _complaints() -> Iterator[list[str]]:
    """After the block, the list has what the encoder printed and what FFmpeg logged."""
    lines: list[str] = []
    level, skips_repeats = av.logging.get_level(), av.logging.get_skip_repeated()
    with tempfile.TemporaryFile() as printed:
        with ExitStack() as restore:
            with suppress(OSError):  # it may be closed
                stderr = os.dup(_STDERR)
                restore.callback(os.close, stderr)
                restore.callback(os.dup2, stderr, _STDERR)
                os.dup2(printed.fileno(), _STDERR)
            restore.callback(av.logging.set_level, level)
            restore.callback(av.logging.set_skip_repeated, skips_repeats)
            av.logging.set_level(av.logging.WARNING)
            av.logging.set_skip_repeated(False)
            logged = restore.enter_context(av.logging.Capture())
            yield lines
        printed.seek(0)
        texts = [*printed.read().decode(errors="replace").splitlines(), *(text for _, _, text in logged)]
    lines += (_LOG_PREFIX.sub("", text).strip().rstrip(".") for text in texts if text.strip() and "[info]" not in text)


@contextmanager
def _ordinary_scheduling() -> Iterator[None]:
    """Run by root, SVT-AV1 gives the calling thread and its own a real-time priority, which starves all else."""
    if not hasattr(os, "sched_getscheduler"):
        yield
        return
    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    others = _threads() - {threading.get_native_id()}
    try:
        yield
    finally:
        for thread in (*(_threads() - others), 0):
            with suppress(OSError):  # it may have ended
                if os.sched_getscheduler(thread) != policy:
                    os.sched_setscheduler(thread, policy, priority)


def _threads() -> set[int]:
    return {int(task.name) for task in Path("/proc/self/task").glob("*")}
