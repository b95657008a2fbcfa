"""Whether stalls are found in streaming sessions, made as the designers of viewing tests render them.

python -m eval.accuracy.sessions --data D --work W
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import av
import click
import numpy as np

import deepvque
from deepvque.cli.options import EXISTING_FOLDER
from deepvque.scoring.playback import FREE_OPENING_SECONDS, Interruption, Played
from deepvque.video import PairedVideos
from eval.accuracy.alignment import clips, x264
from eval.footage import ffmpeg

WIDTH, HEIGHT = 320, 180
SECONDS = 8
SESSIONS_A_SOURCE = 5
RATES = 24, 30, 25, 30, 60
RUNGS = (180, 22), (120, 33), (72, 38), (40, 36)  # lines and CRF; the last is to the source as 240p is to 1080p
CHUNK_SECONDS = 2
STALL_SECONDS = 0.5, 0.8, 1, 1.5, 2, 4
LOOKS = "held", "held", "spinner", "dimmed"
OPENING_LOOKS = "held", "spinner", "dimmed", "black", "black with a spinner"
RIGHT_SECONDS = 0.15  # by which a stall's length may be off
RIGHT_PLACE_SECONDS = 0.25
_LOSSLESS = "-c:v", "libx264", "-preset", "ultrafast", "-qp", "0"
_BLACK, _WHITE, _NO_COLOUR = 16, 235, 128


@dataclass(frozen=True)
class Session:
    reference: Path
    distorted: Path
    fps: int
    stalls: dict[int, int]  # the source frame that each comes before, and its frames; a free wait is left out
    recipe: str


def decoded(path: Path) -> np.ndarray:
    """The planes of each frame, one under the other."""
    with av.open(path) as container:
        frames = container.decode(video=0)
        return np.array([frame.reformat(WIDTH, HEIGHT, "yuv420p").to_ndarray() for frame in frames])


def encoded(path: Path, frames: np.ndarray, fps: int, *encoder: str) -> Path:
    raw = path.with_suffix(".yuv")
    frames.tofile(raw)
    ffmpeg(path, "-s", f"{WIDTH}x{HEIGHT}", "-r", str(fps), "-i", raw, "-threads", "1", *encoder)
    raw.unlink()
    return path


def source_of(number: int, data: Path, work: Path) -> tuple[Path, int, list[int]]:
    """Clips one after the other, its rate, and the frames that follow a cut."""
    rng, fps = np.random.default_rng([0, number]), RATES[number % len(RATES)]
    folders = [clips(data, "sources"), clips(data, "konvid")]
    shots: list[Path] = []
    starts = [0]
    while starts[-1] < SECONDS * fps:
        folder = folders[rng.integers(len(folders))]
        clip = folder.pop(rng.integers(len(folder)))
        small = "-an", "-vf", f"scale={WIDTH}:{HEIGHT},setsar=1,format=yuv420p", "-fps_mode", "passthrough"
        shots.append(ffmpeg(work / f"{clip.stem}.mp4", "-i", clip, *small, *_LOSSLESS))
        with av.open(shots[-1]) as container:
            starts.append(starts[-1] + container.streams.video[0].frames)
    path = work / f"source-{number}.mp4"
    if not path.exists():
        encoded(path, np.concatenate(list(map(decoded, shots)))[: SECONDS * fps], fps, *x264(12).split())
    return path, fps, starts[1:-1]


@lru_cache(maxsize=len(RUNGS))
def rung_of(source: Path, fps: int, rung: int) -> np.ndarray:
    lines, crf = RUNGS[rung]
    options = f"-vf scale=-2:{lines} -threads 1 -g {CHUNK_SECONDS * fps} {x264(crf)}".split()
    return decoded(ffmpeg(source.with_stem(f"{source.stem}-{lines}p"), "-i", source, *options))


def waiting(picture: np.ndarray, count: int, look: str, fps: int) -> np.ndarray:
    frames = picture[None].repeat(count, axis=0)
    if look.startswith("black"):
        frames[:, :HEIGHT], frames[:, HEIGHT:] = _BLACK, _NO_COLOUR
    if look == "dimmed":
        frames[:, :HEIGHT] = (frames[:, :HEIGHT].astype(int) + _BLACK) // 2
    if look not in ("held", "black"):
        ring = np.arange(WIDTH) - WIDTH / 2 + 1j * (np.arange(HEIGHT)[:, None] - HEIGHT / 2)
        is_on_ring = np.abs(np.abs(ring) - HEIGHT / 14) < HEIGHT / 80
        for step, frame in enumerate(frames):
            is_lit = (np.angle(ring) / (2 * np.pi) - step / fps) % 1 < 0.6  # it turns once a second
            frame[:HEIGHT][is_on_ring & is_lit] = _WHITE
    return frames


def session_of(seed: int, data: Path, work: Path) -> Session:
    reference, fps, cuts = source_of(seed // SESSIONS_A_SOURCE, data, work)
    rng, chunk_frames, count = np.random.default_rng([1, seed]), CHUNK_SECONDS * fps, SECONDS * fps
    rungs = rng.integers(len(RUNGS), size=SECONDS // CHUNK_SECONDS)
    places = [0] if rng.random() < 0.5 else []
    for _ in range(rng.integers(0 if places else 1, 4)):
        switch, anywhere = chunk_frames * rng.integers(1, len(rungs)), rng.integers(1, count)
        place = int(rng.choice([switch, switch, anywhere, rng.choice(cuts or [int(anywhere)])]))
        if all(abs(place - other) >= fps / 2 for other in places):
            places.append(place)
    stalls = {place: round(rng.choice(STALL_SECONDS) * fps) for place in sorted(places)}
    opening_look, look, crf = rng.choice(OPENING_LOOKS), rng.choice(LOOKS), rng.choice([14, 20, 28])
    path = work / f"session-{seed}.mp4"
    if not path.exists():
        played = np.array([rung_of(reference, fps, rungs[index // chunk_frames])[index] for index in range(count)])
        parts = []
        for index, picture in enumerate(played):
            if index in stalls:
                parts.append(waiting(played[max(index - 1, 0)], stalls[index], look if index else opening_look, fps))
            parts.append(picture[None])
        encoded(path, np.concatenate(parts), fps, *x264(crf).split())
    opening = f"opens {opening_look}, " if 0 in stalls else ""
    if stalls.get(0, fps) <= FREE_OPENING_SECONDS * fps:
        del stalls[0]
    return Session(reference, path, fps, stalls, f"{fps} fps, rungs {rungs}, {opening}{look}, CRF {crf}")


def interruptions_of(session: Session) -> tuple[Interruption, ...]:
    with PairedVideos(session.reference, session.distorted, follows_playback=True) as pairs:
        rows = np.array([(pair.index, pair.seconds, *pair.showing) for pair in pairs], float)
    return Played(rows[:, 2:]).interruptions(rows[:, 0], rows[:, 1])


def faults_of(session: Session, found: tuple[Interruption, ...]) -> Iterator[str]:
    stalls = [one for one in found if one.kind == "stall"]
    if len(stalls) < len(found):
        yield "a freeze"
    if len(stalls) != len(session.stalls):
        yield "another number of stalls"
        return
    pairs = list(zip(stalls, session.stalls.items(), strict=True))
    if any(abs(stall.seconds - frames / session.fps) > RIGHT_SECONDS for stall, (_, frames) in pairs):
        yield "a wrong length"
    if any(abs(stall.frame + 1 - place) > RIGHT_PLACE_SECONDS * session.fps for stall, (place, _) in pairs):
        yield "a wrong place"


@click.command()
@click.option("--data", required=True, type=EXISTING_FOLDER, help="Has the folders sources and konvid.")
@click.option("--work", required=True, type=click.Path(file_okay=False, path_type=Path), help="Keeps the videos.")
@click.option("--seeds", nargs=2, default=(1000, 1080), show_default=True, help="The first, and one past the last.")
def main(data: Path, work: Path, seeds: tuple[int, int]) -> None:
    work.mkdir(parents=True, exist_ok=True)
    errors, refused, right = [], 0, 0
    for seed in range(*seeds):
        session = session_of(seed, data, work)
        made = f"  {seed}: {session.recipe}, stalls {session.stalls}"
        try:
            found = interruptions_of(session)
        except deepvque.InputError as refusal:
            refused += 1
            click.echo(f"{made}: {refusal}")
            continue
        errors.append(abs(sum(one.seconds for one in found) - sum(session.stalls.values()) / session.fps))
        faults = list(faults_of(session, found))
        right += not faults
        if faults:
            listed = ", ".join(f"{one.kind} {one.frame + 1}: {one.seconds * session.fps:.0f}" for one in found)
            click.echo(f"{made}: {' and '.join(faults)} ({listed})")
    click.echo(f"Of {len(range(*seeds))} sessions, {refused} are refused, and {right} have every stall right.")
    close = sum(error <= RIGHT_SECONDS for error in errors)
    click.echo(
        f"The seconds of waiting are within {RIGHT_SECONDS} in {close}; "
        f"the mean error is {np.mean(errors):.2f}, and the worst {max(errors):.2f}."
    )


if __name__ == "__main__":
    main()
