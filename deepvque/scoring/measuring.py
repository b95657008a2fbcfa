"""The scoring pass: one decoding of a reference and its encodes, for a model, the peers and any other observer."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

from deepvque.errors import InputError
from deepvque.features.extractor import Extractor, Measurement, Volume
from deepvque.model import Model
from deepvque.peers import NO_PEERS, Peers
from deepvque.scoring.devices import AUTO, CPU, batching_of, choose_device, device_used, extractor_of
from deepvque.scoring.ignoring import as_busy_as_the_rest, undiluted
from deepvque.scoring.rows import Features, Rows
from deepvque.scoring.sdr_levels import pairs_on_sdr_levels
from deepvque.scoring.volumes import NO_METER, Meter, Observer
from deepvque.scoring.windows import WorstWindows
from deepvque.video import FramePair, PairedVideos, Source, VideoOptions
from deepvque.video.convert.colour_plan import with_sdr_levels_noted
from deepvque.video.paired import SharedReference, share_reference
from deepvque.video.read.raw import with_own_pix_fmt
from deepvque.video.read.sources import is_on_disk, is_raw, name_of, path_of

Progress = Callable[[int, int | None], None]  # frames done, and frames expected if that is known

ENCODES_AT_ONCE = 12  # each has a decoder and its frames in memory; more take another pass over the reference
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")  # a container sees all of its host's cores, and may use few
_LEAST_MEASURING_THREADS = 2  # so that one can start on a volume while the other's is handed on


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # outside a container, or without a limit
        quota, period = map(int, _CPU_QUOTA.read_bytes().split())
        return min(cores, -(-quota // period))
    return cores


def thread_count(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise InputError(f"threads must be 1 or more, not {threads}")
    return threads or usable_cores()


@contextmanager
def thread_pool(workers: int) -> Iterator[Executor]:
    """Unlike the plain pool, it does not wait for its tasks after a failure or Ctrl-C."""
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def measure(
    reference: Source,
    distorted: Source,
    model: Model | None,
    *,
    peers: Peers = NO_PEERS,
    threads: int | None = None,
    device: str = AUTO,
    progress: Progress | None = None,
    observers: Sequence[Observer] = (),
    **options: Unpack[VideoOptions],
) -> Features:
    """One pair, with a model or peers or both."""
    scoring_pass = _Pass.of(model, peers, threads, device, [distorted], options)
    return scoring_pass.alone(reference, distorted, progress, observers)


def measure_encodes(
    reference: Source,
    encodes: Iterable[Source],
    model: Model | None,
    *,
    peers: Peers = NO_PEERS,
    threads: int | None = None,
    device: str = AUTO,
    progress: Progress | None = None,
    **options: Unpack[VideoOptions],
) -> list[Features | InputError]:
    """For each encode, in order, what `measure` gives or raises for that pair. They share the work on the reference."""
    encodes = list(encodes)
    scoring_pass = _Pass.of(model, peers, threads, device, encodes, options)
    if sum(isinstance(source, str) and source == "-" for source in (reference, *encodes)) > 1:
        raise InputError("standard input can be read only once, so it can be only one of the inputs")
    if len(encodes) == 1:
        return [_outcome(partial(scoring_pass.alone, reference, encodes[0], progress))]
    reporters = _TotalProgress(progress, len(encodes)).reporters()
    at_once = ENCODES_AT_ONCE if is_on_disk(reference) else max(len(encodes), 1)  # a pipe allows one pass only
    outcomes = []
    for first in range(0, len(encodes), at_once):
        group = slice(first, first + at_once)
        outcomes += scoring_pass.together(reference, encodes[group], reporters[group])
    return outcomes


def _outcome(measuring: Callable[[], Features]) -> Features | InputError:
    try:
        return measuring()
    except InputError as error:
        return InputError(str(error))  # without the traceback, which holds frames


@dataclass(frozen=True)
class _Pass:
    model: Model | None
    peers: Peers
    threads: int
    device: str
    options: VideoOptions

    @staticmethod
    def of(
        model: Model | None,
        peers: Peers,
        threads: int | None,
        device: str,
        encodes: list[Source],
        options: VideoOptions,
    ) -> "_Pass":
        peers.check()
        device = choose_device(device, model, encodes) if model else CPU
        return _Pass(model, peers, thread_count(threads), device, options)

    def alone(
        self, reference: Source, distorted: Source, progress: Progress | None, observers: Sequence[Observer] = ()
    ) -> Features:
        workers = max(_LEAST_MEASURING_THREADS, self.threads)
        is_inline = self.threads == 1 and batching_of(self.device).competes_with_decoding
        with (
            PairedVideos(
                reference, distorted, threads=self.threads, follows_playback=self._follows_playback, **self.options
            ) as videos,
            thread_pool(workers) as pool,
        ):
            if not self.model:
                return self._features(videos, NO_METER, progress, observers)
            loading = pool.submit(self._extractor)  # while the first frames are decoded
            meter = self._meter(lambda volumes: loading.result().measure(volumes), None if is_inline else pool, workers)
            return self._features(videos, meter, progress, observers)

    def together(
        self, reference: Source, encodes: list[Source], reporters: list[Progress]
    ) -> list[Features | InputError]:
        """Each encode is paired on a thread of its own, so that it may look ahead, lag or fail without the others."""
        extractor = self._extractor().sharing() if self.model else None
        ahead = (self.threads - 1) // len(encodes)

        def follow(encode: Source, place: SharedReference, progress: Progress) -> Features:
            def measure_batch(volumes: Sequence[Volume]) -> list[Measurement]:
                assert extractor
                return extractor.measure(volumes, videos.reference_form)

            try:
                with PairedVideos(
                    reference, encode, shared=place, follows_playback=self._follows_playback, **self.options
                ) as videos:
                    return self._features(videos, self._meter(measure_batch, measuring, ahead), progress)
            finally:
                place.frames.stop()

        any_raw = any(is_raw(path) for path in map(path_of, encodes) if path)
        # Beside any one encode, --pix-fmt may turn out not to be meant for the reference.
        name = name_of(reference, "reference")
        of_pairs = (with_own_pix_fmt(self.options, name, name_of(encode, "distorted")) for encode in encodes)
        options = next((one for one in of_pairs if one.get("pix_fmt") != self.options.get("pix_fmt")), self.options)
        places = share_reference(reference, len(encodes), self.threads, options, any_encode_is_raw=any_raw)
        tasks = [partial(follow, *arguments) for arguments in zip(encodes, places, reporters, strict=True)]
        try:
            with thread_pool(self.threads) as measuring, thread_pool(len(encodes)) as pairing:
                return list(pairing.map(_outcome, tasks))
        finally:
            for place in places:
                place.frames.stop()

    @property
    def _follows_playback(self) -> bool:
        return bool(self.model and self.model.description.playback)

    def _extractor(self) -> Extractor:
        assert self.model
        return extractor_of(self.model, self.device)

    def _meter(
        self, measure_batch: Callable[[Sequence[Volume]], list[Measurement]], pool: Executor | None, ahead: int
    ) -> Meter:
        if not self.model:
            return NO_METER
        shape = self.model.description.architecture
        return Meter(measure_batch, shape.volume_frames, batching_of(self.device), pool, ahead, shape.sliding)

    def _features(
        self, videos: PairedVideos, meter: Meter, progress: Progress | None, observers: Sequence[Observer] = ()
    ) -> Features:
        if not self.model:
            return self._rows(videos, meter, progress, observers)
        measure_batch = meter.measure
        meter = replace(meter, measure=lambda volumes: measure_batch(as_busy_as_the_rest(volumes, videos.ignored)))
        windows = WorstWindows(self.model)
        features = self._rows(videos, meter, progress, [*observers, windows])
        report = features.report
        if self.model.description.architecture.sdr_levels:
            report = with_sdr_levels_noted(report, videos.colour)
        inputs = undiluted(features.inputs, self.model, videos.scored_share)
        device = device_used(self.model, self.device)
        return replace(features, inputs=inputs, report=report, worst_windows=windows.table(), device=device)

    def _rows(
        self, videos: PairedVideos, meter: Meter, progress: Progress | None, observers: Sequence[Observer] = ()
    ) -> Features:
        rows = Rows(lambda done: progress(done, videos.expected_frames) if progress else None)
        if not self.peers.names:
            meter.run(self._on_levels(rows.to_measure(videos), videos), [*observers, rows])
            return rows.features(videos.report, self.device)
        from deepvque.peers.observer import PeerObserver  # late, so that a plain score starts sooner

        with closing(PeerObserver(self.peers, videos)) as peers:
            meter.run(self._on_levels(rows.to_measure(peers.watching(videos)), videos), [*observers, rows])
            values = peers.finish()
        return replace(rows.features(videos.report, self.device), peers=values, unavailable=peers.unavailable)

    def _on_levels(self, pairs: Iterator[FramePair], videos: PairedVideos) -> Iterator[FramePair]:
        is_wanted = self.model and self.model.description.architecture.sdr_levels
        return pairs_on_sdr_levels(pairs, videos.workers) if is_wanted else pairs


class _TotalProgress:
    """Adds up the progress of encodes that are measured on several threads."""

    def __init__(self, progress: Progress | None, count: int) -> None:
        self._progress = progress
        self._done = [0] * count
        self._lock = threading.Lock()

    def reporters(self) -> list[Progress]:
        return [partial(self._report, number) for number in range(len(self._done))]

    def _report(self, number: int, done: int, expected: int | None) -> None:
        with self._lock:
            self._done[number] = done
            if self._progress:
                self._progress(sum(self._done), expected and expected * len(self._done))
