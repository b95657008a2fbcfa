"""What any quality score should get right, on clips of your choice: python -m eval.accuracy.laws CLIP..."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import click

import deepvque
from eval.speed.timing import ffmpeg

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
ENHANCEMENTS = "unsharp=5:5:0.5", "unsharp=5:5:1", "unsharp=9:9:0.7", "eq=contrast=1.05", "eq=contrast=1.2"
MAX_GAIN, MAX_CHANGE_WHEN_DOUBLED = 1, 5


class Trial:
    """A clip's first frames, and the scores of damaged copies."""

    def __init__(self, clip: Path, folder: Path, frames: int = 24) -> None:
        self._folder, self._made = folder, 0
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
        encode, scores = self.encoded(36), []
        for shift in (0, 2, 4, 6):
            crop = f"crop=iw-6:ih-6:{shift}:{shift},pad=iw+6:ih+6"
            scores.append(deepvque.score(*(self.copy(video, "-vf", crop) for video in (self.source, encode))).score)
        return max(scores) - min(scores)


@click.command()
@click.argument("clips", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(clips: tuple[Path, ...]) -> None:
    rows: dict[str, list[float]] = {}
    for clip in clips:
        with TemporaryDirectory() as folder:
            trial = Trial(clip, Path(folder))
            figures = {
                "identical (100)": trial.score(trial.source),
                f"gain from enhancing ({MAX_GAIN})": trial.gain_from_enhancing(),
                **{
                    f"{name} ({ceiling})": trial.filtered_score(filters)
                    for name, (filters, ceiling) in CEILINGS.items()
                },
                f"change when doubled ({MAX_CHANGE_WHEN_DOUBLED})": trial.change_when_doubled(),
                "change when shifted": trial.change_when_shifted(),
                **{f"x264 CRF {crf}": trial.score(trial.encoded(crf)) for crf in (12, 18, 23, 28, 33, 38, 45, 51)},
                **{
                    f"CRF 12 at {scale:.2f} size": trial.score(trial.encoded(12, scale))
                    for scale in (2 / 3, 1 / 2, 1 / 3)
                },
            }
        for name, figure in figures.items():
            rows.setdefault(name, []).append(figure)
    click.echo(f"{'(limit)':28}" + "".join(f"{clip.stem[:14]:>16}" for clip in clips))
    for name, row in rows.items():
        click.echo(f"{name:28}" + "".join(f"{figure:16.1f}" for figure in row))


if __name__ == "__main__":
    main()
