"""The stream of volumes: pairs of frames are gathered, measured several at a time, and shown to observers in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from deepvque.features.extractor import Measurement, Volume
from deepvque.video import FramePair, Picture

Observer = Callable[[Volume, Measurement], None]  # is shown every pair once, in order, a volume at a time

# Frames that are being gathered or measured hold at most the larger of these, unless one batch alone is more.
_BYTES_UNDER_WAY = 128 << 20
_BYTES_UNDER_WAY_A_PIXEL = 40
_WORKERS_A_BUDGET = 4  # that is for so many workers, and more get more
_LEAST_STILL_FRAMES = 2  # a pair that is on screen for less has not stood still, however short the volumes are
_NOTHING_MEASURED = Measurement(np.empty(0), np.empty(0), [], (0, 0))


class Batching(NamedTuple):
    """How to feed an extractor. A batch is full once it has this many frames, or bytes."""

    frames: int
    nbytes: int
    competes_with_decoding: bool  # for the cores, so that it gains little from batches that wait


ONE_VOLUME = Batching(frames=1, nbytes=1, competes_with_decoding=True)


class _Gathered(NamedTuple):
    volume: Volume
    repeated: int  # pairs at its start that belong to another volume


_Batch = list[_Gathered]


@dataclass(frozen=True)
class Meter:
    """Measures a stream of pairs in batches of volumes: up to `ahead` at once on `pool`, or on the calling thread."""

    measure: Callable[[Sequence[Volume]], list[Measurement]]
    volume_frames: int
    batching: Batching
    pool: Executor | None
    ahead: int
    sliding: bool = False

    def run(self, pairs: Iterable[FramePair], observers: Sequence[Observer]) -> None:
        volumes = _gathered(pairs, self.volume_frames, sliding=self.sliding)
        pending: deque[tuple[_Batch, Future[list[Measurement]]]] = deque()
        while batch := self._next_batch(volumes):
            most = self._most_pending(batch)
            pending.append((batch, self._start(batch, is_too_large=most == 0 and self.ahead > 0)))
            del batch  # or its frames would outlive their measurement
            while pending and (len(pending) > most or pending[0][1].done()):
                _deliver(*pending.popleft(), observers)
        while pending:
            _deliver(*pending.popleft(), observers)

    def _next_batch(self, volumes: Iterator[_Gathered]) -> _Batch:
        batch = []
        for gathered in volumes:
            batch.append(gathered)
            if len(batch) * len(gathered.volume) >= self.batching.frames or _nbytes(batch) >= self.batching.nbytes:
                break
        return batch

    def _most_pending(self, batch: _Batch) -> int:
        """How many batches like this one may be under way while the next is gathered."""
        if not self.batching.competes_with_decoding:
            return self.ahead
        picture = batch[0].volume[0].reference
        budget = max(_BYTES_UNDER_WAY, _BYTES_UNDER_WAY_A_PIXEL * picture.width * picture.height)
        budget *= max(self.ahead // _WORKERS_A_BUDGET, 1)
        return max(min(self.ahead, budget // _nbytes(batch) - 1), 0)

    def _start(self, batch: _Batch, *, is_too_large: bool) -> Future[list[Measurement]]:
        volumes = [gathered.volume for gathered in batch]
        # A batch too large to overlap with the next gains nothing from other threads, each with its own scratch arrays.
        if self.pool and not is_too_large:
            return self.pool.submit(self.measure, volumes)
        done: Future[list[Measurement]] = Future()
        done.set_result(self.measure(volumes))
        return done


# Without a model, the observers get each pair as it comes.
NO_METER = Meter(lambda volumes: [_NOTHING_MEASURED], 1, ONE_VOLUME, pool=None, ahead=0)


def numbered_volumes(frames: int, length: int, *, sliding: bool) -> list[tuple[list[int], int]]:
    """For plain frames: the numbers of those in each volume, and how many at its start belong to another."""
    unseen = cast(Picture, None)
    pairs = (FramePair(unseen, unseen, number, 0.0, number) for number in range(frames))
    volumes = _gathered(pairs, length, sliding=sliding)
    return [([pair.index for pair in volume], repeated) for volume, repeated in volumes]


def _gathered(pairs: Iterable[FramePair], length: int, *, sliding: bool) -> Iterator[_Gathered]:
    return (_sliding_volumes if sliding else _volumes)(pairs, length)


def _volumes(pairs: Iterable[FramePair], length: int) -> Iterator[_Gathered]:
    """A short one reaches back into the one before, because a frame alone would look still and hide nothing by motion.

    A pair that stays on screen for a whole volume is still, and is a volume by itself.
    """
    window: deque[FramePair] = deque(maxlen=length)
    waiting = 0  # pairs at the window's end that are in no volume yet
    for pair in pairs:
        is_still = pair.weight >= max(length, _LEAST_STILL_FRAMES)
        if not is_still:
            window.append(pair)
            waiting += 1
        if waiting == length or (waiting and is_still):
            yield _Gathered(list(window), len(window) - waiting)
            waiting = 0
        if is_still:
            yield _Gathered([pair], 0)
            window.extend([pair] * length)
    if waiting:
        yield _Gathered(list(window), len(window) - waiting)


def _sliding_volumes(pairs: Iterable[FramePair], length: int) -> Iterator[_Gathered]:
    """Each starts with the pair before its own.

    An inserted picture has the source frame of the pair before, and after that pair it would look still, so that no
    motion hid any of its faults. It is judged in that pair's place.
    """
    latest: deque[FramePair] = deque(maxlen=2)
    before: list[FramePair] = []
    own: list[FramePair] = []
    for pair in pairs:
        if len(latest) == 2 and _is_briefly_inserted(pair, latest[1]):
            if own:
                yield _after(before, own)
            before, own = [latest[0]], []
        latest.append(pair)
        own.append(pair)
        if len(own) == (length if before else max(length, 2)):
            yield _after(before, own)
            before, own = [pair], []
    if own:
        yield _after(before, own)


def _after(before: list[FramePair], own: list[FramePair]) -> _Gathered:
    """The first pair has none before it, and would look still, so it takes the next."""
    before = before or own[1:2]
    return _Gathered(before + own, len(before))


def _is_briefly_inserted(pair: FramePair, before: FramePair) -> bool:
    return pair.showing.is_stalled and not before.showing.is_stalled and not pair.frozen_until


def _nbytes(batch: _Batch) -> int:
    own = (pair for volume, repeated in batch for pair in volume[repeated:])
    return sum(pair.reference.nbytes + pair.distorted.nbytes for pair in own)


def _deliver(batch: _Batch, future: Future[list[Measurement]], observers: Sequence[Observer]) -> None:
    for (volume, repeated), measurement in zip(batch, future.result(), strict=True):
        of_new_pairs = replace(measurement, ms_ssim=measurement.ms_ssim[repeated - len(volume) :])
        for observe in observers:
            observe(volume[repeated:], of_new_pairs)
