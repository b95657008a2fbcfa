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
_FLAT_LEVELS = 1.0  # by which most samples of a blank screen differ
_KEPT_CONTRAST = 0.9  # a picture with more is not dimmed, whatever a spinner hides of it


class Uncovered(NamedTuple):
    """The latest picture before the error jumped."""

    frame: TimedFrame
    source: TimedFrame
    error: float

    def is_replaced_by(self, frame: TimedFrame, error: float) -> bool:
        return not self._is_a_jump(error) or frame.time > self.frame.time + _LONGEST_DOUBT_SECONDS

    def stays_under(self, frame: TimedFrame, due: TimedFrame) -> bool:
        """Whether `frame` is this picture with something over it, and does not follow the source to `due`."""
        if not self._is_a_jump(distance(frame, self.source)) or not self._is_a_jump(distance(frame, due)):
            return False
        before = self.frame.thumbnail
        contrast = float(frame.thumbnail @ before) / (float(before @ before) + VISIBLE_MOTION)
        if contrast < _BLANK_CONTRAST:
            has_lasted = frame.time - self.frame.time > _SHORTEST_BLANK_SECONDS
            return has_lasted and _is_flat(frame) and not _is_flat(due)
        start, source, end = self.frame, self.source, due
        if contrast < _KEPT_CONTRAST:
            start, source, end = (replace(one, thumbnail=contrast * one.thumbnail) for one in (start, source, end))
        return share_followed(start, _levelled(frame, start), source, end) < TOUCHED_UP

    def _is_a_jump(self, error: float) -> bool:
        return error > _ERROR_JUMP * self.error + VISIBLE_MOTION


def _levelled(frame: TimedFrame, other: TimedFrame) -> TimedFrame:
    """A thumbnail has no mean, so a spinner shifts all its other samples."""
    return replace(frame, thumbnail=frame.thumbnail - np.median(frame.thumbnail - other.thumbnail))


def _is_flat(frame: TimedFrame) -> bool:
    """But for a spinner or a message."""
    low, high = np.percentile(frame.thumbnail, [10, 90])
    return bool((high - low) ** 2 * frame.thumbnail.size < _FLAT_LEVELS**2)
