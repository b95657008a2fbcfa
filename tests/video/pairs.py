"""Reading a pair to the end, and keeping what the tests assert on."""

import io
import zlib
from dataclasses import dataclass, replace

import numpy as np

from deepvque.video import FramePair, PairedVideos, PairReport
from deepvque.video.geometry import scale_plane


class Pipe:
    """Bytes that can be read once, in short pieces."""

    def __init__(self, data):
        self._file = io.BytesIO(data)

    def read(self, count):
        return self._file.read(min(count, 1000))


@dataclass
class Read:
    indices: list[tuple[int, int]]  # of each reference frame, and the distorted frame that it begins with
    errors: np.ndarray  # (frames, 3): the mean absolute difference of Y, U and V in 8-bit levels, in the worst pair
    report: PairReport
    pairs: list[FramePair]  # all of them, without their pictures

    @property
    def conversions(self):
        return "\n".join(self.report.conversions)

    @property
    def warnings(self):
        return "\n".join(self.report.warnings)


def read_pair(reference, distorted, **options):
    first, errors, seen = {}, {}, []
    with PairedVideos(reference, distorted, **options) as pairs:
        for pair in pairs:
            first.setdefault(pair.index, pair.distorted_index)
            error = [*map(_error, pair.reference.planes, pair.distorted.planes)]
            errors[pair.index] = np.maximum(error, errors.get(pair.index, 0))
            seen.append(replace(pair, reference=None, distorted=None))
    return Read(list(first.items()), np.array(list(errors.values())), pairs.report, seen)


def one_for_one(count, offset=0):
    return [(index, index + offset) for index in range(max(-offset, 0), count)]


def _error(one, other):
    return np.abs(one.levels() - scale_plane(other, one.width, one.height).levels()).mean()


def pairs_and_report(reference, distorted, **options):
    """Everything that scoring gets, with a checksum for each picture."""
    with PairedVideos(reference, distorted, follows_playback=True, **options) as videos:
        return [_checksummed(pair) for pair in videos], videos.report


def checksum(picture):
    return [zlib.crc32(plane.levels()) for plane in picture.planes]


def _checksummed(pair):
    own = pair.own_source
    own = own and own._replace(reference=checksum(own.reference), distorted=checksum(own.distorted))
    return replace(pair, reference=checksum(pair.reference), distorted=checksum(pair.distorted), own_source=own)
