"""Scoring several encodes of one source, which is decoded and encoded once for all of them."""

import csv
import io
import json
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Unpack

from deepvque.errors import InputError
from deepvque.model import Model, load_model
from deepvque.scoring.devices import AUTO, choose_device, extractor_of
from deepvque.scoring.measuring import Features, Progress, features_of, measure, meter_of, thread_count, thread_pool
from deepvque.scoring.result import Result
from deepvque.scoring.score import STANDARD_DISTANCE, scorer
from deepvque.tables import as_text_cell
from deepvque.video import PairedVideos, Source, VideoOptions
from deepvque.video.paired import SharedReference, share_reference
from deepvque.video.read.probing import bitrate, files_behind, is_on_disk, is_raw, regular_file
from deepvque.video.read.sources import name_of, path_of

ENCODES_AT_ONCE = 12  # each has a decoder and its frames in memory; more take another pass over the reference


@dataclass(frozen=True)
class Rung:
    """One encode. It has a `result`, or else an `error` that says why not."""

    name: str
    result: Result | None
    error: str | None
    file: Path | None  # None for a pipe, an array or numbered pictures
    size_bytes: int | None = None  # of all its files; None for a pipe, an array or a failed encode

    @cached_property
    def bitrate(self) -> float | None:
        """Bits a second of the file's whole video stream. None for a picture, raw video or a failed encode."""
        return bitrate(self.file) if self.file and self.result else None

    def to_json(self) -> str:
        if self.result:
            return self.result.to_json()
        return json.dumps({"score": None, "distorted": {"name": self.name}, "error": self.error})


def frames_csv(rungs: Sequence[Rung]) -> str:
    """A row for each frame of each encode that has a result, with the encode's name first."""
    tables = [(rung.name, [*csv.reader(rung.result.to_csv().splitlines())]) for rung in rungs if rung.result]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerows(["distorted", *rows[0]] for _, rows in tables[:1])
    writer.writerows([as_text_cell(name), *row] for name, rows in tables for row in rows[1:])
    return text.getvalue()


def score_ladder(
    reference: Source,
    encodes: Iterable[Source],
    *,
    model: str | os.PathLike[str] | Model = "default",
    pool: str | None = None,
    viewing_distance: float = STANDARD_DISTANCE,
    threads: int | None = None,
    device: str = AUTO,
    progress: Progress | None = None,
    **options: Unpack[VideoOptions],
) -> list[Rung]:
    """A `Rung` for each encode, in order, with the result that `score` gives that pair under the same options."""
    if isinstance(encodes, str | os.PathLike) or hasattr(encodes, "read"):
        raise InputError("the encodes must be a list; deepvque.score takes a single one")
    encodes, model = list(encodes), load_model(model)
    to_result = scorer(model, pool, viewing_distance)
    device = choose_device(device, model, encodes)
    outcomes = _Ladder(reference, encodes, model, thread_count(threads), device, progress, options).measure()
    return [_rung(encode, outcome, to_result) for encode, outcome in zip(encodes, outcomes, strict=True)]


def _rung(encode: Source, outcome: Features | InputError, to_result: Callable[[Features], Result]) -> Rung:
    name, file = name_of(encode, "distorted"), regular_file(encode)
    if isinstance(outcome, InputError):
        return Rung(name, None, str(outcome), file)
    try:
        return Rung(name, to_result(outcome), None, file, _size_bytes(encode))
    except InputError as error:  # a pooling rule may refuse these scores
        return Rung(name, None, str(error), file)


def _size_bytes(encode: Source) -> int | None:
    return sum(file.stat().st_size for file in files_behind(encode)) if is_on_disk(encode) else None


@dataclass
class _Ladder:
    reference: Source
    encodes: list[Source]
    model: Model
    threads: int
    device: str
    progress: Progress | None
    options: VideoOptions

    def __post_init__(self) -> None:
        if sum(isinstance(source, str) and source == "-" for source in (self.reference, *self.encodes)) > 1:
            raise InputError("standard input can be read only once, so it can be only one of the inputs")
        self._done, self._reporting = [0] * len(self.encodes), threading.Lock()

    def measure(self) -> list[Features | InputError]:
        if len(self.encodes) == 1:
            return [self._alone()]
        numbers = range(len(self.encodes))
        at_once = ENCODES_AT_ONCE if is_on_disk(self.reference) else len(numbers) + 1  # a pipe allows one pass only
        return [one for first in numbers[::at_once] for one in self._one_pass(numbers[first : first + at_once])]

    def _alone(self) -> Features | InputError:
        pair = self.reference, self.encodes[0]
        try:
            return measure(
                *pair, self.model, threads=self.threads, device=self.device, progress=self.progress, **self.options
            )
        except InputError as error:
            return error

    def _one_pass(self, numbers: range) -> list[Features | InputError]:
        """Each encode is paired on a thread of its own, so that it may look ahead, lag or fail without the others."""
        from deepvque.features.cpu.extractor import Extractor  # late, so that a lone pair decodes while Numba loads
        from deepvque.features.cpu.sharing import SharingExtractor

        extractor = extractor_of(self.model, self.device)
        sharing = SharingExtractor(extractor) if isinstance(extractor, Extractor) else None

        def follow(number: int, place: SharedReference) -> Features | InputError:
            try:
                with PairedVideos(self.reference, self.encodes[number], shared=place, **self.options) as pairs:
                    shared = (lambda volume: sharing.measure(volume, pairs.reference_form)) if sharing else None
                    meter = meter_of(self.model, self.device, measuring, (self.threads - 1) // len(numbers), shared)
                    return features_of(pairs, meter, partial(self._report, number))
            except InputError as error:
                return InputError(str(error))  # without the traceback, which holds frames
            finally:
                place.frames.stop()

        any_raw = any(is_raw(path) for path in map(path_of, self.encodes) if path)
        places = share_reference(self.reference, len(numbers), self.threads, self.options, any_encode_is_raw=any_raw)
        try:
            with thread_pool(self.threads) as measuring, thread_pool(len(numbers)) as pairing:
                return list(pairing.map(follow, numbers, places))
        finally:
            for place in places:
                place.frames.stop()

    def _report(self, number: int, done: int, expected: int | None) -> None:
        with self._reporting:
            self._done[number] = done
            if self.progress:
                self.progress(sum(self._done), expected and expected * len(self._done))
