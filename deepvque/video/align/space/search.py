"""Searching for black bars on either input, and then for a shift, crop or pad of the distorted picture.

Both inputs are read ahead, an excerpt at a time, until the pixels bear out one explanation of their shapes.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from deepvque.video.align.lookahead import Lookahead, read_in_turn
from deepvque.video.align.space.borders import Bars, reframed, with_fitting_chroma
from deepvque.video.align.space.framing import REACH_PIXELS, Framing
from deepvque.video.align.space.proof import Proof
from deepvque.video.align.space.quick_check import edges_coincide
from deepvque.video.align.space.registration import Excerpt
from deepvque.video.convert.normalise import Normaliser
from deepvque.video.frame import Frame
from deepvque.video.geometry import Shape, crop_plane
from deepvque.video.options import Crop
from deepvque.video.picture import Picture, Plane
from deepvque.video.read.inputs import DEFAULT_FPS, fill_previews

_MOST_STRETCH = REACH_PIXELS / 240  # from scaling a small rung to whole blocks; a viewer would notice more

_EXCERPT_SECONDS = 1.5  # an offset of a second, and frames in common after it
_FEWEST_EXCERPT_FRAMES = 4  # a slide show still needs its witnesses
_MOST_EXCERPT_FRAMES = 180  # those seconds at 120 fps
_MOST_EXCERPTS = 4  # outlasts the faint part of a slow fade, and a short slate
_MOST_LEAD_IN_FRAMES = 18_000  # five minutes at 60 fps
_MOST_BYTES = 2 << 30  # of both inputs' frames, in temporary files
_LONGEST_WAIT_SECONDS = 10  # for one input to show something, after the other has
_READS_BETWEEN_GLANCES = 32  # of either input: a failed glance costs as much as reading them
_SAME_SECONDS = 0.002  # containers round to milliseconds

# A frame is flat if the means of its broad areas hardly differ. Grain on black averages out in each.
_FLAT_DEVIATION_LEVELS = 1.0
_AREAS = 12  # along each side
_POINTS_AN_AREA = 6  # likewise
_EDGE_SHARE = 1 / 8  # of each side is not judged, as there may be padding


class Arrangement(NamedTuple):
    """How the two pictures lie on each other."""

    framing: Framing
    reference_area: Crop | None = None  # between bars
    distorted_area: Crop | None = None
    must_fit: bool = False  # the shapes still differ, so the framing is only where a search starts
    is_seen: bool = False  # the pixels of both inputs bear it out
    best_pair: tuple[int, int] = (0, 0)  # the frames that show it best


def find_overlap(reference: Normaliser, distorted: Normaliser, offset_frames: int) -> Arrangement | None:
    """None if nothing explains another shape. Each input's source is replaced by one that replays what was read."""
    overlap = _Search(reference, distorted, offset_frames).run()
    fill_previews(reference.source, distorted.source)
    return overlap


class _ExcerptReader:
    """An input's excerpt starts at its own first frame that is not flat, so black lead-ins may differ."""

    def __init__(self, video: Normaliser, fps: float, skipped_seconds: float) -> None:
        self.video = video
        self.lookahead = Lookahead(video.source, fps)
        self.ended = False
        self.numbers = range(0)  # of the excerpt's frames so far
        self._skipped_seconds = skipped_seconds
        self._frame_seconds: list[float] = []  # of each frame read, since the first
        self._last_timestamp: float | None = None

    @property
    def seconds(self) -> float:
        return self._frame_seconds[-1] if self._frame_seconds else -1.0

    @property
    def start_seconds(self) -> float:
        return self._frame_seconds[self.numbers[0]]

    @property
    def is_full(self) -> bool:
        if len(self.numbers) < _FEWEST_EXCERPT_FRAMES:
            return False
        seconds = self._frame_seconds[self.numbers[-1]] - self.start_seconds
        return len(self.numbers) >= _MOST_EXCERPT_FRAMES or seconds >= _EXCERPT_SECONDS

    def read(self) -> None:
        frame = self.lookahead.read()
        if frame is None or not Shape.upright(frame.format).matches(Shape.upright(self.lookahead.source.format)):
            self.ended = True
            return
        number = len(self._frame_seconds)
        self._frame_seconds.append(self.seconds + self._step_seconds(frame) if number else 0.0)
        self._last_timestamp = frame.timestamp
        if not self.numbers:
            if self.seconds >= self._skipped_seconds and not _is_flat(frame):
                self.numbers = range(number, number + 1)
        elif not self.is_full:
            self.numbers = range(self.numbers.start, number + 1)

    def excerpt(self, area: Crop | None) -> Excerpt:
        def luma(number: int) -> Plane:
            whole = self._luma(number)
            return crop_plane(whole, area, whole) if area else whole

        seconds = np.array(self._frame_seconds[self.numbers.start : self.numbers.stop])
        return Excerpt(luma, self.numbers, seconds - self._skipped_seconds)

    def latest_luma(self) -> Plane:
        return self._luma(len(self._frame_seconds) - 1)

    def picture(self, number: int) -> Picture:
        return self.video.picture(self.lookahead.frame(number))

    def bars(self, *, in_every_frame: bool) -> Bars:
        numbers = range(len(self._frame_seconds)) if in_every_frame else self.numbers
        return Bars.of(self.video, self.lookahead.frame, numbers)

    def _luma(self, number: int) -> Plane:
        return self.video.detail_plane(self.lookahead.frame(number))

    def _step_seconds(self, frame: Frame) -> float:
        source = self.lookahead.source
        if source.has_timestamps and frame.timestamp is not None and self._last_timestamp is not None:
            step = frame.timestamp - self._last_timestamp
            if 0 < step < source.header.longest_gap_seconds:
                return step
        return 1 / self.lookahead.fps


