"""What only paired pictures show about colour: which curve a conversion took, and whether a range tag is wrong."""

import numpy as np

from deepvque.video.convert.colouring import Colouring
from deepvque.video.convert.range_check import RangeCheck, sampled
from deepvque.video.convert.readings import Reading, readings
from deepvque.video.convert.recolour import recoloured
from deepvque.video.picture import Picture

_SAMPLES_A_SIDE = 64


class PairedColours:
    """Make it before the first picture is read, and give it each pair in order.

    Programs differ in the curve that they take ordinary video to have when they change its primaries. All are right,
    and reading a file with another's shifts vivid colours plainly. So the one that has matched best so far is used.
    """

    def __init__(self, reference: Colouring, distorted: Colouring) -> None:
        distorted.leave_open()
        self._target = distorted.target
        self._readings = readings(distorted.untagged, self._target)
        self._errors = np.zeros(len(self._readings))
        self._chosen: Reading | None = None
        self._range_check = RangeCheck(reference, distorted)

    def match(self, reference: Picture, distorted: Picture) -> Picture:
        """The distorted picture in the reference's colours."""
        if distorted.colour != self._target:
            wanted, found = _sampled(reference), _sampled(distorted)
            self._errors += [_error(wanted, recoloured(found, way.convert, self._target)) for way in self._readings]
            self._chosen = self._readings[self._errors.argmin()]
            distorted = self._converted(distorted, self._chosen)
        self._range_check.see(reference, distorted)
        return distorted

    def conversions(self) -> list[str]:
        return [f"distorted: {self._chosen.description}, the reading that matches best"] if self._chosen else []

    def warnings(self) -> list[str]:
        return self._range_check.warnings()

    def _converted(self, picture: Picture, reading: Reading) -> Picture:
        assert picture.colour
        if reading.convert is None and picture.colour.matrix == self._target.matrix:
            return Picture(*picture.planes, colour=self._target)
        return recoloured(picture, reading.convert, self._target)


def _sampled(picture: Picture) -> Picture:
    return picture.with_planes(sampled(plane, _SAMPLES_A_SIDE) for plane in picture.planes)


def _error(one: Picture, other: Picture) -> float:
    return sum(np.square(a.levels() - b.levels()).mean() for a, b in zip(one.planes, other.planes, strict=True))
