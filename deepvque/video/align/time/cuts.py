"""Where the reference cuts from one shot to the next, by the thumbnails that alignment has made of it.

A cut is a sudden step between pictures that hardly correlate. Brightness and contrast alone make no step, so a fade is
no cut. After a flash the picture is soon as it was. `eval.accuracy.cuts` tries the constants.
"""

import math
from collections import deque
from functools import cached_property
from statistics import median

import numpy as np

from deepvque.video.align.time.timeline import TimedFrame
from deepvque.video.picture import KnownCuts

_FLASH_SECONDS = 0.25  # the longest; a shot is longer
_LEAST_FLASH_FRAMES, _MOST_FLASH_FRAMES = 2, 36
_BLUR = np.full(4, 4**-0.5, np.float32)  # over neighbours in a row, so that moving detail counts for little
_FLAT = 9.0  # a variance, in squared 8-bit levels, below which a picture is only noise on one tone
_LEAST_UNLIKENESS = 0.15  # of a cut; black bars and a shared backdrop keep it far below 1
_SUDDEN = 2.0  # times the usual unlikeness on either side
_STEADY_SPREADS = 2.5  # above the usual unlikeness, if that is less
# Fast motion leaves no room for that, but it hardly changes how much there is of each tone.
_LEAST_TONE_CHANGE = 0.1
_SUDDEN_TONES = 3.0
_RETURNED = 0.6  # of a step's unlikeness: a picture this near to the other side shows that it was a flash
_FADING = 1.2  # a ratio of variances, from one frame to the next


class _Seen:
    def __init__(self, frame: TimedFrame) -> None:
        self.index = frame.index
        self._samples = samples = frame.thumbnail
        self.thumbnail = samples[: len(samples) // len(_BLUR) * len(_BLUR)].reshape(-1, len(_BLUR)).dot(_BLUR)
        self.variance = float(self.thumbnail.dot(self.thumbnail)) + _FLAT

    @cached_property
    def tones(self) -> np.ndarray:
        return np.sort(self._samples)


class _Step:
    def __init__(self, start: _Seen, end: _Seen) -> None:
        self.start = start
        self.end = end
        product = float(start.thumbnail.dot(end.thumbnail)) + _FLAT
        self.unlikeness = 1 - product / math.sqrt(start.variance * end.variance)  # 1 less the correlation

    @cached_property
    def tone_change(self) -> float:
        """It takes a sort, which few frames are asked for."""
        difference = self.start.tones - self.end.tones
        return math.sqrt(float(difference.dot(difference)) / (self.start.variance + self.end.variance))


class _Usual:
    """The steps on the busier side of a change."""

    def __init__(self, sides: list[list[_Step]]) -> None:
        self._sides = sides
        unlikenesses = [[step.unlikeness for step in side] for side in sides]
        self._unlikeness = max(map(_level, unlikenesses))
        self._sudden = _LEAST_UNLIKENESS + max(map(_bound, unlikenesses))

    @cached_property
    def _tone_change(self) -> float:
        return max(_level([step.tone_change for step in side]) for side in self._sides)

    def has_new_tones(self, step: _Step) -> bool:
        return step.tone_change > _LEAST_TONE_CHANGE and step.tone_change > _SUDDEN_TONES * self._tone_change

    def is_broken_by(self, step: _Step) -> bool:
        if step.unlikeness <= max(_LEAST_UNLIKENESS, self._unlikeness):
            return False
        return step.unlikeness > self._sudden or self.has_new_tones(step)


def _level(values: list[float]) -> float:
    """Not the largest two, which may be a flash's, nor the median, which is 0 where frames are repeated."""
    return sorted(values)[-3:][0]


def _bound(unlikenesses: list[float]) -> float:
    """What motion stays under. In an even pan over fine detail, that is little more than its level."""
    level = _level(unlikenesses)
    spread = level - median(unlikenesses)
    return min(_SUDDEN * level, level + _STEADY_SPREADS * max(spread, 0))


class Cuts:
    """Is shown the reference's frames in order. It decides on each once it has seen what follows."""

    def __init__(self, interval: float) -> None:
        self._flash = min(max(round(_FLASH_SECONDS / interval), _LEAST_FLASH_FRAMES), _MOST_FLASH_FRAMES)
        self._reach = 2 * self._flash + 2
        self._steps: deque[_Step] = deque(maxlen=2 * self._reach + 1)
        self._last: _Seen | None = None
        self._found: list[int] = []
        self.known = KnownCuts()

    def see(self, frame: TimedFrame) -> None:
        last = self._last
        if last and frame.index == last.index:
            return
        self._last = _Seen(frame)
        if last:
            self._steps.append(_Step(last, self._last))
        position = len(self._steps) - 1 - self._reach
        if position >= 0 and self._is_cut(position):
            self._found.append(self._steps[position].end.index)
        is_suspect = last and self._steps[-1].unlikeness > _LEAST_UNLIKENESS
        self.known = KnownCuts(
            last_found=self._found[-1] if self._found else 0,
            last_suspected=frame.index if is_suspect else self.known.last_suspected,
            settled_until=self._steps[position].end.index if position >= 0 else 0,
        )

    def so_far(self) -> tuple[int, ...]:
        """The first frame of each shot but the first, if the video ended here."""
        undecided = range(len(self._steps))[-self._reach :]
        return (*self._found, *(self._steps[position].end.index for position in undecided if self._is_cut(position)))

    def _is_cut(self, position: int) -> bool:
        if self._steps[position].unlikeness <= _LEAST_UNLIKENESS:
            return False
        steps = list(self._steps)
        before, onward = steps[max(position - self._reach, 0) : position], steps[position:]
        if min(len(before) + 1, len(onward)) <= self._flash:
            return False
        usual = _Usual([before, onward[1:]])
        if not usual.is_broken_by(onward[0]) or any(map(usual.is_broken_by, before[-self._flash :])):
            return False
        settled = _Usual([before, onward[self._flash :]])  # a flash may die away over several frames
        flash_steps = enumerate(onward[: self._flash + 1], 1)
        span = max(count for count, step in flash_steps if usual.is_broken_by(step) or settled.has_new_tones(step))
        return self._lasts(before, onward, span)

    def _lasts(self, before: list[_Step], onward: list[_Step], span: int) -> bool:
        """Whether the first `span` of the `onward` steps lead to another shot."""
        # Each side's frames lead away from the change.
        earlier = [step.start for step in reversed([*before, onward[0]])]
        later = [step.end for step in onward[span - 1 :]]
        if _fades(earlier, onward[0].end) or _fades([onward[0].end, onward[1].end], earlier[0]):
            return False
        across = [_Step(earlier[0], seen) for seen in later[: self._flash + 1]]
        across += [_Step(seen, later[0]) for seen in earlier[: self._flash + 1]]
        if min(step.unlikeness for step in across) < _RETURNED * onward[0].unlikeness:
            return False
        as_long = [[_Step(side[0], side[min(span, len(side) - 1)])] for side in (earlier, later)]
        return span == 1 or _Usual(as_long).is_broken_by(across[0])


def _fades(side: list[_Seen], across: _Seen) -> bool:
    """Whether this side is losing its contrast on the way to the frame across the change, which has less."""
    return across.variance <= side[0].variance < side[1].variance / _FADING
