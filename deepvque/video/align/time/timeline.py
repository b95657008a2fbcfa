"""One input's frames on a clock, read on demand, with a thumbnail of each for alignment."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from deepvque.errors import InputError
from deepvque.video.align import lookahead
from deepvque.video.align.store import FrameStore
from deepvque.video.convert.normalise import Normaliser
from deepvque.video.frame import Frame
from deepvque.video.options import Crop
from deepvque.video.picture import Picture, Plane

THUMBNAIL_POINTS = 5000
HISTORY_FRAMES = 300  # thumbnails kept after their pictures have gone
LONGEST_STALL_SECONDS = 300.0
LONGEST_LOSS_SECONDS = 0.25  # after a longer gap in the timestamps, a picture that trails the source is a stall
MEMORY_BYTES = 70 << 20  # for one input's pictures; more wait in a temporary file
_LEAST_IN_MEMORY = 12  # pictures: as many as an aligned pair holds
_MOST_BYTES_AHEAD = 16 << 30  # of one input, in its temporary file
_JITTER = 0.3  # of a frame interval: a step this near to it is a rounded or late timestamp, and not a change of rate
_CLOSE_RATES = 0.01  # such as 23.976 and 24
_CHECKED_AHEAD = 8  # frames; with those being scored, they fit the store's memory
_PLAIN_DIFFERENCE = 100.0  # in squared 8-bit levels, so that two dark frames are never unlike
_LATEST_SECONDS = 0.5  # a timestamp that steps back further is a restart of the clock, and not a late packet
_TIME = attrgetter("time")


class Intervals:
    """The seconds from one frame to the next that each video nominally has, on the shared clock."""

    def __init__(self, reference: float, distorted: float) -> None:
        self.reference = reference
        self.distorted = distorted

    @cached_property
    def are_close(self) -> bool:
        return abs(self.reference / self.distorted - 1) < _CLOSE_RATES

    @cached_property
    def longer(self) -> float:
        return max(self.reference, self.distorted)

    @cached_property
    def shorter(self) -> float:
        return self.reference if self.are_close else min(self.reference, self.distorted)

    @cached_property
    def neighbour_steps(self) -> int:
        """The smallest shift, in reference frames, that rounding cannot explain."""
        return round(self.longer / self.reference + 0.4)  # up, but for a tenth of a frame

    @cached_property
    def longest_lag_steps(self) -> int:
        """The reference frames by which `ffmpeg -r` may fall behind in its first frames."""
        return 2 * self.neighbour_steps

    @cached_property
    def ahead_seconds(self) -> float:
        """How far ahead of the pairing frames are checked, in batches of half as long."""
        return max(_CHECKED_AHEAD * self.shorter, 3 * self.longer)

    @cached_property
    def window_seconds(self) -> float:
        """What one search settles: half a second, or six frames of a low rate, and more than is checked ahead."""
        return max(min(max(0.5, 6 * self.longer), 1.5), 1.5 * self.ahead_seconds)

    @cached_property
    def tolerance_seconds(self) -> float:
        """How far rounding may have moved a timestamp."""
        return self.longer / 2 + self.shorter / 10

    def is_a_gap_of(self, frame: "TimedFrame", seconds: float) -> bool:
        """Whether this distorted frame follows a long gap in the timestamps of that length, give or take a frame."""
        gap = frame.step - self.distorted
        is_long = gap > max(LONGEST_LOSS_SECONDS, 2 * self.longer)
        return is_long and abs(gap - seconds) < self.longer + self.tolerance_seconds


@dataclass(slots=True, eq=False, repr=False)
class TimedFrame:
    index: int  # in the timeline, which closes up where inserted frames are taken out
    number: int  # in the input
    seconds: float  # since this input's first frame, by its own timestamps
    time: float  # on the clock that the pair shares; alignment moves it
    step: float  # since the frame before, on that clock
    on_screen: float  # seconds until the next frame, once that is read
    damaged: bool
    lost: int  # frames missing or damaged since the last keyframe
    picture_key: int  # the same for successive frames that are equal in every sample
    thumbnail: np.ndarray
    previous_thumbnail: np.ndarray
    fits_clearly: bool = False  # where it is, by its change; nothing more need be asked of it
    closed_gap: float = 0.0  # seconds in the timestamps before it, that were taken for a restart of the clock
    stalled: float = 0.0  # seconds by which playback fell behind just before this frame
    inserted: Sequence["TimedFrame"] = ()  # the frames that were shown meanwhile

    @property
    def change(self) -> float:
        """The mean squared difference from the frame before."""
        difference = self.thumbnail - self.previous_thumbnail
        return float(difference.dot(difference))


def thumbnail(luma: Plane, area: Crop | None = None) -> np.ndarray:
    """A grid of samples less their mean, scaled so that a dot product is a mean over the picture."""
    width, height, left, top = area or (luma.width, luma.height, 0, 0)
    samples = luma.samples[top : top + height, left : left + width]
    stride = math.isqrt(samples.size // THUMBNAIL_POINTS) | 1  # odd, to cross a codec's block grid
    points = samples[stride // 2 :: stride].copy()[:, stride // 2 :: stride]  # whole rows come from memory sooner
    points = (points if points.size else samples[:, ::stride]).astype(np.float32).ravel()
    points -= points.sum() / points.size
    points *= luma.gain / math.sqrt(points.size)
    return points


def distance(one: TimedFrame, other: TimedFrame) -> float:
    """Mean squared difference of two frames' thumbnails, in 8-bit levels."""
    difference = one.thumbnail - other.thumbnail
    return float(difference.dot(difference))


