"""Which CRF to try next. It knows no encoder and no score, only how far each trial fell short.

A trial's *excess* is the logarithm of the points that it lost over those that it may lose. So it passes at 0 or less,
and the excess grows about evenly with the CRF.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

USUAL_MOST_TRIALS = 5
_LATE_TOLERANCES = 4  # from then on, a pass that is this near will do
_MOST_TRIALS = 8  # the last of these tries the lowest CRF, if none has passed
_SLOPE_RANGE = 8  # a measured slope counts up to this many times as steep or as flat as the expected one
_LEAST_SPAN = 0.1  # of excess, at the expected slope; between nearer trials, a slope would be mostly noise
_SURE_SHARE = 0.7  # of a step: if the limit seems nearer than this, the next CRF would fail

Excesses = Mapping[float, float]  # by CRF


@dataclass(frozen=True)
class Homing:
    lowest: int
    highest: int
    steps_a_crf: int
    slope: float  # expected, in excess a CRF
    tolerance: float  # a pass with no more excess to spare ends the search

    def next_crf(self, tried: Excesses, trials: int) -> float | None:
        """None once the `best` is good enough, or if even the lowest CRF fails. `trials` counts rough ones too."""
        step = 1 / self.steps_a_crf
        passed = best(tried)
        least = self.lowest if passed is None else passed + step
        failures = [crf for crf in tried if passed is None or crf > passed]
        most = min(failures) - step if failures else self.highest
        if least > most + step / 2 or (passed is not None and self._will_do(tried, passed, trials)):
            return None
        if passed is None and trials >= _MOST_TRIALS - 1:
            return float(self.lowest)
        aim = self.crf_at(tried, -self.tolerance / 2)
        if passed is None and trials >= USUAL_MOST_TRIALS - 1:  # make sure of a pass, in ever longer strides
            aim -= (min(failures) - aim + step) * 2 ** (trials - USUAL_MOST_TRIALS + 1)
        if passed is not None and failures and not passed < aim < min(failures):
            aim = (passed + min(failures)) / 2
        return self.rounded(min(max(aim, least), most))

    def _will_do(self, tried: Excesses, passed: float, trials: int) -> bool:
        spare = -tried[passed]
        spare_crfs = self.crf_at(tried, 0) - passed
        if trials >= USUAL_MOST_TRIALS:
            return spare <= _LATE_TOLERANCES * self.tolerance or spare_crfs < _SURE_SHARE or trials >= _MOST_TRIALS
        return spare <= self.tolerance or spare_crfs * self.steps_a_crf < _SURE_SHARE

    def crf_at(self, tried: Excesses, excess: float) -> float:
        nearest = _nearest(tried)
        return nearest + (excess - tried[nearest]) / self.measured_slope(tried)

    def measured_slope(self, tried: Excesses) -> float:
        """Between the trial that came nearest, and its neighbour."""
        nearest = _nearest(tried)
        others = [crf for crf in tried if abs(crf - nearest) * self.slope >= _LEAST_SPAN]
        if not others:
            return self.slope
        other = min(others, key=lambda crf: abs(crf - nearest))
        slope = (tried[other] - tried[nearest]) / (other - nearest)
        return min(max(slope, self.slope / _SLOPE_RANGE), self.slope * _SLOPE_RANGE)

    def rounded(self, crf: float) -> float:
        """Down, to one that the encoder takes."""
        steps = math.floor(crf * self.steps_a_crf + 1e-6)
        return float(min(max(steps / self.steps_a_crf, self.lowest), self.highest))


def best(tried: Excesses) -> float | None:
    """The highest CRF that passed."""
    return max((crf for crf, excess in tried.items() if excess <= 0), default=None)


def _nearest(tried: Excesses) -> float:
    """Of equals, as on a plateau, the one that is farthest on."""
    return min(tried, key=lambda crf: (abs(tried[crf]), crf * tried[crf]))
