"""The streaming part of scoring: paired frames go in, and a row of numbers for each frame comes out."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Unpack

import numpy as np

from deepvque.errors import InputError
from deepvque.model import Model
from deepvque.video import FramePair, PairedVideos, PairReport, Source, VideoOptions

if TYPE_CHECKING:
    from deepvque.features.backbones import BackboneExtractor
    from deepvque.features.extractor import Extractor, Measurement

Progress = Callable[[int, int | None], None]  # frames done, and frames expected if that is known
Observer = Callable[[list[FramePair], "Measurement"], None]  # is shown each volume, in order

_MAX_DEFAULT_THREADS = 8  # more cost memory and gain little, because one video decodes only so fast


@dataclass(frozen=True)
class Features:
    """Each array has a row for each frame. `inputs` are the regressor's."""

    inputs: np.ndarray
    frame: np.ndarray
    time: np.ndarray
    distorted_frame: np.ndarray
    report: PairReport


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def measure(
    reference: Source,
    distorted: Source,
    model: Model,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    observe: Observer | None = None,
    **options: Unpack[VideoOptions],
) -> Features:
    threads = min(usable_cores(), _MAX_DEFAULT_THREADS) if threads is None else threads
    if threads < 1:
        raise InputError(f"threads must be 1 or more, not {threads}")
    rows, done = [], 0
    # The videos open first, so that they decode while Numba loads.
    with (
        PairedVideos(reference, distorted, threads=threads, **options) as pairs,
        closing(_measured_volumes(pairs, _extractor(model), threads)) as volumes,
    ):
        for volume, measurement in volumes:
            places = [(pair.index, pair.seconds, pair.distorted_index) for pair in volume]
            shared = np.tile(measurement.distances, (len(volume), 1))
            rows.append(np.column_stack([places, 1 - measurement.ms_ssim, shared]))
            if observe:
                observe(volume, measurement)
            done += len(volume)
            if progress:
                progress(done, pairs.expected_frames)
        table = np.concatenate(rows)
        return Features(table[:, 3:], table[:, 0].astype(int), table[:, 1], table[:, 2].astype(int), pairs.report)


@lru_cache(maxsize=2)
def _extractor(model: Model) -> "Extractor | BackboneExtractor":
    if model.description.architecture.backbone:
        from deepvque.features.backbones import BackboneExtractor

        return BackboneExtractor(model.description.architecture, model.weights)
    from deepvque.features.extractor import Extractor

    return Extractor(model.description.architecture, model.weights)


def _measured_volumes(
    pairs: Iterable[FramePair], extractor: "Extractor | BackboneExtractor", threads: int
) -> Generator[tuple[list[FramePair], "Measurement"], None, None]:
    """In order, with a bounded number of volumes under way."""
    frames = iter(pairs)
    volumes = iter(lambda: list(islice(frames, extractor.architecture.volume_frames)), [])
    if threads == 1:
        yield from ((volume, extractor.measure(volume)) for volume in volumes)
        return
    workers = max(2, threads // 2)  # decoding takes the other half
    pending: deque[tuple[list[FramePair], Future[Measurement]]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for volume in volumes:
            pending.append((volume, pool.submit(extractor.measure, volume)))
            while pending and (len(pending) > workers or pending[0][1].done()):
                yield pending[0][0], pending.popleft()[1].result()
        yield from ((volume, future.result()) for volume, future in pending)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