def nearest(moments: Sequence[TimedFrame], time: float) -> TimedFrame:
    after = bisect_left(moments, time, key=_TIME)
    return min(moments[max(after - 1, 0) : after + 1], key=lambda moment: abs(moment.time - time))


def are_unlike(one: TimedFrame, other: TimedFrame) -> bool:
    """Whether two frames differ plainly, and correlate by less than 0.4."""
    return distance(one, other) > max(_PLAIN_DIFFERENCE, 3 * float(one.thumbnail @ other.thumbnail))


class Entry(NamedTuple):
    """A timeline's first frame."""

    number: int = 0
    position: int = 0  # its index
    seconds: float = 0.0
    shift: float = 0.0


class Timeline:
    def __init__(self, normaliser: Normaliser, interval: float, entry: Entry = Entry()) -> None:  # noqa: B008
        self.source = normaliser.source
        self.own_interval = self.interval = interval  # nominal seconds a frame: its own, and on the shared clock
        self.frames: list[TimedFrame] = []  # the recent past, and all that has been read ahead
        self.ended = False
        self.failure: InputError | None = None  # why it ended, which matters only if later frames are needed
        self.waited_seconds = 0.0  # before its first picture, in a lead-in that was found and left out
        self.store = FrameStore[Picture](MEMORY_BYTES, _LEAST_IN_MEMORY)
        self._normalise = normaliser
        self._decoded = iter(self.source)
        self._last_picture: Picture | None = None
        self._last_duration = 0.0  # as declared
        self._entry = entry
        self.first_index = self._released = entry.position
        self.counts_frames = False
        self.shift = entry.shift  # of the frames to come, along the shared clock
        self._origin: float | None = None

    def resumed(self, entry: Entry) -> "Timeline":
        """On the same clock, for the frames that its normaliser has resumed with."""
        line = Timeline(self._normalise, self.own_interval, entry)
        line.interval, line.counts_frames, line._origin = self.interval, self.counts_frames, self._origin
        return line

    @property
    def seconds(self) -> float:
        """How far it has been read, on the shared clock."""
        return self.frames[-1].time

    @property
    def searched(self) -> list[TimedFrame]:
        """The frames that a search of the past looks among; a stall may have read many more ahead."""
        return self.frames[: 2 * HISTORY_FRAMES]

    def at(self, index: int) -> TimedFrame | None:
        """Frame `index`, or None if the input ends before it."""
        while not self.ended and (not self.frames or self.frames[-1].index < index):
            self.read()
        position = index - self.frames[0].index if self.frames else 0
        return self.frames[position] if position < len(self.frames) else None

    def span(self, first_index: int, last_index: int) -> list[TimedFrame]:
        """Of the frames read so far and not forgotten."""
        oldest = self.frames[0].index
        return self.frames[max(first_index - oldest, 0) : max(last_index + 1 - oldest, 0)]

    def between(self, start: float, end: float) -> list[TimedFrame]:
        """The frames read so far that cover this time, with one more on either side."""
        first = max(bisect_right(self.frames, start, key=_TIME) - 1, 0)
        return self.frames[first : max(bisect_right(self.frames, end, key=_TIME), first) + 1]

    def until(self, first_index: int, time: float) -> list[TimedFrame]:
        return self.span(first_index, self.on_screen_at(time).index)

    def on_screen_at(self, time: float) -> TimedFrame:
        return self.between(time, time)[0]

    def has_room(self) -> bool:
        """For another frame ahead of those that are paired."""
        waiting = (self.frames[-1].index - self._released) * self.own_interval
        return not self.ended and waiting < LONGEST_STALL_SECONDS and self.store.bytes_on_disk < _MOST_BYTES_AHEAD

    def read(self) -> None:
        try:
            frame = next(self._decoded)
            picture = self._normalise(frame)
        except (StopIteration, InputError) as end:
            self.ended, self.failure = True, end if isinstance(end, InputError) else None
            if not self.frames:
                raise
            self._let_the_last_stay()
            return
        self._last_duration = frame.duration
        moment = self._moment_of(frame, thumbnail(picture.y, self._normalise.undisturbed_area))
        if self.frames:
            last = self.frames[-1]
            last.on_screen = self._evened(moment.step)
            may_repeat = moment.thumbnail[0] == last.thumbnail[0]  # each sample holds the mean too
            if may_repeat and np.array_equal(moment.thumbnail, last.thumbnail) and picture.equals(self._last_picture):
                moment.picture_key, moment.thumbnail = last.picture_key, last.thumbnail
        self.frames.append(moment)
        self.store.put(moment.picture_key, picture)
        self._last_picture = picture

    def _moment_of(self, frame: Frame, small: np.ndarray) -> TimedFrame:
        last = self.frames[-1] if self.frames else None
        number = last.number + 1 if last else self._entry.number
        origin = self._origin
        seconds = self._seconds(frame, last)
        closed_gap = 0.0 if origin is None or self._origin is None or self.counts_frames else self._origin - origin
        time, step = number * self.interval, self.interval
        if not self.counts_frames:
            time = seconds
            step = seconds - last.seconds if last else step
        lost = 0
        if last and not frame.is_key:
            lost = last.lost + max(round((seconds - last.seconds) / self.own_interval) - 1, int(frame.damaged))
        return TimedFrame(
            index=last.index + 1 if last else self.first_index,
            number=number,
            seconds=seconds,
            time=time + self.shift,
            step=step,
            on_screen=self.interval,
            damaged=frame.damaged,
            lost=lost,
            picture_key=number,
            thumbnail=small,
            previous_thumbnail=last.thumbnail if last else small,
            closed_gap=closed_gap if 0 < closed_gap < LONGEST_STALL_SECONDS else 0.0,
        )

    def _let_the_last_stay(self) -> None:
        """For as long as it declares, even where frames are only counted: an animation merges its equal last frames."""
        self.frames[-1].on_screen = self._evened(max(self._last_duration / self.own_interval, 1) * self.interval)

    def _evened(self, seconds: float) -> float:
        return self.interval if abs(seconds / self.interval - 1) < _JITTER else seconds

    def _seconds(self, frame: Frame, last: TimedFrame | None) -> float:
        expected = last.seconds + self.own_interval if last else self._entry.seconds
        if frame.timestamp is None or not self.source.has_timestamps:
            return expected
        if self._origin is not None:
            if not last:
                return frame.timestamp - self._origin
            step = frame.timestamp - self._origin - last.seconds
            if -_LATEST_SECONDS < step <= 0:  # a frame that came late, as after packet loss
                return last.seconds + self.own_interval / 100
            if 0 < step < self.source.header.longest_gap_seconds:
                return last.seconds + step
        self._origin = frame.timestamp - expected  # the first frame, or the clock restarted where streams were joined
        return expected

    def count_frames(self, interval: float) -> None:
        """Ignore the timestamps, and put frame n at n times `interval`."""
        self.counts_frames, self.interval = True, interval
        for moment in self.frames:
            moment.time = moment.number * interval + self.shift
            moment.step = moment.on_screen = interval
        if self.ended:
            self._let_the_last_stay()

    def played_at(self, moment: TimedFrame) -> float:
        """When a player shows it, counted from the first frame."""
        return moment.number * self.interval if self.counts_frames else moment.seconds

    def move(self, first_index: int, seconds: float) -> None:
        """Shift this frame and all later ones on the shared clock."""
        self.shift += seconds
        for moment in self.span(first_index, self.frames[-1].index):
            moment.time += seconds

    def reopen_gap(self, moment: TimedFrame) -> None:
        """The clock did not restart before this frame: that time passed."""
        assert self._origin is not None
        seconds, moment.closed_gap = moment.closed_gap, 0.0
        self._origin -= seconds
        moment.step += seconds
        self.span(moment.index - 1, moment.index)[0].on_screen = moment.step
        for later in self.span(moment.index, self.frames[-1].index):
            later.seconds += seconds
            later.time += seconds

    def take_out_stall(self, first: TimedFrame, resumed: TimedFrame, seconds: float) -> None:
        """Let `resumed` come this much earlier, in the place of `first`. It keeps the frames that lay between them."""
        start, end = (moment.index - self.frames[0].index for moment in (first, resumed))
        resumed.stalled, resumed.inserted = seconds, self.frames[start:end]
        del self.frames[start:end]
        for moment in self.frames[start:]:
            moment.index -= end - start
        self.move(resumed.index, -seconds)
        if start:
            before = self.frames[start - 1]
            resumed.previous_thumbnail = before.thumbnail
            resumed.step = max(resumed.time - before.time, self.interval / 100)
            before.on_screen = min(before.on_screen, self._evened(resumed.step))
        for moment in self.frames[start:]:  # the gap in the timestamps was no loss
            moment.lost = 0

    def end(self) -> tuple[float, float]:
        """The earliest and the latest time at which the last frame read may end: muxers disagree on its duration."""
        last = self.frames[-1]
        return last.time + self.interval, last.time + max(self.interval, last.on_screen)

    def has_picture(self, moment: TimedFrame) -> bool:
        return moment.index >= self._released

    def picture(self, moment: TimedFrame) -> Picture:
        return self.store.get(moment.picture_key)

    def release_before(self, index: int) -> None:
        for moment in self.span(self._released, index - 1):
            for frame in (*moment.inserted, moment):
                self.store.discard(frame.picture_key)
            moment.inserted = ()
        self._released = max(self._released, index)
        del self.frames[: max(index - HISTORY_FRAMES - self.frames[0].index, 0)]

    def skip(self, count: float = math.inf) -> None:
        """Read on without keeping pictures."""
        while count > 0 and not self.ended:
            self.release_before(self.frames[-1].index)
            self.read()
            count -= 1

    def close(self) -> None:
        self._last_picture = None
        self.store.close()


def read_until(reference: Timeline, distorted: Timeline, reference_time: float, distorted_time: float) -> None:
    lookahead.read_until({reference: reference_time, distorted: distorted_time})
