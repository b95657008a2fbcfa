"""Telling from one video's pixels whether its two fields show different moments, and which comes first."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deepvque.video.frame import Frame
from deepvque.video.picture import Plane

# A thin sample of each frame: bands of lines, spread down the picture.
BANDS, BAND_LINES, COLUMNS = 24, 6, 96
# Interlaced footage leans by 0.15 to 0.7, the faster the less. Progressive and deinterlaced footage stay near 0.02.
_LEAST_LEAN = 0.06
# Evidence is in standard errors, summed over frames with a fading memory. One plainly combed frame is enough.
_ENOUGH_EVIDENCE = 5.5
_MEMORY = 0.8
_CHANCE_EVIDENCE = 1.0  # of a frame, and not counted
_LEAST_CHANGE = 0.05  # mean squared 8-bit levels; below it there is only rounding


class Reading(NamedTuple):
    """Of one frame against the one before, in mean squared 8-bit levels."""

    motion: float = 0.0  # the change that nearby lines share, as noise does not
    combs: float = 0.0  # the change that shows a field order: positive for top field first
    is_combed: bool = False  # it has some, and the latest frames together leave no doubt


class CombMeter:
    """In interlaced video a frame's first field is nearer to the previous frame's second than the other way round.

    Progressive video has no such lean, however sharp, striped or noisy it is.
    """

    def __init__(self) -> None:
        self._previous: np.ndarray | None = None
        self._evidence = self._last_combs = 0.0

    @property
    def suspects_combs(self) -> bool:
        return abs(self._evidence) >= _CHANCE_EVIDENCE

    def skip(self) -> None:
        """A frame passes unseen."""
        self._previous = None

    def read(self, frame: Frame, *, closely: bool) -> Reading:
        previous, current = self._previous, _sample(frame, closely)
        self._previous = current
        if previous is None or previous.shape != current.shape:
            return Reading()
        change = current - previous
        mean_change = float(np.vdot(change, change)) / change.size
        if mean_change < _LEAST_CHANGE:
            return Reading()
        motion = float(np.vdot(change[2:], change[:-2])) / change[2:].size
        total = current + previous
        # For each line: its squared difference from the other field of the previous frame, less that of the next.
        leans = (total[1:-1] - (total[:-2] + total[2:]) / 2) * (change[1:-1] + (change[:-2] + change[2:]) / 2)
        by_place = leans[::2].sum(axis=0) - leans[1::2].sum(axis=0)
        lean = float(by_place.sum())
        combs = lean / leans.size / 2
        self._evidence *= _MEMORY
        if abs(combs) < _LEAST_LEAN * mean_change:
            combs = 0.0
        elif combs * self._last_combs < 0:  # video that was deinterlaced at double rate leans each way in turn
            self._evidence = 0.0
        else:
            standard_errors = abs(lean) / float(np.linalg.norm(by_place))
            self._evidence += math.copysign(max(standard_errors - _CHANCE_EVIDENCE, 0), lean)
        self._last_combs = combs
        return Reading(motion, combs, combs != 0 and abs(self._evidence) >= _ENOUGH_EVIDENCE)


def luma_of(frame: Frame) -> Plane:
    """Luma, or green, with a gain that brings it near the 8-bit scale."""
    return replace(frame.planes[1 if frame.format.family == "rgb" else 0], gain=2.0 ** (8 - frame.format.bits))


def _sample(frame: Frame, closely: bool) -> np.ndarray:
    """(line, band, column) in 8-bit levels. Every band begins on a line of the top field."""
    luma = luma_of(frame)
    spacing = BAND_LINES if closely else max(luma.height // BANDS // 2 * 2, BAND_LINES)
    tops = np.arange(0, luma.height - BAND_LINES + 1, spacing)
    columns = luma.samples[:, : luma.width : luma.width // COLUMNS | 1]
    return columns[np.arange(BAND_LINES)[:, None] + tops] * np.float32(luma.gain)
