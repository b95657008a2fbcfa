"""Reading both inputs ahead, to the stretches that can show where the picture lies."""

from collections.abc import Callable, Iterator

import numpy as np

from deepvque.video.align.lookahead import Lookahead
from deepvque.video.align.space.moments import Stretch
from deepvque.video.frame import Frame
from deepvque.video.geometry import Shape
from deepvque.video.picture import Plane

_STRETCH_SECONDS = 1.5  # an offset of a second, and frames in common after it
_STRETCH_FRAMES = 4, 180  # at least and at most, whatever the rate
_MOST_STRETCHES = 4  # outlasts the faint part of a slow fade, and a short slate
_MOST_FRAMES = 18_000  # five minutes of lead-in at 60 fps
_MOST_BYTES = 2 << 30  # of both inputs' frames, in temporary files
_LONGEST_WAIT_SECONDS = 10  # for one input to show something, after the other has
_FRAMES_BETWEEN_GLANCES = 16
_SAME_SECONDS = 0.002  # containers round to milliseconds
_FAINTEST_LEVELS = 1.0  # the deviation of a frame's broad areas; grain on black stays under it
_AREAS, _POINTS_AN_AREA = 12, 6  # along each side


class _Reader:
    def __init__(self, lookahead: Lookahead, luma_of: Callable[[Frame], Plane], skipped_seconds: float) -> None:
        self.lookahead, self.luma_of, self._skipped_seconds = lookahead, luma_of, skipped_seconds
        self.latest: Frame | None = None
        self.has_ended = False
        self.first: int | None = None  # of the stretch that is being gathered
        self._end = 0

    @property
    def seconds(self) -> float:
        return self.lookahead.seconds[-1] if self.lookahead.seconds else -1.0

    @property
    def is_full(self) -> bool:
        if self.first is None:
            return False
        count = self._end - self.first
        seconds = self.lookahead.seconds[self._end - 1] - self.lookahead.seconds[self.first]
        return count >= _STRETCH_FRAMES[1] or (count >= _STRETCH_FRAMES[0] and seconds >= _STRETCH_SECONDS)

    def read(self) -> None:
        frame = self.lookahead.read()
        if frame is None or not Shape.upright(frame.format).matches(Shape.upright(self.lookahead.source.format)):
            self.has_ended = True
            return
        self.latest, count = frame, len(self.lookahead.seconds)
        if self.first is None and self.seconds >= self._skipped_seconds and not _is_flat(frame):
            self.first, self._end = count - 1, count
        elif not self.is_full:
            self._end = count

    def stretch(self) -> Stretch | None:
        if self.first is None:
            return None
        lookahead, luma_of = self.lookahead, self.luma_of
        seconds = np.array(lookahead.seconds[self.first : self._end]) - self._skipped_seconds
        return Stretch(lambda index: luma_of(lookahead.frame(index)), range(self.first, self._end), seconds)


class Stretches:
    """Each input's stretch starts at its own first frame that is not flat, so black lead-ins may differ."""

    def __init__(
        self,
        lookaheads: tuple[Lookahead, Lookahead],
        lumas_of: tuple[Callable[[Frame], Plane], Callable[[Frame], Plane]],
        offset_seconds: float,
    ) -> None:
        self._offset_seconds = abs(offset_seconds)
        skipped = max(-offset_seconds, 0), max(offset_seconds, 0)
        self._readers = [_Reader(*each) for each in zip(lookaheads, lumas_of, skipped, strict=True)]
        self.look_aligned = False

    def read(self, glance: Callable[[Plane, Plane], bool] | None) -> Iterator[tuple[Stretch, Stretch]]:
        """Pairs of stretches, until the inputs or the limits end, or a glance shows the pair to be aligned."""
        for _ in range(_MOST_STRETCHES):
            self._gather(glance)
            reference, distorted = (reader.stretch() for reader in self._readers)
            if self.look_aligned or not reference or not distorted:
                return
            yield reference, distorted
            if all(reader.has_ended for reader in self._readers):
                return
            for reader in self._readers:
                if not reader.has_ended:  # a picture goes on being compared with its video
                    reader.first = None

    def _gather(self, glance: Callable[[Plane, Plane], bool] | None) -> None:
        reference, distorted = self._readers
        since_glance = 2 * _FRAMES_BETWEEN_GLANCES
        while not all(reader.is_full or reader.has_ended for reader in self._readers) and not self._is_hopeless():
            # Whichever is behind, since one process may be writing both pipes.
            min((each for each in self._readers if not each.has_ended), key=lambda each: each.seconds).read()
            if not glance or reference.first is None or distorted.first is None:
                continue
            since_glance += 1
            if since_glance >= 2 * _FRAMES_BETWEEN_GLANCES and self._are_simultaneous():
                since_glance = 0
                assert reference.latest and distorted.latest
                if glance(reference.luma_of(reference.latest), distorted.luma_of(distorted.latest)):
                    self.look_aligned = True
                    return

    def _are_simultaneous(self) -> bool:
        return not self._offset_seconds and abs(self._readers[0].seconds - self._readers[1].seconds) < _SAME_SECONDS

    def _is_hopeless(self) -> bool:
        if sum(reader.lookahead.bytes_held for reader in self._readers) > _MOST_BYTES:
            return True
        for reader, other in (self._readers, self._readers[::-1]):
            if reader.first is None and (reader.has_ended or len(reader.lookahead.seconds) > _MOST_FRAMES):
                return True
            if reader.first is None and other.first is not None:
                waited = reader.seconds - other.lookahead.seconds[other.first] - self._offset_seconds
                if waited > _LONGEST_WAIT_SECONDS:
                    return True
        return False


def _is_flat(frame: Frame) -> bool:
    """Judged away from the edges, where there may be padding."""
    plane, count = frame.planes[frame.format.family == "rgb"], _AREAS * _POINTS_AN_AREA
    rows, columns = (np.linspace(side / 8, side * 7 / 8, count).astype(int) for side in (plane.height, plane.width))
    areas = plane.samples[np.ix_(rows, columns)].reshape(_AREAS, _POINTS_AN_AREA, _AREAS, _POINTS_AN_AREA)
    return areas.mean(axis=(1, 3)).std() < _FAINTEST_LEVELS * 2 ** (frame.format.bits - 8)
