"""What any quality score should get right, on clips of your choice: python -m eval.accuracy.laws CLIP..."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

import deepvque
from deepvque.cli import figures
from eval.accuracy import blind_spots
from eval.accuracy.blind_spots import Footage
from eval.footage import ffmpeg

# An ffmpeg filter, and the most that its result may score on a bright, colourful, detailed clip.
CEILINGS = {
    "black": ("lutyuv=16:128:128", 10),
    "very heavy noise": ("noise=alls=90:allf=t", 30),
    "colour removed": ("hue=s=0", 80),
    "U and V swapped": ("swapuv", 70),
    "flicker of 6%": ("lutyuv=y=val*0.94:enable='mod(n,2)'", 80),
    "solid square": ("drawbox=iw*0.4:ih*0.4:ih*0.13:ih*0.13:gray:fill", 90),
    "16 luma levels": ("lutyuv=y=floor(val/16)*16+8", 85),
    "half size and back": ("scale=iw/2:ih/2,scale=iw*2:ih*2", 95),
}
CEILING_THROUGH_90_LINES = 25  # of a source with 720 lines or more
ENHANCEMENTS = "unsharp=5:5:0.5", "unsharp=5:5:1", "unsharp=9:9:0.7", "eq=contrast=1.05", "eq=contrast=1.2"
# The most points by which a change that improves nothing may move a score.
MAX_GAIN = 1
MAX_CHANGE_WHEN_SHIFTED = 1
MAX_CHANGE_WHEN_DOUBLED = 5


class Trial:
    """A clip's first frames, and the scores of damaged copies."""

    def __init__(self, clip: Path, folder: Path, frames: int = 24) -> None:
        self._folder = folder
        self._made = 0
        self.source = self.copy(clip, "-frames:v", str(frames), "-pix_fmt", "yuv420p")

    def copy(self, video: Path, *arguments: str, suffix: str = "y4m") -> Path:
        self._made += 1
        return ffmpeg(self._folder / f"{self._made}.{suffix}", "-i", video, "-an", *arguments)

    def encoded(self, crf: int, scale: float = 1) -> Path:
        size = f"scale=trunc(iw*{scale}/2)*2:trunc(ih*{scale}/2)*2"
        return self.copy(
            self.source, "-vf", size, "-c:v", "libx264", "-preset", "veryfast", "-crf", str(crf), suffix="mp4"
        )

    def score(self, distorted: Path) -> float:
        return deepvque.score(self.source, distorted).score

    def filtered_score(self, filters: str, video: Path | None = None) -> float:
        return self.score(self.copy(video or self.source, "-vf", filters))

    def footage(self, lines: int | None = None) -> Footage:
        """To change sample by sample: the clip, or two of its frames at so many lines."""
        video = self.copy(self.source, "-frames:v", "2", "-vf", f"scale=-4:{lines}") if lines else self.source
        folder = self._folder / f"footage {lines}"
        folder.mkdir(exist_ok=True)
        return Footage(blind_spots.read_planes(video), folder)

    def score_through_90_lines(self) -> float:
        return self.filtered_score("scale=-2:90")

    def gain_from_enhancing(self, rungs: Iterable[tuple[int, int]] = ((28, 1), (36, 1), (23, 2))) -> float:
        """Each rung is a CRF, and how many times smaller the encode is until the player upscales it."""
        encodes = [self.copy(self.encoded(crf, 1 / n), "-vf", f"scale=iw*{n}:ih*{n}") for crf, n in rungs]
        return max(
            max(self.filtered_score(each, encode) for each in ENHANCEMENTS) - self.score(encode) for encode in encodes
        )

    def change_when_doubled(self) -> float:
        encode = self.encoded(32)
        doubled = [self.copy(video, "-vf", "scale=iw*2:ih*2") for video in (self.source, encode)]
        return abs(deepvque.score(*doubled).score - self.score(encode))

    def change_when_shifted(self) -> float:
        """Of both videos against the encoder's grid of cells."""
        encode = self.encoded(36)
        scores = []
        for shift in (0, 2, 4, 6):
            crop = f"crop=iw-6:ih-6:{shift}:{shift},pad=iw+6:ih+6"
            scores.append(deepvque.score(*(self.copy(video, "-vf", crop) for video in (self.source, encode))).score)
        return max(scores) - min(scores)


