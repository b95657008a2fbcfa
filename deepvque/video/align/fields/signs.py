"""Cheap signs that an input is interlaced or telecined: combs in its pixels, its rate and its timestamps."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from deepvque.video.align.lookahead import Lookahead
from deepvque.video.frame import Frame
from deepvque.video.picture import Plane
from deepvque.video.read.inputs import PREVIEW_FRAMES, Input

RATE_FACTORS = {"telecine": 0.8, "single": 1.0, "double": 2.0}  # by kind of conversion: new frames for each stored one
_RATE_TOLERANCE = 0.05  # it takes in film sped up from 23.976 to 25 fps
_STAMP_ERROR_FIELDS = 0.1  # Matroska rounds to milliseconds

# A thin sample of each frame: bands of lines, spread down the picture.
_BANDS = 24
_BAND_LINES = 6
_COLUMNS = 96
# Interlaced footage leans by 0.15 to 0.7, the faster the less. Progressive and deinterlaced footage stay near 0.02.
_LEAST_LEAN = 0.06
# Evidence is in standard errors, summed over frames with a fading memory. One plainly combed frame is enough.
_ENOUGH_EVIDENCE = 5.5
_REMEMBERED_SHARE = 0.8  # from frame to frame, so that it spans a telecine's cycle
_CHANCE_EVIDENCE = 1.0  # of a frame, and not counted

# These are in mean squared 8-bit levels.
_LEAST_CHANGE = 0.05  # below it there is only rounding
_QUIET_MOTION = 0.5  # below it nothing moves
_PLAIN_MOTION = 15.0  # would show any combs; a quieter frame counts in part

_MOVED_FRAMES = 3  # fewer may be a cut from a still to a still
_PLAIN_FRAMES = 12  # once so many have moved without combs, only two in each cycle are looked at
_CYCLE_FRAMES = 11  # it shares no factor with a telecine's five


class CombReading(NamedTuple):
    """Of one frame against the one before, in mean squared 8-bit levels."""

    motion: float = 0.0  # the change that nearby lines share, as noise does not
    combs: float = 0.0  # the change that shows a field order: positive for top field first
    is_combed: bool = False  # it has some, and the latest frames together leave no doubt

    @property
    def is_plainly_progressive(self) -> bool:
        return self.motion >= _PLAIN_MOTION and not self.combs


class CombMeter:
    """In interlaced video a frame's first field is nearer to the previous frame's second than the other way round.

    Progressive video has no such lean, however sharp, striped or noisy it is.
    """

    def __init__(self) -> None:
        self._previous: np.ndarray | None = None
        self._evidence = 0.0
        self._last_combs = 0.0

    @property
    def suspects_combs(self) -> bool:
        return abs(self._evidence) >= _CHANCE_EVIDENCE

    def skip(self) -> None:
        """A frame passes unseen."""
        self._previous = None

    def read(self, frame: Frame, *, closely: bool) -> CombReading:
        previous = self._previous
        self._previous = current = _sample(frame, closely)
        if previous is None or previous.shape != current.shape:
            return CombReading()
        change = current - previous
        mean_change = float(np.vdot(change, change)) / change.size
        if mean_change < _LEAST_CHANGE:
            return CombReading()
        motion = float(np.vdot(change[2:], change[:-2])) / change[2:].size
        total = current + previous
        # For each line: its squared difference from the other field of the previous frame, less that of the next.
        leans = (total[1:-1] - (total[:-2] + total[2:]) / 2) * (change[1:-1] + (change[:-2] + change[2:]) / 2)
        by_place = leans[::2].sum(axis=0) - leans[1::2].sum(axis=0)
        lean = float(by_place.sum())
        combs = lean / leans.size / 2
        self._evidence *= _REMEMBERED_SHARE
        if abs(combs) < _LEAST_LEAN * mean_change:
            combs = 0.0
        elif combs * self._last_combs < 0:  # video that was deinterlaced at double rate leans each way in turn
            self._evidence = 0.0
        else:
            standard_errors = abs(lean) / float(np.linalg.norm(by_place))
            self._evidence += math.copysign(max(standard_errors - _CHANCE_EVIDENCE, 0), lean)
        self._last_combs = combs
        return CombReading(motion, combs, combs != 0 and abs(self._evidence) >= _ENOUGH_EVIDENCE)


class WatchedInput(Lookahead):
    """An input that is read ahead, with a reading of the combs in each frame that waits."""

    def __init__(self, source: Input, fps: float) -> None:
        super().__init__(source, fps)
        self.readings: dict[int, CombReading] = {}  # by frame number
        self.is_watched = True
        self.is_watched_closely = source.format.interlaced
        self.observe: Callable[[Frame], None] | None = None  # is shown each frame that is read
        self._meter = CombMeter()
        self._moving_frames = 0
        self._plainly_moving_frames = 0.0

    @property
    def has_moved(self) -> bool:
        return self._moving_frames >= _MOVED_FRAMES

    @property
    def has_moved_plainly(self) -> bool:
        return self._plainly_moving_frames >= _PLAIN_FRAMES

    def read(self) -> Frame | None:
        frame = super().read()
        if frame:
            self.readings[self.waiting[-1]] = self._measure(frame) if self.is_watched else CombReading()
        return frame

    def take(self) -> Frame:
        del self.readings[self.waiting[0]]
        return super().take()

    def has_more(self) -> bool:
        """If so, a frame now waits."""
        return bool(self.waiting or self.read())

    def take_until(self, stops_at: Callable[[int], bool]) -> Iterator[Frame]:
        while self.has_more() and not stops_at(self.waiting[0]):
            yield self.take()

    def pass_uncombed(self) -> Frame | None:
        """When nothing waits: the next frame, after a glance. One with combs is left waiting instead."""
        frame = self._next()
        if frame is None:
            return None
        is_suspect = frame.format.interlaced or self._meter.suspects_combs
        is_due = self.frames_read % _CYCLE_FRAMES in (0, 1)
        if self._moving_frames >= _PLAIN_FRAMES and not is_suspect and not is_due:
            self._meter.skip()
            return frame
        reading = self._measure(frame)
        if not reading.is_combed:
            return frame
        self._keep(frame)
        self.readings[self.waiting[-1]] = reading
        return None

    def window(self, start_seconds: float = 0, end_seconds: float = math.inf) -> "FrameWindow":
        numbers = [number for number in self.waiting if start_seconds <= number / self.fps <= end_seconds]
        return FrameWindow(self, numbers)

    def _next(self) -> Frame | None:
        frame = super()._next()
        if frame and self.observe:
            self.observe(frame)
        return frame

    def _measure(self, frame: Frame) -> CombReading:
        reading = self._meter.read(frame, closely=self.is_watched_closely)
        if reading.motion > _QUIET_MOTION:
            self._moving_frames += 1
        self._plainly_moving_frames += min(max(reading.motion, 0) / _PLAIN_MOTION, 1)
        return reading


class FrameWindow(NamedTuple):
    """Some of the frames that wait."""

    video: WatchedInput
    numbers: Sequence[int]

    @property
    def combs(self) -> list[float]:
        return [self.video.readings[number].combs for number in self.numbers]

    @property
    def mean_combs(self) -> float:
        """Positive for top field first."""
        return sum(self.combs) / max(len(self.numbers), 1)

    @property
    def combed_share(self) -> float:
        return sum(self.video.readings[number].is_combed for number in self.numbers) / max(len(self.numbers), 1)

    def part(self, positions: Sequence[int]) -> "FrameWindow":
        return FrameWindow(self.video, [self.numbers[at] for at in positions])

    def frames(self) -> Iterator[Frame]:
        return map(self.video.frame, self.numbers)


def luma_of(frame: Frame) -> Plane:
    """Luma, or green, with a gain that brings it near the 8-bit scale."""
    return replace(frame.detail, gain=2.0 ** (8 - frame.format.bits))


def _sample(frame: Frame, closely: bool) -> np.ndarray:
    """(line, band, column) in 8-bit levels. Every band begins on a line of the top field."""
    luma = luma_of(frame)
    spacing = _BAND_LINES if closely else max(luma.height // _BANDS // 2 * 2, _BAND_LINES)
    tops = np.arange(0, luma.height - _BAND_LINES + 1, spacing)
    columns = luma.samples[:, : luma.width : luma.width // _COLUMNS | 1]
    return columns[np.arange(_BAND_LINES)[:, None] + tops] * np.float32(luma.gain)


def rate_ratio(source: Input, partner: Input) -> float | None:
    """The partner's frames for each of the source's, as far as the headers tell."""
    if source.fps and partner.fps:
        return partner.fps / source.fps
    if source.header.frames and partner.header.frames:
        return partner.header.frames / source.header.frames
    return None


def suggested_kind(source: Input, partner: Input) -> str | None:
    """The conversion that would bring the source to its partner's rate."""
    ratio = rate_ratio(source, partner) or 0
    kinds = (kind for kind, factor in RATE_FACTORS.items() if math.isclose(ratio, factor, rel_tol=_RATE_TOLERANCE))
    return next(kinds, None)


def suggests_another_rate(source: Input, partner: Input) -> bool:
    return suggested_kind(source, partner) in ("telecine", "double")


def is_soft_telecine(source: Input, film_fps: float | None) -> bool:
    """Whether it stores the frames of a film at this rate, and shows them for two and three fields in turn."""
    if not (film_fps and source.has_timestamps and len(source.preview) >= PREVIEW_FRAMES):
        return False
    interval_seconds = RATE_FACTORS["telecine"] / film_fps
    steps = [fields_between(*frames, interval_seconds) for frames in pairwise(source.preview)]
    cadences = np.resize([2, 3], len(steps)), np.resize([3, 2], len(steps))
    return any(np.allclose(steps, cadence, rtol=0, atol=_STAMP_ERROR_FIELDS) for cadence in cadences)


def cannot_be_flagged(source: Input) -> bool:
    """Raw video, arrays and pictures, which state no rate either."""
    return source.header.fps is None


def fields_between(earlier: Frame, later: Frame, interval_seconds: float) -> float:
    if earlier.timestamp is None or later.timestamp is None:
        return 2
    return 2 * (later.timestamp - earlier.timestamp) / interval_seconds
