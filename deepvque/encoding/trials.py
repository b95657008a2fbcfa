"""Encoding and scoring at one CRF: samples of a master, or all of it."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count, groupby
from operator import itemgetter
from pathlib import Path
from typing import IO, Any, NamedTuple

import av
import numpy as np

from deepvque.encoding import sampling
from deepvque.encoding.recipe import Recipe
from deepvque.encoding.writing import copying, encoding, write_encode
from deepvque.errors import InputError
from deepvque.files import naming_failures
from deepvque.model import Model
from deepvque.scoring.measuring import Progress
from deepvque.scoring.result import Result
from deepvque.scoring.score import score
from deepvque.video.frame import Format
from deepvque.video.tags import LUMA_WEIGHTS

_AS_THEY_ARE: dict[str, Any] = {"offset": 0, "shift": (0, 0), "fields": "stored"}
_CHECKED_FRAMES = 2


@dataclass(frozen=True)
class Trial:
    """What one CRF gives the whole video. With `samples`, it is predicted from that many; with 0, it is measured."""

    crf: float
    score: float
    worst_scene: float | None  # its score; samples cannot tell
    bitrate: float  # in bits a second, of the video alone
    size_bytes: int  # likewise
    samples: int


class Whole(NamedTuple):
    trial: Trial
    result: Result
    file: IO[bytes]


class _Sample(NamedTuple):
    loss: float
    seconds: float
    frames: int
    frame_bytes: float
    source_frame_bytes: float


class TrialRunner:
    """`scoring` has the keywords of `score`. Whole encodes last until `files` or they themselves are closed."""

    def __init__(
        self, recipe: Recipe, model: Model, files: ExitStack, progress: Progress | None, **scoring: Any
    ) -> None:
        self.recipe = recipe
        self.best_score = sampling.best_score(model)
        self.worse = -1 if model.description.scale.higher_is_better else 1
        self._model = model
        self._files = files
        self._progress = progress or (lambda done, total: None)
        self._scoring = scoring
        self._samples: dict[tuple[float, range], _Sample] = {}

    def loss(self, value: float) -> float:
        """How far a score is from the best."""
        return self.worse * (value - self.best_score)

    def score_at(self, loss: float) -> float:
        return self.best_score + self.worse * loss

    def check(self, crf: float) -> None:
        """Before any long work: the encoder takes the settings, and the container the sound."""
        with _nameless_file() as file:
            write_encode(file, self.recipe, crf, lambda: None, _CHECKED_FRAMES)

    def whole(self, crf: float) -> Whole:
        recipe = self.recipe
        steps = 2 * recipe.master.frame_count  # each frame is encoded, and then scored
        encoded = count(1)
        # The output's disk has room for it, which the one for temporary files may not.
        file: Any = self._files.enter_context(_nameless_file(recipe.output.parent if recipe.is_kept else None))
        file.raw.name = str(recipe.output) if recipe.is_kept else "the encode"  # for the scorer's messages
        writer = write_encode(file, recipe, crf, lambda: self._progress(next(encoded), steps))
        result = self._score(
            recipe.master.path,
            file,
            crop=recipe.source_crop,
            progress=lambda done, _: self._progress(writer.frames + done, steps),
        )
        size = sum(writer.packet_bytes)
        worst = max((scene.score for scene in result.scenes), key=self.loss)
        return Whole(Trial(crf, result.score, worst, 8 * size / writer.seconds, size, samples=0), result, file)

    def sampled(self, crf: float, stretches: Sequence[range]) -> Trial:
        master = self.recipe.master
        missing = [stretch for stretch in stretches if (crf, stretch) not in self._samples]
        total = sum(map(len, missing))
        done = count(1)

        def counted(pairs: Iterable[tuple[range, av.VideoFrame]]) -> Iterator[av.VideoFrame]:
            for _, frame in pairs:
                yield frame
                self._progress(next(done), total)

        with master.opened() as reading:
            for stretch, pairs in groupby(reading.stretches(missing), itemgetter(0)):
                self._samples[crf, stretch] = self._sample(crf, stretch, counted(pairs))
        samples = [self._samples[crf, stretch] for stretch in stretches if (crf, stretch) in self._samples]
        if not samples:
            raise InputError(f"{master.name} has fewer frames than it seems to; use an undamaged copy")
        losses, seconds, frames, frame_bytes, source_frame_bytes = zip(*samples, strict=True)
        # Where the samples are busier or calmer than the rest, the source's own bytes show it.
        mean_bytes = float(np.mean(frame_bytes) * np.mean(master.frame_bytes) / np.mean(source_frame_bytes))
        value = self.score_at(sampling.pooled_loss(self._model, losses, seconds))
        bitrate = 8 * mean_bytes * sum(frames) / sum(seconds)
        return Trial(crf, value, None, bitrate, round(mean_bytes * master.frame_count), len(samples))

    def _sample(self, crf: float, stretch: range, frames: Iterable[av.VideoFrame]) -> _Sample:
        with _nameless_file() as original, _nameless_file() as encode:
            with copying(original, self.recipe) as copier, encoding(encode, self.recipe, crf) as writer:
                for frame in frames:
                    copier.add(frame)
                    writer.add(frame)
            part = sampling.scored_part(writer.frames)
            options = _AS_THEY_ARE | _colour_options(self.recipe.master.format)
            result = self._score(original, encode, start=part.start, frames=len(part), **options)
        frame_bytes = sampling.frame_bytes_of(writer.packet_bytes)
        source_bytes = float(np.mean(self.recipe.master.frame_bytes[stretch.start : stretch.stop]))
        return _Sample(max(self.loss(result.score), 0), writer.seconds, writer.frames, frame_bytes, source_bytes)

    def _score(self, reference: Path | IO[bytes], distorted: IO[bytes], **options: Any) -> Result:
        return score(reference, distorted, model=self._model, **self._scoring, **options)


def _colour_options(form: Format) -> dict[str, str | None]:
    """In place of the tags that a sample's copy lacks."""
    return {
        "reference_range": form.range,
        "reference_matrix": form.matrix if form.matrix in LUMA_WEIGHTS else None,
        "reference_primaries": form.primaries,
        "reference_transfer": form.transfer,
        "distorted_transfer": form.transfer,
    }


@contextmanager
def _nameless_file(folder: Path | None = None) -> Iterator[IO[bytes]]:
    """The system removes it when it is closed or the process ends, even by a kill."""
    with naming_failures(folder or Path(tempfile.gettempdir()), "\0"), tempfile.TemporaryFile(dir=folder) as file:
        yield file
