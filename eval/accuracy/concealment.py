"""How far threads move the score of a damaged stream: python -m eval.accuracy.concealment CLIP..."""

from pathlib import Path
from tempfile import TemporaryDirectory

import av
import click
import numpy as np

from deepvque import InputError, score
from deepvque.cli import figures
from deepvque.cli.options import EXISTING_FILE
from eval.footage import ffmpeg

_SHAPE = "-an", "-frames:v", "48", "-vf", "scale=480:270", "-pix_fmt", "yuv420p"
_ENCODERS = {
    "H.264": ("-c:v", "libx264", "-crf", "23", "-threads", "1"),
    "HEVC": ("-c:v", "libx265", "-crf", "25", "-x265-params", "log-level=none"),
}
_THREADS = 16
_HEADER_BYTES = 16  # of a packet. They are spared, since every decoder notices damage there.
_SPOILT_BYTES = 1, 8, 64


def spoilt(encode: Path, seed: int) -> Path:
    """A copy with a run of random bytes in one packet."""
    random = np.random.default_rng(seed)
    count = random.choice(_SPOILT_BYTES)
    with av.open(encode) as container:
        entries = [(entry.pos, entry.size) for entry in container.streams.video[0].index_entries]
    start, size = random.choice([entry for entry in entries[1:] if entry[1] > _HEADER_BYTES + count])
    position = start + random.integers(_HEADER_BYTES, size - count)
    data = bytearray(encode.read_bytes())
    data[position : position + count] = random.bytes(count)
    copy = encode.with_stem("spoilt")
    copy.write_bytes(data)
    return copy


def trial(source: Path, damaged: Path) -> tuple[bool, float, float]:
    """Whether one thread reports damage, and the scores on one thread and on many."""
    one, many = (score(source, damaged, threads=threads, offset=0, shortest=True) for threads in (1, _THREADS))
    return one.distorted.damaged_frames > 0, one.score, many.score


def row(name: str, trials: list[tuple[bool, float, float]]) -> list[str]:
    reported, one, many = np.transpose(trials)
    moves = np.abs(many - one)
    moved = moves[moves > 0]
    sizes = [f"{np.median(moved):.2f}", f"{moved.max():.2f}"] if moved.size else ["", ""]
    return [name, str(len(trials)), str(int(reported.sum())), str(moved.size), *sizes]


@click.command()
@click.argument("clips", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--trials", type=click.IntRange(1), default=20, show_default=True, help="For each clip and codec.")
def main(clips: tuple[Path, ...], trials: int) -> None:
    """Each trial spoils one packet of an encode, and scores it on 1 thread and on 16."""
    found: dict[str, list[tuple[bool, float, float]]] = {name: [] for name in _ENCODERS}
    for number, clip in enumerate(clips):
        with TemporaryDirectory() as folder:
            source = ffmpeg(Path(folder, "source.y4m"), "-i", clip, *_SHAPE)
            for name, arguments in _ENCODERS.items():
                encode = ffmpeg(Path(folder, f"{name}.mp4"), "-i", source, *arguments)
                for seed in range(number * trials, (number + 1) * trials):
                    try:
                        found[name].append(trial(source, spoilt(encode, seed)))
                    except InputError as error:
                        click.echo(f"{clip.name}, {name}, seed {seed} is refused: {error}", err=True)
    titles = ["", "Trials", "Reported as damaged", "Score moved", "Median move", "Largest"]
    click.echo(figures.table([titles, *(row(name, each) for name, each in found.items())]), nl=False)


if __name__ == "__main__":
    main()
