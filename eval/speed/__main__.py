"""Both models beside libvmaf on 1080p H.264, as whole processes: python -m eval.speed SOURCE --work FOLDER"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from deepvque.peers.vmaf import VERSIONS
from eval.footage import BENCHMARK_FRAMES, benchmark_pair, repeated
from eval.speed import timing
from eval.speed.timing import DEEPVQUE, Command

_MODELS = ("default", "paper")
_LONG_REPEATS = 10


def show_beside_vmaf(pair: tuple[Path, Path], runs: int) -> None:
    commands: dict[str, Command] = {model: [*DEEPVQUE, "score", *pair, "--model", model] for model in _MODELS}
    for command in commands.values():
        timing.run_process([*command, "--frames", "1"])  # compiles the kernels
    commands |= {version: timing.vmaf_command(*pair, version) for version in VERSIONS}
    timing.show(f"{BENCHMARK_FRAMES} frames of 1080p H.264", timing.run_in_turn(commands, runs), beside=list(VERSIONS))
    with TemporaryDirectory() as empty:
        one_frame: Command = ["env", f"NUMBA_CACHE_DIR={empty}", *commands["default"], "--frames", "1"]
        cold = timing.run_process(one_frame)
        warm = timing.run_process(one_frame)
    click.echo(f"One frame takes {warm.seconds:.2f} s; compiling adds {cold.seconds - warm.seconds:.1f} s, once")


@click.command()
@timing.source_argument
@timing.work_option
@timing.runs_option
@click.option("--long", is_flag=True, help="Also measure memory at ten times the length.")
def main(source: Path, work: Path, runs: int, long: bool) -> None:
    """SOURCE is any footage; the published figures use Big Buck Bunny."""
    pair = benchmark_pair(source, work)
    show_beside_vmaf(pair, runs)
    if long:
        cost = timing.run_process([*DEEPVQUE, "score", *(repeated(video, _LONG_REPEATS) for video in pair)])
        timing.show(f"{_LONG_REPEATS * BENCHMARK_FRAMES:,} frames", {"default": cost})


if __name__ == "__main__":
    main()