class _Search:
    def __init__(self, reference: Normaliser, distorted: Normaliser, offset_frames: int) -> None:
        reference_fps = reference.source.fps or distorted.source.fps or DEFAULT_FPS
        distorted_fps = distorted.source.fps or reference_fps
        self._offset_seconds = offset_frames / reference_fps
        self._reference = _ExcerptReader(reference, reference_fps, max(-self._offset_seconds, 0))
        self._distorted = _ExcerptReader(distorted, distorted_fps, max(self._offset_seconds, 0))
        self._readers = self._reference, self._distorted
        self._reference_shape = reference.cropped_shape
        self._distorted_shape = distorted.cropped_shape
        self._plain = Arrangement(Framing.edge_to_edge(self._reference_shape.size, self._distorted_shape.size))
        self._looks_aligned = False

    def run(self) -> Arrangement | None:
        has_one_shape = self._distorted_shape.matches(self._reference_shape)
        overlap = self._of_one_shape() if has_one_shape else self._of_two_shapes()
        if overlap and overlap.is_seen:
            overlap = self._with_chroma(overlap)
        for reader in self._readers:
            reader.video.source = reader.lookahead.rewound()
        return overlap

    def _of_one_shape(self) -> Arrangement:
        for _ in self._each_excerpt(glance=self._is_aligned_at_a_glance):
            if seen := self._seen(self._plain):
                return seen
        return self._plain._replace(is_seen=self._looks_aligned)

    def _of_two_shapes(self) -> Arrangement | None:
        may_be_trimmed = bool(self._plain.framing.shape_keeping_warps)
        without_bars = [self._plain._replace(must_fit=True)] if may_be_trimmed else []
        with_bars = None
        for _ in self._each_excerpt(glance=None):
            with_bars = list(self._guesses_with_bars(in_every_frame=False))
            if seen := self._simplest_seen(with_bars, without_bars):
                return None if self._is_misshapen(seen) else seen
            if not with_bars and not without_bars:
                return None
        if with_bars is None:  # one input is flat throughout
            with_bars = list(self._guesses_with_bars(in_every_frame=True))
        return next((guess for guess in with_bars if not guess.must_fit), None)

    def _is_misshapen(self, overlap: Arrangement) -> bool:
        stretch = abs(self._distorted_shape.display_aspect / self._reference_shape.display_aspect - 1)
        return overlap.framing == self._plain.framing and not overlap.reference_area and stretch > _MOST_STRETCH

    def _guesses_with_bars(self, *, in_every_frame: bool) -> Iterator[Arrangement]:
        reference, distorted = self._reference_shape, self._distorted_shape

        def between_bars(area: Crop) -> Arrangement:
            framing = Framing.edge_to_edge((area.width, area.height), distorted.size)
            return Arrangement(framing, reference_area=area, must_fit=not reference.cropped(area).matches(distorted))

        reference_bars = self._reference.bars(in_every_frame=in_every_frame)
        # FFmpeg's cropdetect rounds down to whole blocks, and so takes some picture with the bars.
        if area := reference_bars.plain_crop:
            overcropped = between_bars(area)
            if overcropped.must_fit and overcropped.framing.shape_keeping_warps:
                yield overcropped
        yield from map(between_bars, reference_bars.crops_to(distorted))
        for area in self._distorted.bars(in_every_frame=in_every_frame).crops_to(reference):
            yield Arrangement(Framing.of_area(area, reference.size, distorted.size), distorted_area=area)

    def _simplest_seen(self, with_bars: list[Arrangement], without_bars: list[Arrangement]) -> Arrangement | None:
        """Dark scenery passes for bars, but those then need a correction, and so come last."""
        corrected = []
        for guess in with_bars:
            seen = self._seen(guess)
            if not seen:
                continue
            is_confirmed = not any(seen.framing.added) if guess.must_fit else seen.framing == guess.framing
            if is_confirmed:
                return seen
            corrected.append(seen)
        trimmed = [seen for seen in map(self._seen, without_bars) if seen]
        return next(iter(trimmed + corrected), None)

    def _seen(self, guess: Arrangement) -> Arrangement | None:
        """The guess as the present excerpts confirm or correct it."""
        excerpts = self._reference.excerpt(guess.reference_area), self._distorted.excerpt(None)
        proof = Proof(*excerpts, guess.framing, must_fit=guess.must_fit)
        framing = proof.verdict()
        return guess._replace(framing=framing, is_seen=True, best_pair=proof.best_pair) if framing else None

    def _with_chroma(self, overlap: Arrangement) -> Arrangement:
        source, target = overlap.framing.source, overlap.framing.target
        if not any(start % 2 for start in (source.left, source.top, target.left, target.top)):
            return overlap
        reference = self._reference.picture(overlap.best_pair[0])
        distorted = self._distorted.picture(overlap.best_pair[1])
        if overlap.reference_area:
            reference = reframed(reference, overlap.reference_area)
        return overlap._replace(framing=with_fitting_chroma(overlap.framing, reference, distorted))

    def _each_excerpt(self, glance: Callable[[], bool] | None) -> Iterator[None]:
        """Move both readers on to their next excerpts, until the inputs or the limits end, or a glance succeeds."""
        for _ in range(_MOST_EXCERPTS):
            self._read_excerpts(glance)
            if self._looks_aligned or not all(reader.numbers for reader in self._readers):
                return
            yield
            if all(reader.ended for reader in self._readers):
                return
            for reader in self._readers:
                if not reader.ended:  # a picture goes on being compared with its video
                    reader.numbers = range(0)

    def _read_excerpts(self, glance: Callable[[], bool] | None) -> None:
        reads_since_glance = _READS_BETWEEN_GLANCES
        while not (self._looks_aligned or self._are_excerpts_full() or self._is_hopeless()):
            read_in_turn(self._readers)
            if not (glance and self._reference.numbers and self._distorted.numbers):
                continue
            reads_since_glance += 1
            are_simultaneous = abs(self._reference.seconds - self._distorted.seconds) < _SAME_SECONDS
            if reads_since_glance >= _READS_BETWEEN_GLANCES and are_simultaneous and not self._offset_seconds:
                reads_since_glance = 0
                self._looks_aligned = glance()

    def _is_aligned_at_a_glance(self) -> bool:
        reference, distorted = self._reference.latest_luma(), self._distorted.latest_luma()
        if edges_coincide(reference, distorted):
            return True
        proof = Proof(Excerpt.of_one(reference), Excerpt.of_one(distorted), self._plain.framing, must_fit=False)
        return proof.is_plainly_in_place

    def _are_excerpts_full(self) -> bool:
        return all(reader.is_full or reader.ended for reader in self._readers)

    def _is_hopeless(self) -> bool:
        if sum(reader.lookahead.bytes_stored for reader in self._readers) > _MOST_BYTES:
            return True
        for reader, other in (self._readers, self._readers[::-1]):
            if reader.numbers:
                continue
            if reader.ended or reader.lookahead.frames_read > _MOST_LEAD_IN_FRAMES:
                return True
            waited_seconds = reader.seconds - other.start_seconds - abs(self._offset_seconds) if other.numbers else 0
            if waited_seconds > _LONGEST_WAIT_SECONDS:
                return True
        return False


def _is_flat(frame: Frame) -> bool:
    luma = frame.detail
    rows, columns = (
        np.linspace(side * _EDGE_SHARE, side * (1 - _EDGE_SHARE), _AREAS * _POINTS_AN_AREA).astype(int)
        for side in (luma.height, luma.width)
    )
    areas = luma.samples[np.ix_(rows, columns)].reshape(_AREAS, _POINTS_AN_AREA, _AREAS, _POINTS_AN_AREA)
    return areas.mean(axis=(1, 3)).std() < _FLAT_DEVIATION_LEVELS * 2 ** (frame.format.bits - 8)
