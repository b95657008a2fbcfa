"""How well shots are found in real clips that are joined end to end: python -m eval.accuracy.cuts CLIP..."""

from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path

import av
import click
import numpy as np

from deepvque.cli import figures
from deepvque.cli.options import EXISTING_FILE
from deepvque.video import PairedVideos

_WIDTH, _HEIGHT = 384, 216
_FRAMES = 48  # of each clip, at most
_FPS = 30
_FLASH_GAINS = (40,), (4,), (40, 40, 40), (4, 4), (40, 8, 4, 2, 1.4)  # of the light in each frame; 40 leaves only white
_FADE_FRAMES = 6, 12, 20

Shots = list[np.ndarray]  # each is (frames, height, width) of grey levels
Edit = Callable[[Shots], Shots]  # a cut is to be found between the shots that it gives, and nowhere else


def grey_frames(clip: Path) -> np.ndarray:
    """Pixels are picked and not averaged, so that they are as noisy as the clip's own."""
    with av.open(clip) as container:
        frames = islice(container.decode(video=0), _FRAMES)
        small = (frame.reformat(_WIDTH, _HEIGHT, "gray", interpolation="POINT") for frame in frames)
        return np.array([frame.to_ndarray() for frame in small])


def letterboxed(shots: Shots) -> Shots:
    bar = _HEIGHT // 8
    return [np.pad(shot[:, bar:-bar], [(0, 0), (bar, bar), (0, 0)]) for shot in shots]


def on_threes(shots: Shots) -> Shots:
    return [shot[::3].repeat(3, axis=0) for shot in shots]


def reframed(shots: Shots) -> Shots:
    """Each clip cuts to a closer view of itself, with the same light and motion."""
    rows, columns = (np.arange(side) * 2 // 3 + side // 6 for side in (_HEIGHT, _WIDTH))
    halves = (np.array_split(shot, 2) for shot in shots)
    return [part for first, second in halves for part in (first, second[:, rows][:, :, columns])]


def flashing(shots: Shots) -> Shots:
    flashed = [shot.copy() for shot in shots]
    for shot, gains in zip(flashed, cycle(_FLASH_GAINS)):
        for frame, gain in zip(shot[len(shot) // 2 :], gains, strict=False):
            frame[:] = np.minimum(gain * (frame + 8.0) - 8, 255)
    return flashed


def fading(shots: Shots) -> Shots:
    faded = []
    for number, shot in enumerate(shots):
        to_an_end = np.minimum(np.arange(len(shot)), np.arange(len(shot))[::-1])
        light = np.minimum(to_an_end / _FADE_FRAMES[number % len(_FADE_FRAMES)], 1)
        faded.append((shot * light[:, None, None]).astype(np.uint8))
    return [np.concatenate(faded)]


def dissolving(shots: Shots) -> Shots:
    parts = [shots[0]]
    for number, shot in enumerate(shots[1:]):
        count = min(_FADE_FRAMES[number % len(_FADE_FRAMES)], len(parts[-1]), len(shot) // 2)
        share = np.linspace(0, 1, count + 2)[1:-1, None, None]
        mixed = (parts[-1][-count:] * (1 - share) + shot[:count] * share).astype(np.uint8)
        parts[-1:] = parts[-1][:-count], mixed, shot[count:]
    return [np.concatenate(parts)]


EDITS: dict[str, Edit] = {
    "Plain cuts": lambda shots: shots,
    "Between black bars": letterboxed,
    "Each picture three times": on_threes,
    "Also to a closer view": reframed,
    "A flash in each shot": flashing,
    "Fades through black": fading,
    "Dissolves": dissolving,
}


def found_cuts(shots: Shots) -> set[int]:
    def frames() -> Iterator[np.ndarray]:
        return (frame for shot in shots for frame in shot)

    with PairedVideos(frames(), frames(), fps=_FPS, offset=0, shift=(0, 0), fields="stored") as videos:
        for _ in videos:
            pass
        return set(videos.report.cuts)


@click.command()
@click.argument("clips", nargs=-1, required=True, type=EXISTING_FILE)
def main(clips: tuple[Path, ...]) -> None:
    """A cut counts as found only at its very frame. One that a clip has of its own counts as false."""
    shots = list(map(grey_frames, clips))
    rows = [["Edit", "Cuts", "Found", "False"]]
    for name, edit in EDITS.items():
        edited = edit(shots)
        true = set(np.cumsum([len(shot) for shot in edited[:-1]]).tolist())
        found = found_cuts(edited)
        rows.append([name, *(str(len(cuts)) for cuts in (true, found & true, found - true))])
    click.echo(figures.table(rows), nl=False)


if __name__ == "__main__":
    main()
