"""The command line. Commands parse and print, and import their work late so that `--help` is instant."""

import gc
import logging
import os
import sys
from typing import NoReturn

from deepvque.cli.interruption import ending_on_interruption
from deepvque.errors import DeepvqueError

_EXTRA_OF = dict.fromkeys(("torch", "sklearn", "platformdirs"), "train")
_EXTRA_OF["torchvision"] = "backbones"
_EXTRA_OF["distributed"] = _EXTRA_OF["dask"] = "cluster"


def main() -> NoReturn:
    """Run a command. Whatever a user can cause ends as one line on stderr and a non-zero exit."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, on cores that decoding needs
    gc.set_threshold(100_000)  # collections during the imports cost a tenth of a second
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # with no writable home it warns, and works all the same
    with ending_on_interruption():
        code = _run()
    gc.freeze()
    sys.exit(code)


def _run() -> int:
    import click

    from deepvque.cli.commands import deepvque

    try:
        with deepvque.make_context("deepvque", sys.argv[1:]) as context:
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
        os._exit(141)  # the reader, such as head, has all that it wants
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    return 0


def _fail(message: str, code: int = 1) -> int:
    print("deepvque:", *message.splitlines(), file=sys.stderr)
    return code
