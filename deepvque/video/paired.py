"""Two videos, read side by side."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Self, Unpack

from deepvque.errors import InputError
from deepvque.video.options import VideoOptions
from deepvque.video.picture import FramePair, Picture
from deepvque.video.prefetch import Prefetched
from deepvque.video.report import Alignment, PairReport
from deepvque.video.sources import Reader, Source


class PairedVideos:
    def __init__(
        self, reference: Source, distorted: Source, *, threads: int = 1, **options: Unpack[VideoOptions]
    ) -> None:
        self._readers = Reader(reference, "reference"), Reader(distorted, "distorted video")
        self._shortest = options.get("shortest", False)

    def __enter__(self) -> Self:
        self._queues = [Prefetched(r.pictures(), lambda p: 2 * p.y.samples.nbytes) for r in self._readers]
        return self

    def __exit__(self, *exception: object) -> None:
        for queue in self._queues:
            queue.stop()

    @property
    def expected_frames(self) -> int | None:
        return self._readers[0].expected_frames

    def __iter__(self) -> Iterator[FramePair]:
        for index, (reference, distorted) in enumerate(zip_longest(*self._queues)):
            if reference is None or distorted is None:
                if self._shortest:
                    return
                raise InputError("the lengths differ; --shortest scores the common part")
            if (reference.width, reference.height) != (distorted.width, distorted.height):
                raise InputError("the sizes differ")
            yield FramePair(reference, distorted, index, index / (self._readers[0].fps or 25), index)

    @property
    def report(self) -> PairReport:
        return PairReport(self._readers[0].info(), self._readers[1].info(), (), Alignment(), ())


def read_pictures(source: Source, **options: Unpack[VideoOptions]) -> Iterator[Picture]:
    return Reader(source, "video").pictures()
