"""Whether the reader leaves aligned pairs alone, and finds true shifts.

python -m eval.accuracy.alignment --data D --work W
"""

import csv
import subprocess
import sys
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import click

import deepvque
from deepvque.video import PairedVideos
from eval.footage import ffmpeg

FRAMES = 24
RECIPES_A_KONVID_CLIP = 3
FAULTS_A_CLIP = 5
MOST_POINTS_FROM_BY_HAND = 2


def x264(crf: int) -> str:
    return f"-c:v libx264 -preset veryfast -crf {crf}"


def scaled(divisor: float, scaler: str = "bicubic") -> str:
    return f"scale=trunc(iw/{divisor}/2)*2:trunc(ih/{divisor}/2)*2:flags={scaler}"


def down_and_up(divisor: int, scaler: str) -> str:
    return f"split[a][b];[a]{scaled(divisor, scaler)}[small];[small][b]scale=rw:rh:flags={scaler}"


# Each is a filter graph and an encoder. None moves the picture.
ALIGNED = {
    "x264-18": ("null", x264(18)),
    "x264-38": ("null", x264(38)),
    "x264-51": ("null", x264(51)),
    "x265-40": ("null", "-c:v libx265 -preset ultrafast -crf 40 -x265-params log-level=none"),
    "vp9-55": ("null", "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -crf 55 -b:v 0"),
    "av1-58": ("null", "-c:v libsvtav1 -preset 11 -crf 58"),
    "mpeg2-31": ("null", "-c:v mpeg2video -q:v 31 -strict -1"),
    "lanczos-1.5": (scaled(1.5, "lanczos"), x264(28)),
    "bilinear-2": (scaled(2, "bilinear"), x264(36)),
    "neighbour-2": (scaled(2, "neighbor"), x264(23)),
    "fast-3": (scaled(3, "fast_bilinear"), x264(28)),
    "area-4": (scaled(4, "area"), x264(42)),
    "nearly": ("scale=iw-8:trunc(ih*(iw-8)/iw/2+0.5)*2", x264(28)),
    "neighbour-and-back": (down_and_up(3, "neighbor"), x264(28)),
    "eighth-and-back": (down_and_up(8, "bicubic"), x264(28)),
    "blur-3": ("gblur=3", x264(28)),
    "blur-15": ("gblur=15:steps=3", x264(28)),
    "sharpened": ("unsharp=9:9:2.5", x264(32)),
    "noise": ("noise=alls=60:allf=t", "-c:v mpeg4 -q:v 12"),
    "denoised": ("hqdn3d=12:12:30:30", x264(30)),
    "frames-mixed": ("tmix=4", x264(26)),
    "median": ("median=5", x264(28)),
    "cartoon": ("smartblur=5:1:20,lutyuv=y=floor(val/32)*32+16,unsharp=7:7:2", x264(26)),
    "outlines": ("edgedetect=mode=colormix:high=0.1,format=yuv420p", x264(28)),
    "thickened": ("erosion,erosion,erosion", x264(26)),
    "mosaic": ("pixelize=8:8", x264(26)),
    "redrawn": (
        "split=3[a][b][c];[b]lutyuv=128:128:128,noise=c0s=100,gblur=8,lutyuv=y=val*1.5-64[x];"
        "[c]lutyuv=128:128:128,noise=c0s=100:c0_seed=7,gblur=8,lutyuv=y=val*1.5-64[y];[a][x][y]displace",
        x264(26),
    ),
    "black-frame": ("drawbox=c=black:t=8", x264(26)),
}


def moved(right: int, down: int, fill: str = "") -> str:
    """With black in the gap, unless `fill` says otherwise."""
    return f"format=yuv444p,pad=iw+32:ih+32:16:16{fill},crop=iw-32:ih-32:{16 - right}:{16 - down},format=yuv420p"


_SMEAR = ",fillborders=16:16:16:16:smear"
# Each is the filter with the fault, and the one without.
FAULTS = {
    "right-1": (moved(1, 0), moved(0, 0)),
    "up-1": (moved(0, -1, _SMEAR), moved(0, 0)),
    "left-2": (moved(-2, 0, _SMEAR), moved(0, 0)),
    "right-3-down-5": (moved(3, 5), moved(0, 0)),
    "left-16-down-16": (moved(-16, 16), moved(0, 0)),
    "padded": ("pad=iw+16:ih+8:8:4", "null"),
    "cropped": ("crop=iw-6:ih-8:0:0", "null"),
    "half-padded": (f"{scaled(2)},pad=iw:ih+4:0:0", scaled(2)),
    "half-smeared": (f"{scaled(2)},pad=iw+8:ih+12:0:0,fillborders=0:8:0:12:smear", scaled(2)),
    "half-cropped": (f"{scaled(2)},crop=iw-4:ih-8", scaled(2)),
    "moved-then-half": (f"{moved(4, -2)},{scaled(2)}", f"{moved(0, 0)},{scaled(2)}"),
    "cropped-then-scaled": (f"crop=iw-16:ih-8,{scaled(1.5)},setsar=1", scaled(1.5)),
    "letterboxed": ("pad=iw:ih+120:0:60", "null"),
}


