"""Batches of volumes for pretraining, cut from videos a few at a time."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path

import numpy as np

from deepvque.errors import InputError
from deepvque.features.architecture import Architecture
from deepvque.features.cpu.resample import stream_signal
from deepvque.features.cpu.workspace import Workspace
from deepvque.video import read_pictures

MAX_FRAMES = 300  # read from the start of each clip, which bounds the wait for a batch
_CLIPS_PER_ROUND = 16  # their volumes are shuffled together, so that a batch mixes scenes
_SAMPLES_PER_ROUND = 1 << 27  # 256 MB of a plane; two rounds are in memory at once
_SURVEY_CLIPS = 64  # from which a linear network is solved
_SURVEY_SAMPLES = 1 << 25  # a quarter of a round, because solving keeps each volume in eight flips

Batch = list[np.ndarray]  # for each stream, float16 (volumes, planes, frames, rows, columns)


def cut_volumes(video: Path, architecture: Architecture, wanted: int, random: np.random.Generator) -> Batch:
    """`wanted` volumes from anywhere in the clip. A clip too short or too small for one has its edges repeated."""
    frames = architecture.volume_frames
    side = architecture.volume_side
    streams = architecture.streams
    grid = math.lcm(*(stream.reduction for stream in streams))
    batch = [np.empty((wanted, len(s.planes), frames, *s.size((side, side))), np.float16) for s in streams]
    pictures = islice(read_pictures(video), MAX_FRAMES)
    workspace = Workspace()
    for seen in count(1):
        stretch = list(islice(pictures, frames))
        if len(stretch) < frames and seen > 1:
            break
        size = architecture.viewing_size(stretch[0].height, stretch[0].width)
        signals = [stream_signal(stretch, stream, size, workspace) for stream in streams]
        # Replacing each volume with chance 1 / seen samples a clip of unknown length evenly.
        for slot in np.flatnonzero(random.random(wanted) < 1 / seen):
            corner = [grid * random.integers(max(extent - side, 0) // grid + 1) for extent in size]
            for stream, signal, volumes in zip(streams, signals, batch, strict=True):
                top, left = (start // stream.reduction for start in corner)
                cut = volumes.shape[-1]
                volume = signal[:, :, top : top + cut, left : left + cut].swapaxes(0, 1)
                missing = [(0, want - have) for want, have in zip(volumes.shape[1:], volume.shape, strict=True)]
                volumes[slot] = np.pad(volume, missing, mode="edge")
    return batch


def joined(batches: Sequence[Batch]) -> Batch:
    return [np.concatenate(parts) for parts in zip(*batches, strict=True)]


class VolumeFeed:
    """The batch of a step depends on the seed and the step alone, so a resumed run sees what an unbroken one would."""

    def __init__(
        self,
        videos: Sequence[Path],
        architecture: Architecture,
        *,
        batch_size: int,
        seed: int,
        threads: int,
        on_skip: Callable[[Path, str], None],
    ) -> None:
        self._videos = videos
        self._architecture = architecture
        self._batch_size = batch_size
        self._seed = seed
        self._threads = threads
        self._on_skip = on_skip
        self._samples = architecture.volume_frames * architecture.volume_side**2
        self._steps_per_round = max(_SAMPLES_PER_ROUND // (self._samples * batch_size), 1)

    @property
    def steps_to_read_all(self) -> int:
        return (len(self._videos) - 1) // _CLIPS_PER_ROUND * self._steps_per_round + 1

    def clips_read(self, steps: int, *, surveyed: bool) -> set[Path]:
        """Those whose turn comes within `steps`."""
        turns = math.ceil(steps / self._steps_per_round) * _CLIPS_PER_ROUND
        if surveyed:
            turns = max(turns, _SURVEY_CLIPS)
        return {self._videos[index] for index in self._order(0)[:turns]}

    def survey(self) -> Batch:
        """A few volumes from each of many clips."""
        clips = min(len(self._videos), _SURVEY_CLIPS)
        wanted = math.ceil(_SURVEY_SAMPLES / self._samples / _SURVEY_CLIPS)
        with ThreadPoolExecutor(self._threads) as pool:
            return joined(list(pool.map(lambda turn: self._cut(turn, wanted), range(clips))))

    def batches(self, first_step: int) -> Generator[Batch, None, None]:
        """Endless. The next round's clips are decoded while this round's are used."""
        first_round, offset = divmod(first_step, self._steps_per_round)
        wanted = math.ceil(self._steps_per_round * self._batch_size / _CLIPS_PER_ROUND)
        pool = ThreadPoolExecutor(self._threads)

        def start(number: int) -> Iterator[Batch]:
            turns = range(number * _CLIPS_PER_ROUND, (number + 1) * _CLIPS_PER_ROUND)
            return pool.map(lambda turn: self._cut(turn, wanted), turns)

        try:
            upcoming = start(first_round)
            for number in count(first_round):
                volumes = joined(list(upcoming))
                upcoming = start(number + 1)
                order = np.random.default_rng([self._seed, 0, number]).permutation(len(volumes[0]))
                for step in range(offset if number == first_round else 0, self._steps_per_round):
                    chosen = order[step * self._batch_size : (step + 1) * self._batch_size]
                    yield [stream[chosen] for stream in volumes]
        finally:
            pool.shutdown(cancel_futures=True)

    def _order(self, epoch: int) -> np.ndarray:
        return np.random.default_rng([self._seed, 1, epoch]).permutation(len(self._videos))

    def _cut(self, turn: int, wanted: int) -> Batch:
        """From the clip whose turn it is, or the next readable one."""
        epoch, place = divmod(turn, len(self._videos))
        for index in np.roll(self._order(epoch), -place):
            try:
                random = np.random.default_rng([self._seed, 2, turn])
                return cut_volumes(self._videos[index], self._architecture, wanted, random)
            except InputError as error:
                self._on_skip(self._videos[index], str(error))
        raise InputError("none of the videos to train on can be read")
