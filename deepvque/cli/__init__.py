"""The command line. Commands parse and print, and import their work late so that `--help` is instant."""

import gc
import io
import logging
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NoReturn

from deepvque.errors import DeepvqueError

_EXTRA_OF = dict.fromkeys(("torch", "sklearn"), "train")
_EXTRA_OF["torchvision"] = "backbones"
_EXTRA_OF["distributed"] = _EXTRA_OF["dask"] = "cluster"

_SHELL_KEEPS_WILDCARDS = os.name == "nt"
_EXIT_INTERRUPTED = 130  # as a shell reports a process that the signal killed
_EXIT_BROKEN_PIPE = 141  # likewise
_OBJECTS_A_COLLECTION = 100_000  # with Python's default, collections during the imports cost a tenth of a second
_TIDYING_SECONDS = 2.0  # `timeout` and impatient people send a second signal at once; a later one means "now"


def main() -> NoReturn:
    """Run a command. Whatever a user can cause ends as one line on stderr and a non-zero exit."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, on cores that decoding needs
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # with no writable home it warns, and works all the same
    _write_utf8()
    with _ending_on_interruption():
        code = _run()
    gc.freeze()
    sys.exit(code)


def _write_utf8() -> None:
    """As our files are. Windows would give redirected output a code page that lacks most names' letters."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _arguments() -> list[str]:
    """Windows' shells leave * and ? to the program. Brackets are common in names, and stay as they are."""
    if not _SHELL_KEEPS_WILDCARDS:
        return sys.argv[1:]
    from glob import glob

    arguments = []
    for argument in sys.argv[1:]:
        is_pattern = not argument.startswith("-") and ("*" in argument or "?" in argument)
        matches = sorted(glob(argument.replace("[", "[[]"))) if is_pattern else []  # noqa: PTH207
        arguments += matches or [argument]
    return arguments


def _run() -> int:
    import click

    from deepvque.cli.commands import deepvque

    try:
        with deepvque.make_context("deepvque", _arguments()) as context:
            deepvque.invoke(context)
    except click.exceptions.Exit as finished:
        return finished.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except DeepvqueError as error:
        return _fail(str(error))
    except ModuleNotFoundError as error:
        extra = _EXTRA_OF.get((error.name or "").partition(".")[0])
        if not extra:
            raise
        return _fail(
            f'this needs {error.name}: install the {extra} extra, with pip install ".[{extra}]" in the repository'
        )
    except BrokenPipeError:
        os._exit(_EXIT_BROKEN_PIPE)  # the reader, such as head, has all that it wants
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    return 0


def _fail(message: str, code: int = 1) -> int:
    print("deepvque:", *message.splitlines(), file=sys.stderr)
    return code


@contextmanager
def _ending_on_interruption() -> Iterator[None]:
    """On Ctrl-C or SIGTERM, a command tidies up, says one line and exits.

    It is for all the work of the process: after the block, the two signals simply end it.
    """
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
    os._exit(_EXIT_INTERRUPTED)
