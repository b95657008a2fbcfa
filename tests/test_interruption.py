"""Ctrl-C and SIGTERM at awkward moments."""

import os
import signal
import subprocess
import sys

import pytest

COMMAND = """
import os, signal, sys, time
from deepvque import cli

def run():
{body}
    time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)  # the tests may be a background job
cli._run = run
cli.main()
"""
# The signal goes to the whole group, as a terminal's does, just after the first worker has been forked or has begun.
WORKERS_START = """
    from loky.backend import fork_exec
    from deepvque.jobs.workers import local_executor
    real = fork_exec.fork_exec
    def fork_and_interrupt(*arguments, **keywords):
        fork_exec.fork_exec = real
        pid = real(*arguments, **keywords)
        time.sleep({delay})
        os.killpg(0, signal.{name})
        return pid
    fork_exec.fork_exec = fork_and_interrupt
    with local_executor(2) as executor:
        executor.submit(time.sleep, 600).result()
"""
IN_A_FINALISER = """
    class Finalised:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)
    Finalised()
"""
TURNED_INTO_ANOTHER_ERROR = """
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise ImportError from None
"""
TWICE = """
    try:
        signal.raise_signal(signal.SIGTERM)
    finally:
        signal.raise_signal(signal.SIGINT)
        print("tidied", flush=True)
"""
STUCK = """
    cli._TIDYING_SECONDS = 0
    for _ in range(2):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            pass
"""
CASES = {
    "forked": (WORKERS_START.format(delay=0, name="SIGINT"), ""),
    "importing": (WORKERS_START.format(delay=0.3, name="SIGINT"), ""),
    "terminated": (WORKERS_START.format(delay=0, name="SIGTERM"), ""),
    "finaliser": (IN_A_FINALISER, ""),
    "another error": (TURNED_INTO_ANOTHER_ERROR, ""),
    "twice": (TWICE, "tidied\n"),
    "stuck": (STUCK, ""),
}


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize("case", CASES)
def test_one_line_and_no_process_left(case):
    body, output = CASES[case]
    ran = subprocess.run(  # it waits for the pipes, which stay open while any worker lives
        [sys.executable, "-c", COMMAND.format(body=body)],
        start_new_session=True,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (ran.returncode, ran.stdout, ran.stderr) == (128 + signal.SIGINT, output, "deepvque: interrupted\n")
