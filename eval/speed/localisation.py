"""Time each output of `heatmap` on 1080p H.264: python -m eval.speed.localisation SOURCE --work FOLDER"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from eval.footage import BENCHMARK_FRAMES, benchmark_pair, repeated
from eval.speed import timing
from eval.speed.timing import DEEPVQUE, Command

_FORMATS = ("npz", "png", "html", "mp4")
_LONG_REPEATS = 5


@click.command()
@timing.source_argument
@timing.work_option
@timing.runs_option
@click.option("--long", is_flag=True, help="Also measure memory with all outputs, at one and five times the length.")
def main(source: Path, work: Path, runs: int, long: bool) -> None:
    pair = benchmark_pair(source, work)
    with TemporaryDirectory() as folder:
        outputs = {kind: f"--output={folder}/map.{kind}" for kind in _FORMATS}
        rivals: dict[str, Command] = {"score": [*DEEPVQUE, "score", *pair], "vmaf_v0.6.1": timing.vmaf_command(*pair)}
        maps: dict[str, Command] = {kind: [*DEEPVQUE, "heatmap", *pair, output] for kind, output in outputs.items()}
        timing.run_process([*maps["npz"], "--frames", "4"])  # compiles the kernels
        costs = timing.run_in_turn(rivals | maps, runs)
        timing.show(f"{BENCHMARK_FRAMES} frames of 1080p H.264", costs, beside=list(rivals))
        if long:
            lengths: dict[str, Command] = {}
            for times in 1, _LONG_REPEATS:
                videos = [repeated(video, times) for video in pair]
                lengths[f"{BENCHMARK_FRAMES * times:,} frames"] = [*DEEPVQUE, "heatmap", *videos, *outputs.values()]
            timing.show("All outputs at once", timing.run_in_turn(lengths, 1))


if __name__ == "__main__":
    main()