def figures_of(trial: Trial) -> dict[str, float]:
    """By a title that ends with the limit, where there is one."""
    found = {
        "identical (100)": trial.score(trial.source),
        f"gain from enhancing ({MAX_GAIN})": trial.gain_from_enhancing(),
        f"change when doubled ({MAX_CHANGE_WHEN_DOUBLED})": trial.change_when_doubled(),
        f"change when shifted ({MAX_CHANGE_WHEN_SHIFTED})": trial.change_when_shifted(),
    }
    for name, (filters, ceiling) in CEILINGS.items():
        found[f"{name} ({ceiling})"] = trial.filtered_score(filters)
    found |= _blind_spot_figures(trial)
    for crf in 12, 18, 23, 28, 33, 38, 45, 51:
        found[f"x264 CRF {crf}"] = trial.score(trial.encoded(crf))
    for scale in 2 / 3, 1 / 2, 1 / 3:
        found[f"CRF 12 at {scale:.2f} size"] = trial.score(trial.encoded(12, scale))
    return found


def _blind_spot_figures(trial: Trial) -> dict[str, float]:
    footage = trial.footage()
    flicker = [footage.flicker_scores(period) for period in (1, 2, 3, 4, 6, 8)]
    full_hd = trial.footage(1080)
    lines = full_hd.line_scores()
    around_ruin = footage.scores_around_ruin(11)
    return {
        f"through 90 lines ({CEILING_THROUGH_90_LINES})": trial.score_through_90_lines(),
        f"brightness steps: highest ({blind_spots.FLICKER_CEILING})": max(map(max, flicker)),
        f"  spread by phase ({blind_spots.MAX_SPREAD})": max(map(np.ptp, flicker)),
        f"lines: highest ({blind_spots.LINES_CEILING})": max(lines),
        f"  spread by place ({blind_spots.MAX_SPREAD})": np.ptp(lines),
        "  in chroma": max(full_hd.line_scores(plane=1)),
        "  at 2160p": max(trial.footage(2160).line_scores(places=3)),
        "a ruined frame": around_ruin[11],
        "  the next": around_ruin[12],
        "  the lowest of the others (100)": np.delete(around_ruin, [11, 12]).min(),
        "cost of pulsing (over 0)": footage.cost_of_pulsing(),
        "gain from other grain (over 0)": footage.gain_from_other_grain(),
    }


def gradient_rows() -> list[list[str]]:
    rows = [["gradient", "steps of 2", "dithered", "8-bit encode", "10-bit encode"]]
    for lines, lowest, highest in (1080, 20, 60), (1080, 60, 200), (720, 150, 180), (360, 30, 90):
        smooth = blind_spots.gradient(lines, lowest, highest)
        with TemporaryDirectory() as folder:
            scores = (
                *blind_spots.banded_and_dithered(smooth, Path(folder)),
                *blind_spots.encoded_at_depths(smooth, Path(folder)),
            )
        rows.append([f"{lines}p, {lowest} to {highest}", *(f"{score:.1f}" for score in scores)])
    return rows


@click.command()
@click.argument("clips", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(clips: tuple[Path, ...]) -> None:
    columns = []
    for clip in clips:
        with TemporaryDirectory() as folder:
            columns.append(figures_of(Trial(clip, Path(folder))))
    rows = [[title, *(f"{column[title]:.1f}" for column in columns)] for title in columns[0]]
    click.echo(figures.table([["(limit)", *(clip.stem for clip in clips)], *rows]))
    click.echo(figures.table(gradient_rows()), nl=False)


if __name__ == "__main__":
    main()
