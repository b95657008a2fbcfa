"""Checking the pairs that were made against a longer past than the search sees, for a delay beyond its reach."""

from collections.abc import Iterator
from typing import NamedTuple

from deepvque.video.align.time.evidence import REACH_SECONDS
from deepvque.video.align.time.motion import FEWEST_FRAMES, VISIBLE_MOTION, Fit, Place, best_place, meet_their_best
from deepvque.video.align.time.timeline import HISTORY_FRAMES, Intervals, TimedFrame, Timeline, are_unlike, distance

_CHECKED_FRAMES = 100  # at a time
_FEWEST_CHECKED = 2 * FEWEST_FRAMES
_SOUGHT_FRAMES = 25
_FARTHEST_SECONDS = 300.0  # beyond the pairs, that an input is read for the sake of naming a delay
_CLEARLY_NEARER = 0.7  # a ratio of differences
_CLEAR_SHARE = 0.6  # of the frames; chance makes a few fit clearly, and never so many
_PLAINLY_AGREES = 0.5  # a correlation that chance does not keep up over so many frames
_LAG_FRAMES = 3.5  # by which smoothing over time, or a change of rate, delays a picture
_NO_CORRELATION = 0.05  # a picture whose every detail is warped or drawn anew keeps twice this
_HARDLY_AGREES = 0.45  # packet loss in a quiet shot leaves more of its motion than this


class Delay(NamedTuple):
    seconds: float  # by which the distorted frames must move
    since: float | None = None  # the time until which they agreed, if they ever did


class Audit:
    def __init__(self, reference: Timeline, distorted: Timeline, intervals: Intervals) -> None:
        self._reference, self._distorted, self._intervals = reference, distorted, intervals
        # Timelines that begin later go on from frames that agreed.
        self._agreed_until = distorted.frames[0].time if distorted.first_index else None
        self._pairs: list[tuple[TimedFrame, TimedFrame]] = []
        # Until some pairs agree, the first frames that move are sought in all that follows of the other video.
        self._first_reference: list[list[TimedFrame]] = []
        self._first_distorted: list[list[TimedFrame]] = []
        self._is_apart = self._is_another_moment = False

    def see(self, reference: TimedFrame, distorted: TimedFrame) -> Delay | None:
        """Give it each picture once, as it appears."""
        self._pairs.append((reference, distorted))
        return self._check() if len(self._pairs) == _CHECKED_FRAMES else None

    def finish(self) -> Delay | None:
        """This may use the inputs up."""
        delay = self._check() if len(self._pairs) >= _FEWEST_CHECKED else None
        if delay or self.has_agreed or not self._is_apart:
            return delay
        lines = self._reference, self._distorted
        farthest = max(line.frames[-1].time for line in lines) + _FARTHEST_SECONDS
        while not delay and (going := [line for line in lines if not line.ended and line.frames[-1].time < farthest]):
            for line in going:
                line.skip(HISTORY_FRAMES - 2 * _SOUGHT_FRAMES)
            delay = self._seek_first_frames()
        return delay

    @property
    def has_agreed(self) -> bool:
        return self._agreed_until is not None

    @property
    def shows_another_moment(self) -> bool:
        """Whether the two videos have the same scene, and never the same motion."""
        return self._is_another_moment and not self.has_agreed

    def _check(self) -> Delay | None:
        pairs, self._pairs = self._pairs, []
        reference, distorted = ([pair[side] for pair in pairs] for side in (0, 1))
        if sum(frame.fits_clearly for frame in distorted) > _CLEAR_SHARE * len(distorted):
            self._agreed_until = distorted[-1].time
            return None
        fit = Fit.of(distorted, reference)
        meets_best = fit.correlation > _PLAINLY_AGREES or not self._miss_their_best(distorted, self._reference, 0)
        if fit.agrees and meets_best:
            self._agreed_until = distorted[-1].time
            return None
        if fit.is_apart or (fit.moves_as_much and not meets_best):
            self._is_apart = True
            is_alike = sum(are_unlike(*pair) for pair in pairs) < len(pairs) / 2
            shares_no_motion = fit.agreement < _HARDLY_AGREES and fit.correlation < _NO_CORRELATION
            self._is_another_moment |= is_alike and (shares_no_motion or not meets_best)
        for stretch, counterparts in zip(_stretches(distorted), _stretches(reference), strict=True):
            if Fit.of(stretch, counterparts).is_certain and not self._miss_their_best(stretch, self._reference, 0):
                self._agreed_until = stretch[-1].time
            elif delay := self._delay_of(stretch):
                return delay
        if self.has_agreed:
            return None
        if not self._first_distorted and fit.motions[0] > VISIBLE_MOTION:
            self._first_distorted = [*_stretches(distorted)]
        if not self._first_reference and fit.motions[1] > VISIBLE_MOTION:
            self._first_reference = [*_stretches(reference)]
        return self._seek_first_frames()

    def _delay_of(self, stretch: list[TimedFrame]) -> Delay | None:
        place = self._far_place(stretch, self._reference)
        if not place:
            return None
        here = sum(distance(frame, self._reference.on_screen_at(frame.time + 1e-3)) for frame in stretch) / len(stretch)
        return Delay(place.seconds, self._agreed_until) if place.fit.cost < _CLEARLY_NEARER * here else None

    def _seek_first_frames(self) -> Delay | None:
        for stretch in self._first_distorted:
            if place := self._far_place(stretch, self._reference):
                return Delay(place.seconds)
        for stretch in self._first_reference:
            if place := self._far_place(stretch, self._distorted):
                return Delay(-place.seconds)
        return None

    def _far_place(self, stretch: list[TimedFrame], line: Timeline) -> Place | None:
        place = best_place(stretch, line.searched, line.interval / 2)
        if (
            not place
            or abs(place.seconds) <= REACH_SECONDS + self._intervals.tolerance_seconds
            or not place.fit.is_certain
        ):
            return None
        return None if self._miss_their_best(stretch, line, place.seconds) else place

    def _miss_their_best(self, frames: list[TimedFrame], line: Timeline, seconds: float) -> bool:
        return meet_their_best(frames, line, seconds, _LAG_FRAMES * self._intervals.longer) is False


def _stretches(frames: list[TimedFrame]) -> Iterator[list[TimedFrame]]:
    for start in range(0, len(frames) - _FEWEST_CHECKED + 1, _SOUGHT_FRAMES):
        yield frames[start : start + _SOUGHT_FRAMES]
