"""Where the reference cuts from one shot to the next, by the thumbnails that alignment has made of it.

A cut is a sudden step between pictures that do not correlate. Brightness and contrast do not count, so a fade is none.
A flash is two such steps, after which the picture is as it was. `eval.accuracy.cuts` checks the constants.
"""

import math
from collections import deque
from itertools import islice
from typing import NamedTuple

import numpy as np

from deepvque.video.align.time.timeline import TimedFrame

_FLASH_SECONDS = 0.3  # the longest; it is also the shortest scene
_FLASH_FRAMES = 2, 36  # the least and most that this may come to
_FLAT = 9.0  # a variance, in squared 8-bit levels, below which a picture is only noise on one tone
_LEAST_STEP = 0.25  # of a cut, in 1 less the correlation
_SUDDEN = 2.0  # times the usual step on either side
_FADING = 1.3  # a ratio of variances, from one frame to the next


class _Seen(NamedTuple):
    index: int
    thumbnail: np.ndarray
    variance: float
    step: float  # from the frame before


class Cuts:
    """Is shown the reference's frames in order. It decides on each once it has seen what follows."""

    def __init__(self, interval: float) -> None:
        self._flash = min(max(round(_FLASH_SECONDS / interval), _FLASH_FRAMES[0]), _FLASH_FRAMES[1])
        self._reach = 2 * self._flash + 2
        self._recent: deque[_Seen] = deque(maxlen=2 * self._reach + 1)
        self._found: list[int] = []

    def see(self, frame: TimedFrame) -> None:
        recent = self._recent
        if recent and frame.index == recent[-1].index:
            return
        thumbnail = frame.thumbnail
        variance = float(thumbnail.dot(thumbnail))
        step = _unlikeness(recent[-1], thumbnail, variance) if recent else 0.0
        recent.append(_Seen(frame.index, thumbnail, variance, step))
        position = len(recent) - 1 - self._reach
        if position > 0 and recent[position].step > _LEAST_STEP:
            self._decide(position, self._found)

    def so_far(self) -> tuple[int, ...]:
        """The first frame of each shot but the first, if the video ended here."""
        found = self._found.copy()
        for position in range(max(len(self._recent) - self._reach, 1), len(self._recent)):
            self._decide(position, found)
        return tuple(found)

    def _decide(self, position: int, found: list[int]) -> None:
        frames = list(self._recent)
        first = frames[position]
        if first.step <= _LEAST_STEP or (found and first.index - found[-1] <= self._flash):
            return
        before, after = frames[max(position - self._reach, 0) : position], frames[position:]
        least_step = max(_LEAST_STEP, _SUDDEN * _usual_step(before), _SUDDEN * _usual_step(after[1:]))
        if first.step < least_step or any(frame.step > least_step for frame in before[-self._flash :]):
            return
        span = max(count for count, frame in enumerate(islice(after, self._flash + 1), 1) if frame.step >= least_step)
        if _is_cut(before[::-1], after[span - 1 :], span):
            found.append(first.index)


def _is_cut(before: list[_Seen], after: list[_Seen], span: int) -> bool:
    """Each side's frames lead away from the change. Their first two lie `span` frames apart."""
    if _fades(before, after) or _fades(after, before):
        return False
    if span == 1:
        return True
    moved = max(_between(side[0], side[min(span, len(side) - 1)]) for side in (before, after))
    return _between(before[0], after[0]) > max(_LEAST_STEP, _SUDDEN * moved)


def _fades(side: list[_Seen], other: list[_Seen]) -> bool:
    """Whether this side is losing its contrast on the way to the other, which has less."""
    if len(side) < 2 or other[0].variance > side[0].variance:
        return False
    return side[1].variance + _FLAT > _FADING * (side[0].variance + _FLAT)


def _usual_step(frames: list[_Seen]) -> float:
    """The third largest, which is neither a flash's nor that of a repeated frame."""
    steps = sorted((frame.step for frame in frames), reverse=True)
    return steps[min(2, len(steps) - 1)] if steps else 0.0


def _between(one: _Seen, other: _Seen) -> float:
    return _unlikeness(one, other.thumbnail, other.variance)


def _unlikeness(one: _Seen, thumbnail: np.ndarray, variance: float) -> float:
    """1 less the correlation. Two flat pictures are alike."""
    product = float(one.thumbnail.dot(thumbnail))
    return 1 - (product + _FLAT) / math.sqrt((one.variance + _FLAT) * (variance + _FLAT))
