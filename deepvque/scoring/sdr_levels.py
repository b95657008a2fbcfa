"""Before any extractor: pictures beyond SDR BT.709 are put on its levels, so that the same colours score alike.

Each takes the place of the decoded picture before volumes are gathered, so that it costs no more memory.
"""

from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from deepvque.video import FramePair, Picture
from deepvque.video.convert.colour_plan import is_beyond_sdr
from deepvque.video.workers import FrameWorkers, result_of


def pairs_on_sdr_levels(pairs: Iterator[FramePair], workers: FrameWorkers) -> Iterator[FramePair]:
    """All the pairs of two videos have one colour, so the first tells whether there is anything to do."""
    first = list(islice(pairs, 1))
    pairs = chain(iter(first), pairs)  # an iterator lets go of its list
    return _converted(pairs, workers) if first and is_beyond_sdr(first[0].reference.colour) else pairs


def _converted(pairs: Iterator[FramePair], workers: FrameWorkers) -> Iterator[FramePair]:
    converters = _Converter(workers), _Converter(workers)

    def begin(pair: FramePair) -> FramePair | Future[FramePair]:
        reference, distorted = converters[0](pair.reference), converters[1](pair.distorted)
        frozen_until = begin(pair.frozen_until) if pair.frozen_until else None

        def finish() -> FramePair:  # the workers take jobs in order, so those that it waits for have begun
            done = replace(pair, reference=result_of(reference), distorted=result_of(distorted))
            return replace(done, frozen_until=result_of(frozen_until)) if frozen_until else done

        return workers.begin(finish)

    return workers.in_order(map(begin, pairs))


class _Converter:
    """For one input. A picture that is in several pairs in a row is converted once."""

    def __init__(self, workers: FrameWorkers) -> None:
        self._workers = workers
        self._latest: tuple[Picture, Picture | Future[Picture]] | None = None

    def __call__(self, picture: Picture) -> Picture | Future[Picture]:
        from deepvque.features.cpu.sdr_levels import on_sdr_levels  # late, so that other video starts sooner

        if not self._latest or self._latest[0] is not picture:
            self._latest = picture, self._workers.begin(partial(on_sdr_levels, picture))
        return self._latest[1]
