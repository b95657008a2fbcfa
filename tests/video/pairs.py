"""Reading a pair to the end, and keeping what the tests assert on."""

import io
from dataclasses import dataclass

import numpy as np

from deepvque.video import PairedVideos, PairReport
from deepvque.video.geometry import scale_plane


class Pipe:
    """Bytes that can be read once, in short pieces."""

    def __init__(self, data):
        self._file = io.BytesIO(data)

    def read(self, count):
        return self._file.read(min(count, 1000))


@dataclass
class Read:
    indices: list[tuple[int, int]]  # of the reference and the distorted frame
    errors: np.ndarray  # (pairs, 3): the mean absolute difference of Y, U and V, in 8-bit levels
    report: PairReport

    @property
    def conversions(self):
        return "\n".join(self.report.conversions)

    @property
    def warnings(self):
        return "\n".join(self.report.warnings)


def read_pair(reference, distorted, **options):
    indices, errors = [], []
    with PairedVideos(reference, distorted, **options) as pairs:
        for pair in pairs:
            indices.append((pair.index, pair.distorted_index))
            errors.append([_error(getattr(pair.reference, name), getattr(pair.distorted, name)) for name in "yuv"])
    return Read(indices, np.array(errors), pairs.report)


def one_for_one(count, offset=0):
    return [(index, index + offset) for index in range(max(-offset, 0), count)]


def _error(one, other):
    return np.abs(one.levels() - scale_plane(other, one.width, one.height).levels()).mean()
