"""Time each output of `heatmap` on 1080p H.264: python -m eval.speed.localisation SOURCE --work FOLDER"""

import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from deepvque.scoring.measuring import usable_cores
from eval.speed.timing import DEEPVQUE, Command, benchmark_pair, ffmpeg, run_process, vmaf_command

PEERS = {"npz": "score", "png": "score", "html": "score", "mp4": "VMAF v0.6.1"}


@click.command(context_settings={"show_default": True})
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option("--work", required=True, type=click.Path(path_type=Path), help="Keeps the encodes between runs.")
@click.option("--runs", default=3, help="Of each command, in turn; the median counts.")
@click.option("--long", is_flag=True, help="Also measure memory with all outputs, at one and five times the length.")
def main(source: Path, work: Path, runs: int, long: bool) -> None:
    pair = benchmark_pair(source, work)
    with TemporaryDirectory() as folder:
        outputs = {kind: f"--output={folder}/map.{kind}" for kind in PEERS}
        commands: dict[str, Command] = {"score": [*DEEPVQUE, "score", *pair], "VMAF v0.6.1": vmaf_command(*pair)}
        commands |= {kind: [*DEEPVQUE, "heatmap", *pair, output] for kind, output in outputs.items()}
        run_process([*commands["npz"], "--frames", "4"])  # compiles the kernels
        rounds = [{name: run_process(command) for name, command in commands.items()} for _ in range(runs)]
        costs = {name: statistics.median_low(each[name] for each in rounds) for name in commands}
        click.echo(f"300 frames of 1080p H.264 on {usable_cores()} cores")
        for name, cost in costs.items():
            line = f"{name:12}{cost.seconds:6.2f} s,{cost.cpu_seconds:6.2f} s of CPU,{cost.peak_mb:5.0f} MB"
            if peer := costs.get(PEERS.get(name, "")):
                clock, cpu = cost.seconds / peer.seconds, cost.cpu_seconds / peer.cpu_seconds
                line += f"   {clock:.2f}x the time and {cpu:.2f}x the CPU of {PEERS[name]}"
            click.echo(line)
        for times in (1, 5) if long else ():
            repeat = "-stream_loop", str(times - 1), "-i"
            looped = [ffmpeg(Path(folder, f"{times}-{path.name}"), *repeat, path, "-c", "copy") for path in pair]
            cost = run_process([*DEEPVQUE, "heatmap", *looped, *outputs.values()])
            click.echo(f"All outputs, {300 * times} frames: peak {cost.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
