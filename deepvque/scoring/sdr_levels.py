"""Before any extractor: pictures beyond SDR BT.709 are put on its levels, so that the same colours score alike.

Each takes the place of the decoded picture before volumes are gathered, so that it costs no more memory.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from deepvque.video import FramePair, Picture
from deepvque.video.convert.colour_plan import is_beyond_sdr


def pairs_on_sdr_levels(pairs: Iterable[FramePair]) -> Iterator[FramePair]:
    reference, distorted = _Converter(), _Converter()

    def converted(pair: FramePair) -> FramePair:
        if not is_beyond_sdr(pair.reference.colour):
            return pair
        pair = replace(pair, reference=reference(pair.reference), distorted=distorted(pair.distorted))
        return replace(pair, frozen_until=converted(pair.frozen_until)) if pair.frozen_until else pair

    return map(converted, pairs)


class _Converter:
    """For one input. A picture that is in several pairs in a row is converted once."""

    def __init__(self) -> None:
        self._latest: tuple[Picture, Picture] | None = None

    def __call__(self, picture: Picture) -> Picture:
        from deepvque.features.cpu.sdr_levels import on_sdr_levels  # late, so that other video starts sooner

        if not self._latest or self._latest[0] is not picture:
            self._latest = picture, on_sdr_levels(picture)
        return self._latest[1]
