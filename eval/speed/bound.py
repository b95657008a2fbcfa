"""The least time that 16 cores could take, measured on two: python -m eval.speed.bound SOURCE --work FOLDER

A run cannot be shorter than its busiest thread's CPU time, than its time under Python's GIL, or than a sixteenth of
all its CPU time. It is a bound, and no measurement: it leaves out waiting, and the memory that the cores share.
"""

import re
import shutil
import subprocess
import sysconfig
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
import psutil

from deepvque.cli import figures
from eval.footage import BENCHMARK_FRAMES, benchmark_pair, repeated
from eval.speed import timing
from eval.speed.timing import Command

_CORES = 16
_REPEATS = 3
_POLL_SECONDS = 0.01
_SAMPLES_A_SECOND = 500
# On one core, with no thread put aside for another, whichever holds the GIL is running. Only root may ask for that;
# for others the figure comes out too high.
_ON_ONE_CORE = """
import os, runpy
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
if os.geteuid() == 0:
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
runpy.run_module("deepvque")
"""


def thread_seconds(command: Command) -> list[float]:
    """The CPU time of each of its threads, as last seen."""
    seconds: dict[int, float] = {}
    with psutil.Popen(command, stdout=subprocess.DEVNULL, env=timing.ENVIRONMENT) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                seconds |= {thread.id: thread.user_time + thread.system_time for thread in process.threads()}
            time.sleep(_POLL_SECONDS)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return list(seconds.values())


def gil_seconds(checkout: Path, arguments: Command) -> float:
    """By py-spy's samples. One that it failed to read counts as under the GIL."""
    spy = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or "py-spy"
    _, variable, *python = timing.python_in(checkout)
    with TemporaryDirectory() as folder:
        options = f"record --gil --nonblocking --rate {_SAMPLES_A_SECOND} --format raw --output".split()
        command: Command = ["env", variable, spy, *options, Path(folder, "stacks"), "--", *python, "-c", _ON_ONE_CORE]
        printed = subprocess.check_output([*command, *arguments], text=True, env=timing.ENVIRONMENT)
    counts = re.search(r"Samples: (\d+) Errors: (\d+)", printed)
    if not counts or "Score" not in printed:
        raise click.ClickException(f"py-spy did not see a whole run: {printed}")
    return sum(map(int, counts.groups())) / _SAMPLES_A_SECOND


def limits(command: Command, gil: float) -> list[float]:
    threads = thread_seconds(command)
    each = [max(threads), gil, sum(threads) / _CORES]
    return [*each, max(each)]


@click.command()
@timing.source_argument
@timing.work_option
@timing.runs_option
@timing.against_option
def main(source: Path, work: Path, runs: int, against: Path | None) -> None:
    """It needs py-spy, and Linux."""
    reference, distorted = (repeated(video, _REPEATS) for video in benchmark_pair(source, work))
    arguments: Command = ["score", reference, distorted, "--threads", str(_CORES)]
    checkouts = timing.checkouts(against)
    for checkout in checkouts.values():
        timing.run_process([*timing.deepvque_in(checkout), *arguments, "--frames", "1"])  # compiles the kernels
    found: dict[str, list[list[float]]] = {name: [] for name in (*checkouts, "VMAF v1")}
    for _ in range(runs):
        for name, checkout in checkouts.items():
            found[name].append(limits([*timing.deepvque_in(checkout), *arguments], gil_seconds(checkout, arguments)))
        found["VMAF v1"].append(limits(timing.vmaf_command(reference, distorted, "vmaf_v1", threads=_CORES), 0))
    medians = {name: [median(column) for column in zip(*rows, strict=True)] for name, rows in found.items()}
    rows = [["Seconds", "Busiest thread", "Under the GIL", f"All CPU time / {_CORES}", "Bound", "x VMAF v1"]]
    for name, seconds in medians.items():
        rows.append([name, *(f"{value:.2f}" for value in (*seconds, medians["VMAF v1"][-1] / seconds[-1]))])
    click.echo(f"{_REPEATS * BENCHMARK_FRAMES} frames of 1080p H.264 with {_CORES} threads\n{figures.table(rows)}")


if __name__ == "__main__":
    main()
