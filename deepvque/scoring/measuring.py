"""The streaming part of scoring: paired frames go in, and a row of numbers for each frame comes out."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from deepvque.errors import InputError
from deepvque.model import Model
from deepvque.scoring.devices import AUTO, CPU, choose_device, extractor_of
from deepvque.video import FramePair, PairedVideos, PairReport, Source, VideoOptions

if TYPE_CHECKING:
    from deepvque.features.cpu.extractor import Measurement

Volume = list[FramePair]
Progress = Callable[[int, int | None], None]  # frames done, and frames expected if that is known
Observer = Callable[[Volume, "Measurement"], None]  # is shown each volume, in order

_MAX_DEFAULT_THREADS = 8  # more cost memory and gain little, because one video decodes only so fast
# Frames that are being gathered or measured hold at most the larger of these, unless one batch alone is more.
_BYTES_UNDER_WAY, _BYTES_UNDER_WAY_A_PIXEL = 128 << 20, 40
_TORCH_BATCH_FRAMES, _TORCH_BATCH_BYTES = 32, 192 << 20


@dataclass(frozen=True)
class Features:
    """Each array has a row for each `FramePair`. `inputs` are the regressor's."""

    inputs: np.ndarray
    frame: np.ndarray
    time: np.ndarray
    distorted_frame: np.ndarray
    weight: np.ndarray  # its time on screen, in frames of the reference
    report: PairReport
    device: str = CPU


