"""Ctrl-C and SIGTERM: a command tidies up, says one line and exits with 130, whenever they come."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NoReturn

_TIDYING_SECONDS = 2.0  # `timeout` and impatient people send a second signal at once; a later one means "now"


@contextmanager
def ending_on_interruption() -> Iterator[None]:
    """For all the work of the process: after the block, the two signals simply end it."""
    interrupted_at: float | None = None

    def interrupt(_number: int, _frame: FrameType | None) -> None:
        nonlocal interrupted_at
        if interrupted_at is None:
            interrupted_at = time.monotonic()
            raise KeyboardInterrupt
        if time.monotonic() - interrupted_at > _TIDYING_SECONDS:
            _exit_now()

    def report_unraisable(failure: "sys.UnraisableHookArgs") -> None:
        """In a finaliser or a callback from C, Python would print the interruption and carry on."""
        if isinstance(failure.exc_value, KeyboardInterrupt):
            _exit_now()
        if interrupted_at is None:  # later ones come from objects that were left half made
            sys.__unraisablehook__(failure)

    # A shell starts its background jobs with Ctrl-C ignored.
    numbers = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN]
    sys.unraisablehook = report_unraisable
    try:
        for number in numbers:
            signal.signal(number, interrupt)
        yield
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
    finally:
        if interrupted_at is not None:  # whatever was raised: an interrupted import may end as an ImportError
            _exit_now()


def _exit_now() -> NoReturn:
    """Without waiting for threads, one of which may be seconds from the end of a compilation."""
    with suppress(OSError):
        os.write(2, b"deepvque: interrupted\n")
    os._exit(130)
