"""One input's frames on a clock, read on demand, with a thumbnail of each for alignment."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from deepvque.errors import InputError
from deepvque.video.align.store import FrameStore
from deepvque.video.convert.normalise import Normaliser
from deepvque.video.frame import Frame
from deepvque.video.picture import Picture, Plane

THUMBNAIL_POINTS = 5000
HISTORY_FRAMES = 300  # thumbnails kept after their pictures have gone
LONGEST_STALL_SECONDS = 300.0
MEMORY_BYTES = 70 << 20  # for one input's pictures; more wait in a temporary file
_LEAST_IN_MEMORY = 12  # pictures: as many as an aligned pair holds
_MOST_BYTES_AHEAD = 16 << 30  # of one input, in its temporary file
_JITTER = 0.3  # of a frame interval: a step this near to it is a rounded or late timestamp, and not a change of rate
_TIME = attrgetter("time")


@dataclass(slots=True)
class Moment:
    index: int  # in the timeline, which closes up where inserted frames are taken out
    number: int  # in the input
    seconds: float  # since this input's first frame, by its own timestamps
    time: float  # on the clock that the pair shares; alignment moves it
    step: float  # since the frame before, on that clock
    on_screen: float  # seconds until the next frame; until that is read, as this one declares
    damaged: bool
    lost: int  # frames missing or damaged since the last keyframe
    picture_key: int  # the same for successive frames that are equal in every sample
    thumbnail: np.ndarray
    previous_thumbnail: np.ndarray
    closed_gap: float = 0.0  # seconds in the timestamps before it, that were taken for a restart of the clock
    stalled: float = 0.0  # seconds by which playback fell behind just before this frame
    inserted: Sequence["Moment"] = ()  # the frames that were shown meanwhile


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


def nearest(moments: Sequence[Moment], time: float) -> Moment:
    after = bisect_left(moments, time, key=_TIME)
    return min(moments[max(after - 1, 0) : after + 1], key=lambda moment: abs(moment.time - time))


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
        self.partner: Timeline | None = None  # is read in turn with this one, where one process may be writing both
        self.store = FrameStore[Picture](MEMORY_BYTES, _LEAST_IN_MEMORY)
        self._normalise = normaliser
        self._frames = iter(self.source)
        self._last_picture: Picture | None = None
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

    def span(self, first_index: int, last_index: int) -> list[Moment]:
        """Of the frames read so far and not forgotten."""
        oldest = self.moments[0].index
        return self.moments[max(first_index - oldest, 0) : max(last_index + 1 - oldest, 0)]

    def between(self, start: float, end: float) -> list[Moment]:
        """The frames read so far that cover this time, with one more on either side."""
        first = max(bisect_right(self.moments, start, key=_TIME) - 1, 0)
        return self.moments[first : max(bisect_right(self.moments, end, key=_TIME), first) + 1]

    def until(self, first_index: int, time: float) -> list[Moment]:
        return self.span(first_index, self.on_screen_at(time).index)

    def on_screen_at(self, time: float) -> Moment:
        return self.between(time, time)[0]

    def read(self) -> None:
        if self.partner and self.moments:
            self.partner.catch_up(self.moments[-1].seconds)
        self._read()

    def catch_up(self, seconds: float) -> None:
        """Read as far as this, by the input's own clock."""
        while self.moments and self.moments[-1].seconds < seconds - self.own_interval and self.has_room():
            self._read()

    def has_room(self) -> bool:
        """For another frame ahead of those that are paired."""
        waiting = (self.moments[-1].index - self._released) * self.own_interval
        return not self.ended and waiting < LONGEST_STALL_SECONDS and self.store.bytes_on_disk < _MOST_BYTES_AHEAD

    def _read(self) -> None:
        try:
            frame = next(self._frames)
            picture = self._normalise(frame)
        except (StopIteration, InputError) as end:
            self.ended, self.failure = True, end if isinstance(end, InputError) else None
            if not self.moments:
                raise
            return
        moment = self._moment_of(frame, thumbnail(picture.y))
        if self.moments:
            last = self.moments[-1]
            last.on_screen = self._evened(moment.step)
            if np.array_equal(moment.thumbnail, last.thumbnail) and picture.equals(self._last_picture):
                moment.picture_key, moment.thumbnail = last.picture_key, last.thumbnail
        self.moments.append(moment)
        self.store.put(moment.picture_key, picture)
        self._last_picture = picture

    def _moment_of(self, frame: Frame, small: np.ndarray) -> Moment:
        last = self.moments[-1] if self.moments else None
        number = last.number + 1 if last else 0
        origin = self._origin
        seconds = self._seconds(frame, last)
        closed_gap = 0.0 if origin is None or self._origin is None or self._counts_frames else self._origin - origin
        time, step, on_screen = number * self.interval, self.interval, self.interval
        if not self._counts_frames:
            time = seconds
            step = seconds - last.seconds if last else step
            on_screen = self._evened(max(frame.duration, self.interval))
        lost = 0
        if last and not frame.is_key:
            lost = last.lost + max(round((seconds - last.seconds) / self.own_interval) - 1, int(frame.damaged))
        return Moment(
            index=last.index + 1 if last else 0,
            number=number,
            seconds=seconds,
            time=time + self._shift,
            step=step,
            on_screen=on_screen,
            damaged=frame.damaged,
            lost=lost,
            picture_key=number,
            thumbnail=small,
            previous_thumbnail=last.thumbnail if last else small,
            closed_gap=closed_gap if 0 < closed_gap < LONGEST_STALL_SECONDS else 0.0,
        )

    def _evened(self, seconds: float) -> float:
        return self.interval if abs(seconds / self.interval - 1) < _JITTER else seconds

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
            moment.time = moment.number * interval + self._shift
            moment.step = moment.on_screen = interval

    def played_at(self, moment: Moment) -> float:
        """When a player shows it, counted from the first frame."""
        return moment.number * self.interval if self._counts_frames else moment.seconds

    def move(self, first_index: int, seconds: float) -> None:
        """Shift this frame and all later ones on the shared clock."""
        self._shift += seconds
        for moment in self.span(first_index, self.moments[-1].index):
            moment.time += seconds

    def reopen_gap(self, moment: Moment) -> None:
        """The clock did not restart before this frame: that time passed."""
        assert self._origin is not None
        seconds, moment.closed_gap = moment.closed_gap, 0.0
        self._origin -= seconds
        moment.step += seconds
        self.span(moment.index - 1, moment.index)[0].on_screen = moment.step
        for later in self.span(moment.index, self.moments[-1].index):
            later.seconds += seconds
            later.time += seconds

    def take_out_stall(self, first: Moment, resumed: Moment, seconds: float) -> None:
        """Let `resumed` come this much earlier, in the place of `first`. It keeps the frames that lay between them."""
        start, end = (moment.index - self.moments[0].index for moment in (first, resumed))
        resumed.stalled, resumed.inserted = seconds, self.moments[start:end]
        del self.moments[start:end]
        for moment in self.moments[start:]:
            moment.index -= end - start
        self.move(resumed.index, -seconds)
        if start:
            before = self.moments[start - 1]
            resumed.previous_thumbnail = before.thumbnail
            resumed.step = max(resumed.time - before.time, self.interval / 100)
            before.on_screen = min(before.on_screen, self._evened(resumed.step))
        for moment in self.moments[start:]:  # the gap in the timestamps was no loss
            moment.lost = 0

    def end(self) -> tuple[float, float]:
        """The earliest and the latest time at which the last frame read may end: muxers disagree on its duration."""
        last = self.moments[-1]
        return last.time + self.interval, last.time + max(self.interval, last.on_screen)

    def has_picture(self, moment: Moment) -> bool:
        return moment.index >= self._released

    def picture(self, moment: Moment) -> Picture:
        return self.store.get(moment.picture_key)

    def release_before(self, index: int) -> None:
        for moment in self.span(self._released, index - 1):
            for frame in (*moment.inserted, moment):
                self.store.discard(frame.picture_key)
            moment.inserted = ()
        self._released = max(self._released, index)
        del self.moments[: max(index - HISTORY_FRAMES - self.moments[0].index, 0)]

    def skip(self, count: float = math.inf) -> None:
        """Read on without keeping pictures."""
        while count > 0 and not self.ended:
            self.release_before(self.moments[-1].index)
            self.read()
            count -= 1

    def close(self) -> None:
        self._last_picture = self.partner = None
        self.store.close()


def read_until(reference: Timeline, distorted: Timeline, reference_time: float, distorted_time: float) -> None:
    """Read each up to its time, whichever is behind first, since one process may be writing both pipes."""
    goals = ((reference, reference_time), (distorted, distorted_time))
    while behind := [line for line, time in goals if not line.ended and line.moments[-1].time < time]:
        min(behind, key=lambda line: line.moments[-1].time).read()
