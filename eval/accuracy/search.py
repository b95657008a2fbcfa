"""How near a search lands to its target, and what it costs.

    python -m eval.accuracy.search --data FOLDER --work FOLDER [--case NUMBER]...

The data folder has short clips in `konvid/` and `sources/`. The search was tuned on a third of them, and these ten
sources are made of the rest: seven are cut together from many shots, and three are single clips.
"""

import time
from pathlib import Path
from typing import NamedTuple

import click

import deepvque
from deepvque.cli import figures
from deepvque.cli.options import EXISTING_FOLDER
from deepvque.encoding.encoders import encoder_named
from deepvque.encoding.master import Master
from deepvque.encoding.recipe import Recipe
from deepvque.encoding.writing import write_encode
from eval.accuracy.films import clips_of, film
from eval.footage import ffmpeg
from eval.speed.timing import work_option

_MOST_BELOW, _MOST_ABOVE = 0.5, 2.0


class Case(NamedTuple):
    seconds: int | None  # of a film; without, a single clip
    codec: str
    preset: str
    target: float


CASES = (
    Case(300, "x264", "medium", 93),
    Case(300, "av1", "10", 85),
    Case(180, "x265", "veryfast", 90),
    Case(180, "x264", "veryfast", 80),
    Case(150, "av1", "10", 88),
    Case(60, "x264", "fast", 85),
    Case(40, "x265", "veryfast", 93),
    Case(None, "vp9", "5", 90),
    Case(None, "x265", "fast", 95),
    Case(None, "av1", "8", 75),
)


def source_of(number: int, data: Path, work: Path) -> Path:
    clips = clips_of(data, for_tuning=False)
    seconds = CASES[number - 1].seconds
    if seconds:
        return film(work / f"film{number}.mp4", clips, seconds, seed=number)
    clip = [clip for clip in clips if clip.parent.name == "sources"][number - len(CASES) - 1]
    return ffmpeg(work / f"{clip.stem}.y4m", "-i", clip, "-frames:v", "100", "-vf", "scale=-2:360")


def row_of(number: int, source: Path, work: Path) -> tuple[list[str], bool]:
    """Times are of the CPU, with one thread. That of the whole encode is without its scoring."""
    _, codec, preset, target = CASES[number - 1]
    start = time.process_time()
    found = deepvque.search(source, codec=codec, preset=preset, target=target, threads=1)
    search_seconds = time.process_time() - start
    master = Master(source, threads=1)
    recipe = Recipe(master, encoder_named(codec), preset=preset, threads=1)
    encode = work / f"encode{number}.mkv"
    start = time.process_time()
    with encode.open("w+b") as file:
        writer = write_encode(file, recipe, found.crf, lambda: None)
    encode_seconds = time.process_time() - start
    result = deepvque.score(source, encode)
    row = [str(number), f"{writer.seconds:.0f}", str(len(result.scenes)), f"{codec} {preset}", f"{target:g}"]
    row += str(len(found.trials)), f"{found.crf:g}", f"{found.score:.2f}", f"{result.score:.2f}"
    row += f"{found.size_bytes / sum(writer.packet_bytes) - 1:+.0%}", f"{search_seconds / encode_seconds:.2f}"
    return row, -_MOST_BELOW <= result.score - target <= _MOST_ABOVE


@click.command()
@click.option("--data", required=True, type=EXISTING_FOLDER, help="Holds konvid/ and sources/.")
@work_option
@click.option("--case", "numbers", multiple=True, type=click.IntRange(1, len(CASES)), help="Only this; repeatable.")
def main(data: Path, work: Path, numbers: tuple[int, ...]) -> None:
    work.mkdir(parents=True, exist_ok=True)
    rows = [["", "Seconds", "Shots", "Encoder", "Target", "Trials", "CRF", "Predicted", "Whole", "Size error", "Cost"]]
    hits = 0
    for number in numbers or range(1, len(CASES) + 1):
        row, is_hit = row_of(number, source_of(number, data, work), work)
        click.echo("  ".join(row), err=True)
        rows.append(row)
        hits += is_hit
    click.echo(figures.table(rows))
    click.echo(f"{hits} of {len(rows) - 1} land from {_MOST_BELOW:g} below to {_MOST_ABOVE:g} above the target.")
    click.echo("Cost is the search's CPU time over that of one whole encode.")


if __name__ == "__main__":
    main()
