"""A range at the start of a long pair, and one near its end: python -m eval.speed.seeking SOURCE --work FOLDER"""

from pathlib import Path

import click

from eval.footage import BENCHMARK_FRAMES, benchmark_pair, ffmpeg, repeated
from eval.speed import timing

_RANGE_FRAMES = 100


def commands(program: timing.Command, pair: list[Path], last_start: int) -> dict[str, timing.Command]:
    score = *program, "score", *pair, "--frames", str(_RANGE_FRAMES), "--start"
    return {f"{pair[0].suffix}, from frame {start}": (*score, str(start)) for start in (0, last_start)}


@click.command()
@timing.source_argument
@timing.work_option
@timing.runs_option
@click.option("--minutes", type=click.IntRange(1), default=10, show_default=True, help="The length of the pair.")
def main(source: Path, work: Path, runs: int, minutes: int) -> None:
    """The pair is 1080p H.264, in MP4, which has an index, and in Matroska and MPEG-TS, whose packets are counted."""
    repeats = 6 * minutes  # of ten seconds
    long = [repeated(video, repeats) for video in benchmark_pair(source, work)]
    timed: dict[str, timing.Command] = {}
    for suffix in (".mp4", ".mkv", ".ts"):
        pair = [ffmpeg(video.with_suffix(suffix), "-i", video, "-c", "copy") for video in long]
        timed |= commands(timing.DEEPVQUE, pair, (repeats - 1) * BENCHMARK_FRAMES + BENCHMARK_FRAMES // 2)
    timing.show(f"{_RANGE_FRAMES} frames of {minutes} minutes", timing.run_in_turn(timed, runs))


if __name__ == "__main__":
    main()
