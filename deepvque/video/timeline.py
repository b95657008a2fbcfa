"""One input's frames on a clock, read on demand, with a thumbnail of each for alignment."""

import math
from dataclasses import dataclass

import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import Frame
from deepvque.video.normalise import Normaliser
from deepvque.video.picture import Picture, Plane
from deepvque.video.store import PictureStore

THUMBNAIL_POINTS = 5000
HISTORY_FRAMES = 300  # thumbnails kept after their pictures have gone


@dataclass(slots=True)
class Moment:
    index: int
    seconds: float  # since this input's first frame, by its own timestamps
    time: float  # on the clock that the pair shares; alignment moves it
    step: float  # since the frame before, on that clock
    duration: float  # as declared, or 0
    damaged: bool
    lost: int  # frames missing or damaged since the last keyframe
    thumbnail: np.ndarray
    previous_thumbnail: np.ndarray


def thumbnail(luma: Plane) -> np.ndarray:
    """A grid of samples less their mean, scaled so that a dot product is a mean over the picture."""
    stride = math.isqrt(luma.width * luma.height // THUMBNAIL_POINTS) | 1  # odd, to cross a codec's block grid
    points = luma.samples[stride // 2 :: stride, stride // 2 : luma.width : stride]
    points = (points if points.size else luma.samples[:, : luma.width : stride]).astype(np.float32).ravel()
    points -= points.sum() / points.size
    points *= luma.gain / math.sqrt(points.size)
    return points


def distance(one: Moment, other: Moment) -> float:
    """Mean squared difference of two frames' thumbnails, in 8-bit levels."""
    difference = one.thumbnail - other.thumbnail
    return float(difference @ difference)


def nearest(moments: list[Moment], time: float) -> Moment:
    return min(moments, key=lambda moment: abs(moment.time - time))


def are_unlike(one: Moment, other: Moment) -> bool:
    """Whether two frames differ plainly, and correlate by less than 0.4."""
    return distance(one, other) > max(100, 3 * float(one.thumbnail @ other.thumbnail))


class Timeline:
    def __init__(self, normaliser: Normaliser, interval: float) -> None:
        self.source = normaliser.source
        self.own_interval = self.interval = interval  # nominal seconds a frame: its own, and on the shared clock
        self.moments: list[Moment] = []  # the recent past, and all that has been read ahead
        self.ended = False
        self.failure: InputError | None = None  # why it ended, which matters only if later frames are needed
        self._normalise = normaliser
        self._frames = iter(self.source)
        self._store = PictureStore()
        self._released = 0
        self._counts_frames = False
        self._shift = 0.0
        self._origin: float | None = None

    def at(self, index: int) -> Moment | None:
        """Frame `index`, or None if the input ends before it."""
        while not self.ended and (not self.moments or self.moments[-1].index < index):
            self.read()
        position = index - self.moments[0].index if self.moments else 0
        return self.moments[position] if position < len(self.moments) else None

    def between(self, start: float, end: float) -> list[Moment]:
        """The frames read so far that cover this time, with one more on either side."""
        first = last = len(self.moments) - 1
        while first > 0 and self.moments[first].time > start:
            first -= 1
        while last > first and self.moments[last - 1].time > end:
            last -= 1
        return self.moments[first : last + 1]

    def read(self) -> None:
        try:
            frame = next(self._frames)
            picture = self._normalise(frame)
        except (StopIteration, InputError) as end:
            self.ended, self.failure = True, end if isinstance(end, InputError) else None
            if not self.moments:
                raise
            return
        last = self.moments[-1] if self.moments else None
        index, seconds, small = last.index + 1 if last else 0, self._seconds(frame, last), thumbnail(picture.y)
        time, step = index * self.interval, self.interval
        if not self._counts_frames:
            time, step = seconds, seconds - last.seconds if last else step
        previous = last.thumbnail if last else small
        lost = 0
        if last and not frame.is_key:
            lost = last.lost + max(round((seconds - last.seconds) / self.own_interval) - 1, int(frame.damaged))
        self.moments.append(
            Moment(index, seconds, time + self._shift, step, frame.duration, frame.damaged, lost, small, previous)
        )
        self._store.put(index, picture)

    def _seconds(self, frame: Frame, last: Moment | None) -> float:
        expected = last.seconds + self.own_interval if last else 0.0
        if frame.timestamp is None or not self.source.has_timestamps:
            return expected
        if self._origin is not None and last:
            step = frame.timestamp - self._origin - last.seconds
            if -0.5 < step <= 0:  # a frame that came late, as after packet loss
                return last.seconds + self.own_interval / 100
            if 0 < step < self.source.header.longest_gap:
                return last.seconds + step
        self._origin = frame.timestamp - expected  # the first frame, or the clock restarted where streams were joined
        return expected

    def count_frames(self, interval: float) -> None:
        """Ignore the timestamps, and put frame n at n times `interval`."""
        self._counts_frames, self.interval = True, interval
        for moment in self.moments:
            moment.time, moment.step = moment.index * interval + self._shift, interval

    def move(self, first_index: int, seconds: float) -> None:
        """Shift this frame and all later ones on the shared clock."""
        self._shift += seconds
        for moment in self.moments[max(first_index - self.moments[0].index, 0) :]:
            moment.time += seconds

    def end(self) -> tuple[float, float]:
        """The earliest and the latest time at which the last frame read may end: muxers disagree on its duration."""
        last = self.moments[-1]
        return last.time + self.interval, last.time + max(self.interval, 0 if self._counts_frames else last.duration)

    def picture(self, moment: Moment) -> Picture:
        return self._store.get(moment.index)

    def release_before(self, index: int) -> None:
        for released in range(self._released, index):
            self._store.discard(released)
        self._released = max(self._released, index)
        del self.moments[: max(index - HISTORY_FRAMES - self.moments[0].index, 0)]

    def skip(self, count: float = math.inf) -> None:
        """Read on without keeping pictures."""
        while count > 0 and not self.ended:
            self.release_before(self.moments[-1].index)
            self.read()
            count -= 1

    def close(self) -> None:
        self._store.close()


def read_until(reference: Timeline, distorted: Timeline, reference_time: float, distorted_time: float) -> None:
    """Read each up to its time, whichever is behind first, since one process may be writing both pipes."""
    goals = ((reference, reference_time), (distorted, distorted_time))
    while behind := [line for line, time in goals if not line.ended and line.moments[-1].time < time]:
        min(behind, key=lambda line: line.moments[-1].time).read()
