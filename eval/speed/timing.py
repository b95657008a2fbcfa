"""The runner that every benchmark uses: it times whole processes, in turn, and prints what they cost."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import click

from deepvque.cli import figures
from deepvque.cli.options import FOLDER
from deepvque.peers.vmaf import VERSIONS
from deepvque.scoring.measuring import usable_cores
from eval.footage import ffmpeg_command

Command = Sequence[str | Path]
THIS_CHECKOUT = Path(__file__).parents[2]
ENVIRONMENT = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # an installed package has its bytecode
_NO_OUTPUT = "-an", "-f", "null", "-"


def python_in(checkout: Path) -> Command:
    """Python, importing that checkout's package whatever is installed and whichever folder it starts in."""
    return "env", f"PYTHONPATH={checkout.resolve()}", sys.executable, "-P"


def deepvque_in(checkout: Path) -> Command:
    return *python_in(checkout), "-m", "deepvque"


DEEPVQUE = deepvque_in(THIS_CHECKOUT)


def checkouts(against: Path | None) -> dict[str, Path]:
    return {"deepvque": THIS_CHECKOUT} | ({"the other": against} if against else {})


def vmaf_command(
    reference: Path, distorted: Path, version: str = "vmaf_v0.6.1", prepare: str = "null", threads: int | None = None
) -> Command:
    """The ffmpeg program's libvmaf, on all cores unless `threads` is given. `prepare` filters the distorted video."""
    graph = f"[0:v]{prepare}[d];[d][1:v]libvmaf=model=version={VERSIONS[version]}:n_threads={threads or usable_cores()}"
    decoder = "-threads", str(threads or 0)
    return ffmpeg_command(*decoder, "-i", distorted, *decoder, "-i", reference, "-lavfi", graph, *_NO_OUTPUT)


def decoding_command(*videos: Path) -> Command:
    """The ffmpeg program, decoding them and doing nothing else."""
    inputs = (argument for video in videos for argument in ("-i", video))
    streams = (argument for number in range(len(videos)) for argument in ("-map", f"{number}:v"))
    return ffmpeg_command(*inputs, *streams, *_NO_OUTPUT)


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float


def run_process(command: Command) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=ENVIRONMENT) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def run_together(commands: Sequence[Command], *, at_once: int) -> Cost:
    """The cost of them all, with the memory of the largest."""
    start = time.perf_counter()
    with ThreadPoolExecutor(at_once) as pool:
        costs = list(pool.map(run_process, commands))
    seconds = time.perf_counter() - start
    return Cost(seconds, sum(cost.cpu_seconds for cost in costs), max(cost.peak_mb for cost in costs))


def run_in_turn(commands: Mapping[str, Command], runs: int) -> dict[str, Cost]:
    """The median of each figure. Every other round runs backwards, so that a drift in speed favours no command."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    order = list(commands)
    for _ in range(runs):
        for name in order:
            costs[name].append(run_process(commands[name]))
        order.reverse()
    return {name: _median(each) for name, each in costs.items()}


def _median(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.seconds for cost in costs),
        statistics.median(cost.cpu_seconds for cost in costs),
        statistics.median(cost.peak_mb for cost in costs),
    )


def show(title: str, costs: Mapping[str, Cost], *, beside: Sequence[str] = ()) -> None:
    """A row for each cost, with how many times as fast it is as each row that `beside` names."""
    rows = [["", "Seconds", "CPU seconds", "Peak MB", *(f"x {name} (by CPU)" for name in beside)]]
    for name, cost in costs.items():
        ratios = [_speed_ratios(cost, costs[other]) for other in beside]
        rows.append([name, f"{cost.seconds:.2f}", f"{cost.cpu_seconds:.2f}", f"{cost.peak_mb:.0f}", *ratios])
    click.echo(f"{title}, on {usable_cores()} core(s)\n{figures.table(rows)}")


def _speed_ratios(cost: Cost, other: Cost) -> str:
    return f"{other.seconds / cost.seconds:.2f} ({other.cpu_seconds / cost.cpu_seconds:.2f})"


def _check_checkout(_context: click.Context, _option: click.Parameter, folder: Path | None) -> Path | None:
    """Python would quietly import the installed package instead."""
    if folder and not (folder / "deepvque" / "__main__.py").is_file():
        raise click.BadParameter(f"{folder} has no deepvque/__main__.py: give the top folder of a checkout")
    return folder


source_argument = click.argument("source", type=click.Path(exists=True, path_type=Path))
work_option = click.option("--work", required=True, type=FOLDER, help="Keeps the inputs between runs.")
runs_option = click.option(
    "--runs", type=click.IntRange(1), default=3, show_default=True, help="Of each command, in turn; the median counts."
)
against_option = click.option(
    "--against", type=FOLDER, callback=_check_checkout, help="Another checkout, to time as well."
)
