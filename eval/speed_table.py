"""Throughput against libvmaf on many kinds of input: python -m eval.speed_table SOURCE --work FOLDER [CASE...]"""

import os
from dataclasses import dataclass
from pathlib import Path

import click

from deepvque.vmaf import VERSIONS
from eval.timing import DEEPVQUE, benchmark_pair, ffmpeg, run_process, vmaf_command

_X264 = "-c:v libx264 -preset veryfast"


@dataclass(frozen=True)
class Case:
    """ffmpeg's arguments for making each video from the benchmark's, and the filter that libvmaf then needs."""

    reference: str = ""
    distorted: str = ""
    prepare: str = "null"
    suffix: str = "mp4"


def _both(arguments: str, rates: tuple[str, str]) -> Case:
    return Case(*(f"{arguments} -b:v {rate}" for rate in rates))


CASES = {
    "1080p": Case(),
    "1080p-10-bit": _both(f"{_X264} -pix_fmt yuv420p10le", ("10M", "2M")),
    "1080p-y4m": Case("-f yuv4mpegpipe", "-f yuv4mpegpipe", suffix="y4m"),
    "1080p-hevc": Case(distorted="-c:v libx265 -preset ultrafast -b:v 2M -x265-params log-level=none"),
    "1080p-av1": Case(distorted="-c:v libsvtav1 -preset 12 -b:v 2M"),
    "540p-to-1080p": Case(distorted=f"{_X264} -s 960x540 -b:v 1M", prepare="scale=1920:1080"),
    "15-to-30-fps": Case(distorted=f"{_X264} -vf fps=15 -b:v 2M", prepare="fps=30"),
    "2160p": _both(f"{_X264} -s 3840x2160", ("30M", "8M")),
    "720p": _both(f"{_X264} -s 1280x720", ("5M", "1M")),
    "cif": _both(f"{_X264} -s 352x288", ("1M", "200k")),
    "one-second": _both(f"{_X264} -frames:v 30", ("10M", "2M")),
    "picture": Case("-frames:v 1 -s 768x432", "-frames:v 1 -s 768x432", suffix="png"),
}


@click.command()
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--work", required=True, type=click.Path(path_type=Path), help="Keeps the encodes between runs.")
@click.option("--cores", type=click.IntRange(1), help="Use only this many.")
def main(source: Path, cases: tuple[str, ...], work: Path, cores: int | None) -> None:
    """Each command runs once, after a run of one frame that compiles what the input needs."""
    base = benchmark_pair(source, work)
    if cores:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    click.echo(f"| Input | Seconds | Peak MB | {' | '.join(f'x {name}' for name in VERSIONS)} |\n{'|---' * 5}|")
    for name in cases or CASES:
        case = CASES[name]
        reference, distorted = (
            ffmpeg(work / f"{name}-{video.stem}.{case.suffix}", "-i", video, *arguments.split()) if arguments else video
            for video, arguments in zip(base, (case.reference, case.distorted), strict=True)
        )
        run_process([*DEEPVQUE, "score", reference, distorted, "--frames", "1"])
        ours = run_process([*DEEPVQUE, "score", reference, distorted])
        peers = [run_process(vmaf_command(reference, distorted, version, case.prepare)) for version in VERSIONS]
        ratios = " | ".join(f"{peer.seconds / ours.seconds:.2f}" for peer in peers)
        click.echo(f"| {name} | {ours.seconds:.2f} | {ours.peak_mb:.0f} | {ratios} |")


if __name__ == "__main__":
    main()
