"""Scoring several encodes of one source, which is decoded and encoded once for all of them."""

import csv
import io
import json
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Unpack

from deepvque.devices import AUTO, choose_device, extractor_of
from deepvque.errors import InputError
from deepvque.measuring import Features, Progress, features_of, measure, meter_of, thread_count, thread_pool
from deepvque.model import Model, load_model
from deepvque.result import Result
from deepvque.scoring import STANDARD_DISTANCE, scorer
from deepvque.spreadsheets import as_text_cell
from deepvque.video import PairedVideos, Source, VideoOptions
from deepvque.video.paired import SharedReference, share_reference
from deepvque.video.probing import bitrate, is_raw, regular_file
from deepvque.video.sources import name_of

ENCODES_AT_ONCE = 12  # each has a decoder and its frames in memory; more take another pass over the reference


@dataclass(frozen=True)
class Rung:
    """One encode. It has a `result`, or else an `error` that says why not."""

    name: str
    result: Result | None
    error: str | None
    file: Path | None  # None for a pipe or an array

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
    outcomes = _measure_all(reference, encodes, model, threads=threads, device=device, progress=progress, **options)
    return [_rung(encode, outcome, to_result) for encode, outcome in zip(encodes, outcomes, strict=True)]


def _rung(encode: Source, outcome: Features | InputError, to_result: Callable[[Features], Result]) -> Rung:
    name, file = name_of(encode, "distorted"), regular_file(encode)
    if isinstance(outcome, InputError):
        return Rung(name, None, str(outcome), file)
    try:
        return Rung(name, to_result(outcome), None, file)
    except InputError as error:  # a pooling rule may refuse these scores
        return Rung(name, None, str(error), file)


def _measure_all(
    reference: Source,
    encodes: Sequence[Source],
    model: Model,
    *,
    threads: int | None,
    device: str,
    progress: Progress | None = None,
    **options: Unpack[VideoOptions],
) -> list[Features | InputError]:
    threads = thread_count(threads)
    if sum(isinstance(source, str) and source == "-" for source in (reference, *encodes)) > 1:
        raise InputError("standard input can be read only once, so it can be only one of the inputs")
    if len(encodes) == 1:
        try:
            return [measure(reference, encodes[0], model, threads=threads, device=device, progress=progress, **options)]
        except InputError as error:
            return [error]
    at_once = ENCODES_AT_ONCE if regular_file(reference) else max(len(encodes), 1)  # a pipe allows one pass only
    tally = _Tally(len(encodes), progress)
    numbered = list(enumerate(encodes))
    any_raw = any(is_raw(file) for encode in encodes if (file := regular_file(encode)))
    passes = (numbered[first : first + at_once] for first in range(0, len(encodes), at_once))
    return [
        one for some in passes for one in _one_pass(reference, some, model, threads, device, tally, options, any_raw)
    ]


class _Tally:
    """Adds up the progress of encodes that report from their own threads."""

    def __init__(self, encodes: int, progress: Progress | None) -> None:
        self._done, self._progress, self._lock = [0] * encodes, progress, threading.Lock()

    def report(self, number: int, done: int, expected: int | None) -> None:
        with self._lock:
            self._done[number] = done
            if self._progress:
                self._progress(sum(self._done), expected and expected * len(self._done))


def _one_pass(
    reference: Source,
    encodes: list[tuple[int, Source]],
    model: Model,
    threads: int,
    device: str,
    tally: _Tally,
    options: VideoOptions,
    any_raw: bool,
) -> list[Features | InputError]:
    """Each encode is paired on a thread of its own, so that it may look ahead, lag or fail without the others."""
    from deepvque.features.extractor import Extractor  # late, so that a lone pair decodes while Numba loads
    from deepvque.features.sharing import SharingExtractor

    extractor = extractor_of(model, device)
    sharing = SharingExtractor(extractor) if isinstance(extractor, Extractor) else None

    def follow(numbered: tuple[int, Source], place: SharedReference) -> Features | InputError:
        number, encode = numbered
        try:
            with PairedVideos(reference, encode, shared=place._replace(any_encode_is_raw=any_raw), **options) as pairs:
                meter = meter_of(model, device, measuring, ahead=(threads - 1) // len(encodes))
                if sharing:
                    meter = replace(
                        meter, measure_all=lambda volumes: [sharing.measure(v, pairs.reference_form) for v in volumes]
                    )
                return features_of(pairs, meter, partial(tally.report, number))
        except InputError as error:
            return InputError(str(error))  # without the traceback, which holds frames
        finally:
            place.frames.stop()

    places = share_reference(reference, len(encodes), threads=threads, **options)
    try:
        with thread_pool(threads) as measuring, thread_pool(len(encodes)) as pairing:
            return list(pairing.map(follow, encodes, places))
    finally:
        for place in places:
            place.frames.stop()