def reference_of(source: Path, work: Path) -> Path:
    size = "scale='min(iw,1280)':-2,setsar=1,format=yuv420p"
    lossless = "-c:v", "libx264", "-preset", "ultrafast", "-qp", "0"
    return ffmpeg(work / f"{source.stem}.mkv", "-i", source, "-an", "-frames:v", str(FRAMES), "-vf", size, *lossless)


def encode(reference: Path, name: str, graph: str, encoder: str) -> Path:
    output = reference.with_stem(f"{reference.stem}-{name}")
    return ffmpeg(output, "-i", reference, "-filter_complex", graph, *encoder.split())


def clips(data: Path, folder: str) -> list[Path]:
    return sorted(path for path in (data / folder).iterdir() if path.suffix in (".mp4", ".264"))


def aligned_encodes(data: Path, work: Path) -> Iterator[tuple[Path, Path]]:
    names = cycle(ALIGNED)
    for folder, count in (("sources", len(ALIGNED)), ("konvid", RECIPES_A_KONVID_CLIP)):
        for source in clips(data, folder):
            reference = reference_of(source, work)
            for _ in range(count):
                name = next(names)
                yield reference, encode(reference, name, *ALIGNED[name])


def faulty_encodes(data: Path, work: Path) -> Iterator[tuple[Path, Path, Path]]:
    """A reference, an encode with a fault, and the same encode without."""
    names = cycle(FAULTS)
    crfs = cycle((20, 28, 35))
    for source in clips(data, "sources") + clips(data, "konvid")[::5]:
        reference = reference_of(source, work)
        for _ in range(FAULTS_A_CLIP):
            name = next(names)
            crf = next(crfs)
            faulty, right = FAULTS[name]
            yield (
                reference,
                encode(reference, f"{name}-{crf}", faulty, x264(crf)),
                encode(reference, f"{name}-{crf}-right", right, x264(crf)),
            )


def rated_pairs(data: Path, work: Path, name: str) -> Iterator[tuple[Path, Path]]:
    folder = data / name
    rebuild = folder / "rebuild.py"
    if rebuild.exists():
        folder = work / name
        if not (folder / "manifest.csv").exists():
            subprocess.run([sys.executable, rebuild, folder], check=True, capture_output=True)
    for row in csv.DictReader((folder / "manifest.csv").read_text().splitlines()):
        yield folder / row["reference"], folder / row["distorted"]


def movements(reference: Path, distorted: Path) -> dict[str, str]:
    """Every way in which the reader moved the pair's first frames, or its refusal."""
    try:
        with PairedVideos(reference, distorted, frames=4 * FRAMES, shortest=True) as pairs:
            for _ in pairs:
                pass
    except deepvque.InputError as refusal:
        return {"refused": str(refusal)}
    found = {}
    for normaliser in pairs._normalisers:
        if normaliser.is_moved or normaliser.crop:
            found["in space"] = str(pairs._matched.framing if normaliser.is_moved else normaliser.crop)
        if normaliser.source.rearranged:
            found["fields"] = str(normaliser.source.rearranged)
    if pairs.report.alignment.offset or pairs.report.alignment.slips:
        found["in time"] = "; ".join(pairs.report.alignment.describe())
    return found


def count_moved(title: str, pairs: Iterator[tuple[Path, Path]]) -> None:
    outcomes = []
    for reference, distorted in pairs:
        outcomes.append(movements(reference, distorted))
        if outcomes[-1]:
            click.echo(f"  {distorted.name}: {outcomes[-1]}")
    click.echo(f"{title}: {sum(map(bool, outcomes))} of {len(outcomes)} aligned pairs moved or refused")


def count_found(triples: Iterator[tuple[Path, Path, Path]]) -> None:
    count = 0
    gaps = []
    for reference, faulty, right in triples:
        count += 1
        found = movements(reference, faulty)
        if list(found) != ["in space"]:
            click.echo(f"  {faulty.name}: {found or 'missed'}")
            continue
        score, by_hand = (deepvque.score(reference, video).score for video in (faulty, right))
        gaps.append(abs(score - by_hand))
        if gaps[-1] > MOST_POINTS_FROM_BY_HAND:
            click.echo(f"  {faulty.name}: {score:.1f}, and {by_hand:.1f} without the fault; {found['in space']}")
    close = sum(gap <= MOST_POINTS_FROM_BY_HAND for gap in gaps)
    click.echo(
        f"faults: {len(gaps)} of {count} shifts, crops and pads found; {close} score within "
        f"{MOST_POINTS_FROM_BY_HAND} points of an encode without the fault, the worst {max(gaps, default=0):.1f} off"
    )


PARTS = "encodes", "live_images", "tid2013", "ivc", "inrs", "faults"


@click.command()
@click.option("--data", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--work", required=True, type=click.Path(file_okay=False, path_type=Path), help="Keeps the encodes.")
@click.option("--only", multiple=True, type=click.Choice(PARTS), help="Run this part alone. May be repeated.")
def main(data: Path, work: Path, only: tuple[str, ...]) -> None:
    work.mkdir(parents=True, exist_ok=True)
    for part in only or PARTS:
        if part == "faults":
            count_found(faulty_encodes(data, work))
        else:
            count_moved(part, aligned_encodes(data, work) if part == "encodes" else rated_pairs(data, work, part))


if __name__ == "__main__":
    main()
