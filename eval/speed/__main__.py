"""Both models beside libvmaf on 1080p H.264, as whole processes: python -m eval.speed SOURCE --work FOLDER"""

import statistics
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from deepvque.features.cpu.encoder import Encoder
from deepvque.features.cpu.extractor import CpuExtractor
from deepvque.features.cpu.ms_ssim import ms_ssim
from deepvque.features.cpu.workspace import Workspace
from deepvque.model import load_model
from deepvque.peers.vmaf import VERSIONS
from deepvque.scoring.measuring import usable_cores
from deepvque.video import PairedVideos
from eval.speed.timing import DEEPVQUE, Command, benchmark_pair, repeated, run_process, vmaf_command


def stage_milliseconds(reference: Path, distorted: Path) -> dict[str, float]:
    """CPU time for each frame pair, of the default model."""
    model, workspace = load_model("default"), Workspace()
    architecture = model.description.architecture
    extractor, encode = CpuExtractor(architecture, model.weights), Encoder(architecture, model.weights)
    seconds: Counter[str] = Counter()

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        start = time.thread_time()
        yield
        seconds[name] += time.thread_time() - start  # type: ignore[assignment]

    with PairedVideos(reference, distorted, frames=architecture.volume_frames) as pairs:
        extractor.measure([list(pairs)])  # loads the kernels
    start, count = time.process_time(), 0
    with PairedVideos(reference, distorted) as pairs:
        frames = iter(pairs)
        while volume := list(islice(frames, architecture.volume_frames)):
            count += len(volume)
            with stage("all"):
                extractor.measure([volume])
            with stage("resample and encode"):
                lumas = [
                    encode([getattr(p, role) for p in volume], workspace, role).luma
                    for role in ("reference", "distorted")
                ]
            with stage("MS-SSIM"):
                for first, second in zip(*lumas, strict=True):
                    ms_ssim(first, second, workspace, coarse=architecture.coarse_ms_ssim)
    stages = {"decode and pair": time.process_time() - start - seconds.total(), **seconds}
    stages["distance"] = stages.pop("all") - stages["resample and encode"] - stages["MS-SSIM"]
    return {name: 1000 * total / count for name, total in stages.items()}


@click.command(context_settings={"show_default": True})
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option("--work", required=True, type=click.Path(path_type=Path), help="Keeps the encodes between runs.")
@click.option("--runs", default=3, help="Of each command, in turn; the median counts.")
@click.option("--long", is_flag=True, help="Also measure memory at ten times the length.")
def main(source: Path, work: Path, runs: int, long: bool) -> None:
    """SOURCE is any footage; the published figures use Big Buck Bunny."""
    pair = benchmark_pair(source, work)
    commands: dict[str, Command] = {version: vmaf_command(*pair, version) for version in VERSIONS}
    commands |= {model: [*DEEPVQUE, "score", *pair, "--model", model] for model in ("default", "paper")}
    one_frame: Command = [*commands["default"], "--frames", "1"]
    with TemporaryDirectory() as empty:
        cold, warm = (run_process(one_frame, {"NUMBA_CACHE_DIR": empty}).seconds for _ in range(2))
    run_process([*commands["paper"], "--frames", "1"])
    run_process(one_frame)
    rounds = [{name: run_process(command) for name, command in commands.items()} for _ in range(runs)]
    costs = {name: statistics.median_low(each[name] for each in rounds) for name in commands}
    click.echo(f"300 frames of 1080p H.264 on {usable_cores()} cores")
    click.echo(f"{'':14}{'seconds':>8}{'CPU':>7}{'peak MB':>9}" + "".join(f"{f'x {name}':>15}" for name in VERSIONS))
    for name, cost in costs.items():
        ratios = "".join(f"{costs[version].seconds / cost.seconds:15.2f}" for version in VERSIONS)
        click.echo(f"{name:14}{cost.seconds:8.2f}{cost.cpu_seconds:7.2f}{cost.peak_mb:9.0f}{ratios}")
    click.echo(f"Start-up {warm:.2f} s; the first run compiles for {cold - warm:.1f} s more")
    for name, milliseconds in stage_milliseconds(*pair).items():
        click.echo(f"{name:22}{milliseconds:5.2f} ms of CPU a pair")
    if long:
        cost = run_process([*DEEPVQUE, "score", *(repeated(video, 10) for video in pair)])
        click.echo(f"3,000 frames: {cost.seconds:.1f} s, peak {cost.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
