"""Both models beside libvmaf on 1080p H.264, as whole processes: python -m eval.speed SOURCE --work FOLDER"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from deepvque.cli import figures
from deepvque.features.cpu.detail import shrunk
from deepvque.features.cpu.extractor import CpuExtractor
from deepvque.features.cpu.workspace import Workspace
from deepvque.features.extractor import Measurement, Volume
from deepvque.model import load_model
from deepvque.peers.vmaf import VERSIONS
from deepvque.scoring.volumes import ONE_VOLUME, Meter
from deepvque.video import PairedVideos
from eval.footage import BENCHMARK_FRAMES, benchmark_pair, repeated
from eval.speed import timing
from eval.speed.timing import DEEPVQUE, Command

_MODELS = ("default", "paper")
_LONG_REPEATS = 10


def stage_milliseconds(reference: Path, distorted: Path) -> dict[str, float]:
    """CPU time for each frame pair, of the default model."""
    model, workspace = load_model("default"), Workspace()
    architecture = model.description.architecture
    extractor = CpuExtractor(architecture, model.weights)
    seconds: Counter[str] = Counter()

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        start = time.thread_time()
        yield
        seconds[name] += time.thread_time() - start  # type: ignore[assignment]

    with PairedVideos(reference, distorted, frames=architecture.volume_frames) as pairs:
        extractor.measure([list(pairs)])  # loads the kernels

    def measure(volumes: Sequence[Volume]) -> list[Measurement]:
        (volume,) = volumes
        with stage("all but the distance"):
            found = extractor.comparison(volume)
        with stage("distance"):
            measurement = extractor.measurement(found)
        with stage("shrink, and measure the detail"):
            shrunk(volume, architecture, workspace)
        return [measurement]

    start = time.process_time()
    with PairedVideos(reference, distorted) as pairs:
        Meter(measure, architecture.volume_frames, ONE_VOLUME, None, 0, architecture.sliding).run(pairs, [])
    stages = {"decode and pair": time.process_time() - start - seconds.total(), **seconds}
    stages["encode, and MS-SSIM"] = stages.pop("all but the distance") - stages["shrink, and measure the detail"]
    return {name: 1000 * total / BENCHMARK_FRAMES for name, total in stages.items()}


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
    click.echo(f"Start-up {warm.seconds:.2f} s; the first run compiles for {cold.seconds - warm.seconds:.1f} s more")
    stages = [
        [name, f"{milliseconds:.2f} ms of CPU a pair"] for name, milliseconds in stage_milliseconds(*pair).items()
    ]
    click.echo(figures.table(stages), nl=False)


def show_beside_checkout(pair: tuple[Path, Path], runs: int, other: Path) -> None:
    programs = {"this checkout": DEEPVQUE, "the other": timing.deepvque_in(other)}
    whole: dict[str, Command] = {name: [*program, "score", *pair] for name, program in programs.items()}
    one_frame: dict[str, Command] = {name: [*command, "--frames", "1"] for name, command in whole.items()}
    timing.run_in_turn(whole, 1)  # compiles the kernels and the bytecode of both
    for title, commands in (f"{BENCHMARK_FRAMES} frames of 1080p H.264", whole), ("Start-up and one frame", one_frame):
        timing.show(title, timing.run_in_turn(commands, runs), beside=["the other"])


@click.command()
@timing.source_argument
@timing.work_option
@timing.runs_option
@timing.against_option
@click.option("--long", is_flag=True, help="Also measure memory at ten times the length.")
def main(source: Path, work: Path, runs: int, against: Path | None, long: bool) -> None:
    """SOURCE is any footage; the published figures use Big Buck Bunny."""
    pair = benchmark_pair(source, work)
    if against:
        show_beside_checkout(pair, runs, against)
    else:
        show_beside_vmaf(pair, runs)
    if long:
        cost = timing.run_process([*DEEPVQUE, "score", *(repeated(video, _LONG_REPEATS) for video in pair)])
        timing.show(f"{_LONG_REPEATS * BENCHMARK_FRAMES:,} frames", {"default": cost})


if __name__ == "__main__":
    main()