@dataclass(frozen=True)
class Meter:
    """Measures a stream of pairs in batches of volumes: up to `ahead` at once on `pool`, or on the calling thread."""

    measure_all: Callable[[list[Volume]], list["Measurement"]]
    volume_frames: int
    device: str
    pool: Executor | None
    ahead: int

    def run(self, pairs: Iterable[FramePair], observe: Observer) -> None:
        volumes, observe = _volumes(pairs, self.volume_frames), _each_frame_once(observe)
        pending: deque[tuple[list[Volume], Future[list[Measurement]]]] = deque()
        while batch := self._next_batch(volumes):
            most = self._most_pending(batch)
            pending.append((batch, self._start(batch, is_too_large=most == 0 and self.ahead > 0)))
            del batch  # or its frames would outlive their measurement
            while pending and (len(pending) > most or pending[0][1].done()):
                _deliver(*pending.popleft(), observe)
        while pending:
            _deliver(*pending.popleft(), observe)

    def _next_batch(self, volumes: Iterator[Volume]) -> list[Volume]:
        batch = []
        for volume in volumes:
            batch.append(volume)
            is_full = len(batch) * len(volume) >= _TORCH_BATCH_FRAMES or _nbytes(batch) >= _TORCH_BATCH_BYTES
            if self.device == CPU or is_full:
                break
        return batch

    def _most_pending(self, batch: list[Volume]) -> int:
        """How many batches like this one may be under way while the next is gathered."""
        if self.device != CPU:
            return self.ahead
        picture = batch[0][0].reference
        budget = max(_BYTES_UNDER_WAY, _BYTES_UNDER_WAY_A_PIXEL * picture.width * picture.height)
        return max(min(self.ahead, budget // _nbytes(batch) - 1), 0)

    def _start(self, batch: list[Volume], *, is_too_large: bool) -> "Future[list[Measurement]]":
        # A batch too large to overlap with the next gains nothing from other threads, each with its own scratch arrays.
        if self.pool and not is_too_large:
            return self.pool.submit(self.measure_all, batch)
        done: Future[list[Measurement]] = Future()
        done.set_result(self.measure_all(batch))
        return done


def _volumes(pairs: Iterable[FramePair], length: int) -> Iterator[Volume]:
    """A short one reaches back into the one before, because a frame alone would look still and hide nothing by motion.

    A pair that stays on screen for a whole volume is still, and is a volume by itself.
    """
    window: deque[FramePair] = deque(maxlen=length)
    waiting = 0
    for pair in pairs:
        if pair.weight >= max(length, 2):
            if waiting:
                yield list(window)
            yield [pair]
            window.extend([pair] * length)
            waiting = 0
            continue
        window.append(pair)
        waiting = (waiting + 1) % length
        if not waiting:
            yield list(window)
    if waiting:
        yield list(window)


def _each_frame_once(observe: Observer) -> Observer:
    last_seen = (-1, 0.0, 0)

    def observe_new(volume: Volume, measurement: "Measurement") -> None:
        nonlocal last_seen
        places = [(pair.index, pair.seconds + pair.stalled, pair.distorted_index) for pair in volume]
        seen, last_seen = sum(place <= last_seen for place in places), places[-1]
        observe(volume[seen:], replace(measurement, ms_ssim=measurement.ms_ssim[seen:]))

    return observe_new


def _nbytes(batch: list[Volume]) -> int:
    return sum(pair.reference.nbytes + pair.distorted.nbytes for volume in batch for pair in volume)


def _deliver(batch: list[Volume], future: "Future[list[Measurement]]", observe: Observer) -> None:
    for volume, measurement in zip(batch, future.result(), strict=True):
        observe(volume, measurement)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise InputError(f"threads must be 1 or more, not {threads}")
    return threads or min(usable_cores(), _MAX_DEFAULT_THREADS)


@contextmanager
def thread_pool(workers: int) -> Iterator[Executor]:
    """Unlike the plain pool, it does not wait for its tasks after a failure or Ctrl-C."""
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def meter_of(
    model: Model,
    device: str,
    pool: Executor | None,
    ahead: int,
    measure_one: Callable[[Volume], "Measurement"] | None = None,
) -> Meter:
    """`measure_one` takes the place of the model's own extractor."""
    # Built for the first volume, so that the next ones are decoded and paired while Numba loads.
    extractor: Callable[[], Any] = cache(partial(extractor_of, model, device))

    def measure_all(volumes: list[Volume]) -> list["Measurement"]:
        return (
            [*map(measure_one or extractor().measure, volumes)] if device == CPU else extractor().measure_all(volumes)
        )

    return Meter(measure_all, model.description.architecture.volume_frames, device, pool, ahead)


def measure(
    reference: Source,
    distorted: Source,
    model: Model,
    *,
    threads: int | None = None,
    device: str = AUTO,
    progress: Progress | None = None,
    observe: Observer | None = None,
    **options: Unpack[VideoOptions],
) -> Features:
    threads, device = thread_count(threads), choose_device(device, model, [distorted])
    workers = max(2, threads // 2)  # decoding takes the other half
    with PairedVideos(reference, distorted, threads=threads, **options) as pairs, thread_pool(workers) as pool:
        is_inline = threads == 1 and device == CPU
        return features_of(pairs, meter_of(model, device, None if is_inline else pool, workers), progress, observe)


def features_of(
    pairs: PairedVideos, meter: Meter, progress: Progress | None = None, observe: Observer | None = None
) -> Features:
    rows, done, last_index = [], 0, -1

    def add_rows(volume: Volume, measurement: "Measurement") -> None:
        nonlocal done, last_index
        places = [(pair.index, pair.seconds, pair.distorted_index, pair.weight) for pair in volume]
        shared = np.tile(measurement.distances, (len(volume), 1))
        rows.append(np.column_stack([places, 1 - measurement.ms_ssim, shared]))
        if observe:
            observe(volume, measurement)
        done += len({pair.index for pair in volume} - {last_index})
        last_index = volume[-1].index
        if progress:
            progress(done, pairs.expected_frames)

    meter.run(pairs, add_rows)
    table = np.concatenate(rows)
    frame, time, distorted_frame, weight = table[:, :4].T
    frame, distorted_frame = frame.astype(int), distorted_frame.astype(int)
    return Features(table[:, 4:], frame, time, distorted_frame, weight, pairs.report, meter.device)
