"""Throughput against libvmaf on many kinds of input: python -m eval.speed.inputs SOURCE --work FOLDER [CASE...]"""

import hashlib
import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

import click

from deepvque.cli import figures
from deepvque.files import checksum
from eval.footage import benchmark_pair, ffmpeg, repeated
from eval.speed import timing
from eval.speed.timing import Command, Cost

_X264 = "-c:v libx264 -preset veryfast"
_SCORE = ("-m", "deepvque", "score")
_SCORE_IN_PYTHON = ("-c", "import sys, deepvque; deepvque.score(*sys.argv[1:])")


@dataclass(frozen=True)
class Case:
    """ffmpeg's arguments for making each video from the benchmark's, and how they are then scored."""

    reference: str = ""
    encodes: tuple[str, ...] = ("",)
    suffixes: tuple[str, str] = "mp4", "mp4"
    repeats: int = 1
    prepare: str = "null"  # the filter that libvmaf needs on the distorted video
    python_arguments: tuple[str, ...] = _SCORE
    cores: int | None = None


def _both(arguments: str, reference_rate: str, rate: str, repeats: int = 1) -> Case:
    return Case(f"{arguments} -b:v {reference_rate}", (f"{arguments} -b:v {rate}",), repeats=repeats)


def _encode(arguments: str, prepare: str = "null") -> Case:
    return Case(encodes=(arguments,), prepare=prepare)


_360P = _both(f"{_X264} -s 640x360", "1500k", "400k", repeats=2)
_TEN_BITS = f"{_X264} -pix_fmt yuv420p10le"
_Y4M = "-frames:v 200 -f yuv4mpegpipe"
_PICTURE = "-frames:v 1 -s 768x432"
_INTERLACED = f"{_X264} -vf interlace=lowpass=0 -flags +ildct+ilme"
CASES = {
    "1080p": Case(),
    "1080p-10-bit": _both(_TEN_BITS, "10M", "2M"),
    # The fastest preset whose streams are decoded like ordinary ones, with CABAC and deblocking.
    "2160p": _both("-c:v libx264 -preset superfast -s 3840x2160 -frames:v 100", "30M", "8M"),
    "720p": _both(f"{_X264} -s 1280x720", "5M", "1M", repeats=2),
    "540p": _both(f"{_X264} -s 960x540", "3M", "700k", repeats=2),
    "360p": _360P,
    "1080p-y4m": Case(_Y4M, (_Y4M,), suffixes=("y4m", "y4m")),
    "25-frames": _both(f"{_X264} -frames:v 25", "10M", "2M"),
    "ladder": Case(encodes=("", *(f"{_X264} -b:v {rate}" for rate in ("4M", "1M", "500k")))),
    "1080p-python": Case(python_arguments=_SCORE_IN_PYTHON),
    "1080p-one-core": Case(cores=1),
    "1080p-hevc": _encode("-c:v libx265 -preset ultrafast -b:v 2M -x265-params log-level=none"),
    "1080p-av1": _encode("-c:v libsvtav1 -preset 12 -b:v 2M"),
    "prores": Case("-c:v prores -profile:v 3 -pix_fmt yuv422p10le", suffixes=("mov", "mp4")),
    "hdr": _both(
        f"{_TEN_BITS} -vf setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc", "10M", "2M"
    ),
    "540p-to-1080p": _encode(f"{_X264} -s 960x540 -b:v 1M", prepare="scale=1920:1080"),
    "15-to-30-fps": _encode(f"{_X264} -vf fps=15 -b:v 2M", prepare="fps=30"),
    "1080i": _both(_INTERLACED, "10M", "2M"),
    "1080i-to-1080p": _encode(f"{_INTERLACED} -b:v 2M", prepare="bwdif"),
    "cif": _both(f"{_X264} -s 352x288", "1M", "200k"),
    "360p-long": replace(_360P, repeats=20),
    "picture": Case(_PICTURE, (_PICTURE,), suffixes=("png", "png")),
}


def videos_of(case: Case, source: Path, work: Path) -> list[Path]:
    """The reference, and then its encodes."""

    def made(video: Path, arguments: str, suffix: str) -> Path:
        if arguments:
            name = f"{video.stem}-{checksum(arguments.encode())[:8]}.{suffix}"
            video = ffmpeg(work / name, "-i", video, *arguments.split())
        return repeated(video, case.repeats)

    reference, distorted = benchmark_pair(source, work)
    encodes = (made(distorted, arguments, case.suffixes[1]) for arguments in case.encodes)
    return [made(reference, case.reference, case.suffixes[0]), *encodes]


def costs_of(case: Case, videos: list[Path], against: Path | None, runs: int) -> dict[str, Cost]:
    """Ours, and then each rival's. VMAF takes a ladder's encodes one after another."""
    commands: dict[str, Command] = {}
    for name, checkout in timing.checkouts(against).items():
        timing.run_process([*timing.deepvque_in(checkout), "score", *videos, "--frames", "1"])
        commands[name] = [*timing.python_in(checkout), *case.python_arguments, *videos]
    rungs = (timing.vmaf_command(videos[0], encode, "vmaf_v1", case.prepare) for encode in videos[1:])
    commands["VMAF v1"] = ["sh", "-c", " && ".join(shlex.join(map(str, command)) for command in rungs)]
    commands["decoding alone"] = timing.decoding_command(*videos)
    for video in videos:  # or whichever tool ran first would wait for the disk
        with video.open("rb") as file:
            hashlib.file_digest(file, "sha1")
    return timing.run_in_turn(commands, runs)


@click.command()
@timing.source_argument
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@timing.work_option
@timing.runs_option
@timing.against_option
def main(source: Path, cases: tuple[str, ...], work: Path, runs: int, against: Path | None) -> None:
    """Each case starts with a run of one frame, which compiles what its input needs."""
    inputs = {name: videos_of(CASES[name], source, work) for name in cases or CASES}
    cores = sorted(os.sched_getaffinity(0))
    rows = []
    for name, videos in inputs.items():
        os.sched_setaffinity(0, cores[: CASES[name].cores])
        rivals = costs_of(CASES[name], videos, against, runs)
        ours = rivals.pop("deepvque")
        ratios = (f"{cost.seconds / ours.seconds:.2f}" for cost in rivals.values())
        rows.append([name, f"{ours.seconds:.2f}", f"{ours.cpu_seconds:.2f}", f"{ours.peak_mb:.0f}", *ratios])
    header = [f"On {len(cores)} core(s)", "Seconds", "CPU seconds", "Peak MB", *(f"x {name}" for name in rivals)]
    click.echo(figures.table([header, *rows]), nl=False)


if __name__ == "__main__":
    main()
