"""A pause behind a spinner, a dimmed picture or a black screen. Such a cover would pass for a very poor encode."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deepvque.video.align.time.motion import TOUCHED_UP, VISIBLE_MOTION, share_followed
from deepvque.video.align.time.timeline import TimedFrame, distance

VISIBLE_SHARE = 0.25  # of a picture's own error; a miss below that is lost in it
_ERROR_JUMP = 2.0  # times the error of the picture before: coding that again adds less
_LONGEST_DOUBT_SECONDS = 1.0  # after which a jump of the error is only a drop in quality
_SHORTEST_BLANK_SECONDS = 0.09  # a frame or two without a picture are damage, and no pause
_BLANK_CONTRAST = 0.1  # of the picture before
_KEPT_CONTRAST = 0.9  # a picture with more is not dimmed, whatever a spinner hides of it
_COVERED_SHARE = 0.15  # of a picture, that a spinner or a message may hide
_RECODED_SHARE = 0.5  # of a picture's error: it changes by less while it stays, and by more at a drop in quality
_RENEWED = 2.0  # times a picture's error: by how much it changes if it is coded afresh, at a keyframe or when dimmed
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
        contrast = _contrast(frame.thumbnail, before)
        if contrast < _BLANK_CONTRAST:
            has_lasted = frame.time - self.frame.time > _SHORTEST_BLANK_SECONDS
            return has_lasted and _beside_a_cover(frame.thumbnail) < _ROUNDING < _beside_a_cover(due.thumbnail)
        start, source, end = self.frame, self.source, due
        if contrast < _KEPT_CONTRAST:
            start, source, end = (replace(one, thumbnail=contrast * one.thumbnail) for one in (start, source, end))
        change = frame.thumbnail - start.thumbnail
        recoded = _RENEWED if contrast < _KEPT_CONTRAST else _RECODED_SHARE
        noise = recoded * _beside_a_cover(before - self.source.thumbnail) + _ROUNDING
        if not was_covered and _beside_a_cover(change) > noise:  # later on, a keyframe may renew the noise
            return False
        levelled = replace(frame, thumbnail=frame.thumbnail - np.median(change))
        return share_followed(start, levelled, source, end) < TOUCHED_UP

    def visibly_misses(self, due: TimedFrame) -> bool:
        return distance(self.frame, due) > (1 + VISIBLE_SHARE) * self.error

    def _is_a_jump(self, error: float) -> bool:
        return error > _ERROR_JUMP * self.error + VISIBLE_MOTION


def shows_through(picture: TimedFrame, source: TimedFrame, frame: TimedFrame) -> bool:
    """Whether `frame` is that picture of `source`, but for a spinner and dimming."""
    before, after = picture.thumbnail, frame.thumbnail
    contrast = _contrast(after, before)
    noise = _RENEWED * _beside_a_cover(before - source.thumbnail) + _ROUNDING
    return contrast > _BLANK_CONTRAST and _beside_a_cover(after - contrast * before) < noise


def _contrast(after: np.ndarray, before: np.ndarray) -> float:
    """As a share of what it was. A spinner sways the fit, so that is made again without what fits worst."""
    contrast = _slope(after, before)
    for _ in range(2):
        change = after - contrast * before
        kept = np.argsort(np.abs(change - np.median(change)))[: round(len(change) * (1 - _COVERED_SHARE))]
        contrast = _slope(after[kept], before[kept] - before[kept].mean())
    return contrast


def _slope(after: np.ndarray, before: np.ndarray) -> float:
    return float(after @ before) / (float(before @ before) + VISIBLE_MOTION)


def _beside_a_cover(samples: np.ndarray) -> float:
    """Their mean square, but for the largest. It is about their median, since a cover shifts a thumbnail's mean."""
    squares = np.sort(np.square(samples - np.median(samples)))
    return float(squares[: round(len(squares) * (1 - _COVERED_SHARE))].sum())
