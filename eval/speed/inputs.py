"""Throughput against libvmaf on many kinds of input: python -m eval.speed.inputs SOURCE --work FOLDER [CASE...]"""

import hashlib
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import click

from deepvque.peers.vmaf import VERSIONS
from eval.speed.timing import DEEPVQUE, Command, Cost, benchmark_pair, ffmpeg, repeated, run_process, vmaf_command

_X264 = "-c:v libx264 -preset veryfast"
_SCORE = (*DEEPVQUE, "score")
_SCORE_IN_PYTHON = (sys.executable, "-c", "import sys, deepvque; deepvque.score(*sys.argv[1:])")


@dataclass(frozen=True)
class Case:
    """ffmpeg's arguments for making each video from the benchmark's, and how the pair is then scored."""

    reference: str = ""
    distorted: str = ""
    suffix: str = "mp4"
    repeats: int = 1
    prepare: str = "null"  # the filter that libvmaf needs on the distorted video
    command: Command = _SCORE
    cores: int | None = None


def _both(arguments: str, rates: tuple[str, str]) -> Case:
    reference, distorted = (f"{arguments} -b:v {rate}" for rate in rates)
    return Case(reference, distorted)


_CIF = _both(f"{_X264} -s 352x288", ("1M", "200k"))
CASES = {
    "1080p": Case(),
    "1080p-python": Case(command=_SCORE_IN_PYTHON),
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
    case, pair = CASES[name], []
    for video, arguments in zip(benchmark_pair(source, work), (case.reference, case.distorted), strict=True):
        if arguments:
            video = ffmpeg(work / f"{name}-{video.stem}.{case.suffix}", "-i", video, *arguments.split())
        pair.append(repeated(video, case.repeats) if case.repeats > 1 else video)
    return pair


def costs_of(case: Case, reference: Path, distorted: Path) -> list[Cost]:
    """Ours, and then each peer's."""
    run_process([*_SCORE, reference, distorted, "--frames", "1"])
    for video in reference, distorted:  # or whichever tool ran first would wait for the disk
        with video.open("rb") as file:
            hashlib.file_digest(file, "sha1")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[: case.cores])
    try:
        peers = [vmaf_command(reference, distorted, version, case.prepare) for version in VERSIONS]
        return [run_process(command) for command in ([*case.command, reference, distorted], *peers)]
    finally:
        os.sched_setaffinity(0, cores)


@click.command()
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--work", required=True, type=click.Path(path_type=Path), help="Keeps the encodes between runs.")
def main(source: Path, cases: tuple[str, ...], work: Path) -> None:
    """Each command runs once, after a run of one frame that compiles what the input needs."""
    pairs = {name: pair_of(name, source, work) for name in cases or CASES}
    click.echo(f"| Input | Seconds | Peak MB | {' | '.join(f'x {name}' for name in VERSIONS)} |\n{'|---' * 5}|")
    for name, pair in pairs.items():
        ours, *peers = costs_of(CASES[name], *pair)
        ratios = " | ".join(f"{peer.seconds / ours.seconds:.2f}" for peer in peers)
        click.echo(f"| {name} | {ours.seconds:.2f} | {ours.peak_mb:.0f} | {ratios} |")


if __name__ == "__main__":
    main()
