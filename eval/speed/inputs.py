"""Throughput against libvmaf on many kinds of input: python -m eval.speed.inputs SOURCE --work FOLDER [CASE...]"""

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

import click

from deepvque.peers.vmaf import VERSIONS
from eval.footage import benchmark_pair, ffmpeg, repeated
from eval.speed import timing
from eval.speed.timing import Command, Cost

_X264 = "-c:v libx264 -preset veryfast"
_SCORE = ("-m", "deepvque", "score")
_SCORE_IN_PYTHON = ("-c", "import sys, deepvque; deepvque.score(*sys.argv[1:])")


@dataclass(frozen=True)
class Case:
    """ffmpeg's arguments for making each video from the benchmark's, and how the pair is then scored."""

    reference: str = ""
    distorted: str = ""
    suffix: str = "mp4"
    repeats: int = 1
    prepare: str = "null"  # the filter that libvmaf needs on the distorted video
    python_arguments: tuple[str, ...] = _SCORE
    cores: int | None = None


def _both(arguments: str, rates: tuple[str, str]) -> Case:
    reference, distorted = (f"{arguments} -b:v {rate}" for rate in rates)
    return Case(reference, distorted)


_CIF = _both(f"{_X264} -s 352x288", ("1M", "200k"))
CASES = {
    "1080p": Case(),
    "1080p-python": Case(python_arguments=_SCORE_IN_PYTHON),
    "1080p-one-core": Case(cores=1),
    "1080p-10-bit": _both(f"{_X264} -pix_fmt yuv420p10le", ("10M", "2M")),
    "1080p-y4m": Case("-f yuv4mpegpipe", "-f yuv4mpegpipe", suffix="y4m"),
    "1080p-hevc": Case(distorted="-c:v libx265 -preset ultrafast -b:v 2M -x265-params log-level=none"),
    "1080p-av1": Case(distorted="-c:v libsvtav1 -preset 12 -b:v 2M"),
    "540p-to-1080p": Case(distorted=f"{_X264} -s 960x540 -b:v 1M", prepare="scale=1920:1080"),
    "15-to-30-fps": Case(distorted=f"{_X264} -vf fps=15 -b:v 2M", prepare="fps=30"),
    # The fastest preset whose streams are decoded like ordinary ones, with CABAC and deblocking.
    "2160p": _both("-c:v libx264 -preset superfast -s 3840x2160", ("30M", "8M")),
    "720p": _both(f"{_X264} -s 1280x720", ("5M", "1M")),
    "cif": _CIF,
    "cif-ten-minutes": replace(_CIF, repeats=60),
    "one-second": _both(f"{_X264} -frames:v 30", ("10M", "2M")),
    "picture": Case("-frames:v 1 -s 768x432", "-frames:v 1 -s 768x432", suffix="png"),
}


def pair_of(name: str, source: Path, work: Path) -> list[Path]:
    case = CASES[name]
    pair = []
    for video, arguments in zip(benchmark_pair(source, work), (case.reference, case.distorted), strict=True):
        if arguments:
            video = ffmpeg(work / f"{name}-{video.stem}.{case.suffix}", "-i", video, *arguments.split())
        pair.append(repeated(video, case.repeats))
    return pair


def costs_of(case: Case, reference: Path, distorted: Path, against: Path | None, runs: int) -> dict[str, Cost]:
    """Ours, and then each rival's."""
    checkouts = {"deepvque": timing.THIS_CHECKOUT} | ({"the other": against} if against else {})
    commands: dict[str, Command] = {}
    for name, checkout in checkouts.items():
        timing.run_process([*timing.deepvque_in(checkout), "score", reference, distorted, "--frames", "1"])
        commands[name] = [*timing.python_in(checkout), *case.python_arguments, reference, distorted]
    if not against:
        commands |= {version: timing.vmaf_command(reference, distorted, version, case.prepare) for version in VERSIONS}
    for video in reference, distorted:  # or whichever tool ran first would wait for the disk
        with video.open("rb") as file:
            hashlib.file_digest(file, "sha1")
    return timing.run_in_turn(commands, runs)


@click.command()
@timing.source_argument
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@timing.work_option
@click.option("--runs", type=click.IntRange(1), default=1, help="Of each command, in turn; the median counts.")
@timing.against_option
def main(source: Path, cases: tuple[str, ...], work: Path, runs: int, against: Path | None) -> None:
    """Each case starts with a run of one frame, which compiles what its input needs."""
    pairs = {name: pair_of(name, source, work) for name in cases or CASES}
    cores = sorted(os.sched_getaffinity(0))
    for name, (reference, distorted) in pairs.items():
        os.sched_setaffinity(0, cores[: CASES[name].cores])
        costs = costs_of(CASES[name], reference, distorted, against, runs)
        timing.show(name, costs, beside=list(costs)[1:])


if __name__ == "__main__":
    main()
