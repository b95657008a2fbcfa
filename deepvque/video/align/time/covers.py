"""A freeze behind a spinner, a dimmed picture or a black screen. Such a cover would pass for a very poor encode."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deepvque.video.align.time.motion import TOUCHED_UP, VISIBLE_MOTION, share_followed
from deepvque.video.align.time.timeline import TimedFrame, distance

_ERROR_JUMP = 2.0  # times the error of the picture before: coding that again adds less
_LONGEST_DOUBT_SECONDS = 1.0  # after which a jump of the error is only a drop in quality
_SHORTEST_BLANK_SECONDS = 0.09  # a frame or two without a picture are damage, and no pause
_BLANK_CONTRAST = 0.1  # of the picture before
_KEPT_CONTRAST = 0.9  # a picture with more is not dimmed, whatever a spinner hides of it
_COVERED_SHARE = 0.15  # of a picture, that a spinner or a message may hide
_RECODED_SHARE = 0.5  # of a picture's error: it changes by less while it stays, and by more at a drop in quality
_ROUNDING = 0.25  # in squared 8-bit levels, of a picture that is dimmed


class Uncovered(NamedTuple):
    """The latest picture before the error jumped."""

    frame: TimedFrame
    source: TimedFrame
    error: float

    def is_replaced_by(self, frame: TimedFrame, error: float) -> bool:
        return not self._is_a_jump(error) or frame.time > self.frame.time + _LONGEST_DOUBT_SECONDS

    def stays_under(self, frame: TimedFrame, due: TimedFrame, *, was_covered: bool) -> bool:
        """Whether `frame` is this picture with something over it, and does not follow the source to `due`."""
        if not self._is_a_jump(distance(frame, due)) or not self._is_a_jump(distance(frame, self.source)):
            return False
        before = self.frame.thumbnail
        contrast = float(frame.thumbnail @ before) / (float(before @ before) + VISIBLE_MOTION)
        if contrast < _BLANK_CONTRAST:
            has_lasted = frame.time - self.frame.time > _SHORTEST_BLANK_SECONDS
            return has_lasted and _beside_a_cover(frame.thumbnail) < _ROUNDING < _beside_a_cover(due.thumbnail)
        start, source, end = self.frame, self.source, due
        if contrast < _KEPT_CONTRAST:
            start, source, end = (replace(one, thumbnail=contrast * one.thumbnail) for one in (start, source, end))
        change = frame.thumbnail - start.thumbnail
        noise = _RECODED_SHARE * _beside_a_cover(before - self.source.thumbnail) + _ROUNDING
        if not was_covered and _beside_a_cover(change) > noise:  # later on, a keyframe may renew the noise
            return False
        levelled = replace(frame, thumbnail=frame.thumbnail - np.median(change))
        return share_followed(start, levelled, source, end) < TOUCHED_UP

    def _is_a_jump(self, error: float) -> bool:
        return error > _ERROR_JUMP * self.error + VISIBLE_MOTION


def _beside_a_cover(samples: np.ndarray) -> float:
    """Their mean square, but for the largest. It is about their median, since a cover shifts a thumbnail's mean."""
    squares = np.sort(np.square(samples - np.median(samples)))
    return float(squares[: round(len(squares) * (1 - _COVERED_SHARE))].sum())
