"""One open input, judged by its first frames."""

from collections import deque
from collections.abc import Iterator
from copy import copy
from itertools import pairwise
from statistics import median

from deepvque.errors import InputError
from deepvque.video.frame import Frame, Header
from deepvque.video.options import InputSettings

DEFAULT_FPS = 25.0  # as in FFmpeg
PREVIEW_FRAMES = 6  # their five steps have a median that one pause does not move
_LEAST_CLOCK_RATE = 1000  # a declared rate from here up is the resolution of the clock
# A declared rate is wrong if the usual step between timestamps, in its frames, is shorter than this. A longer step may
# only be a slow start, so that counts against it only above the rates of ordinary video.
_SHORTEST_STEP_FRAMES = 0.7
_LONGEST_STEP_FRAMES = 1.4
_MOST_ORDINARY_FPS = 65
_SHORTEST_PAUSE_SECONDS = 0.25  # a shorter gap among the first frames may be a recorder's slow start
_LARGEST_JITTER_FRAMES = 0.25  # more than timestamps in whole milliseconds give


class Rearrangement:
    """What is done to an input's fields. It may be decided after the first frames have gone by."""

    def __init__(self) -> None:
        self.description: str | None = None


class Input:
    """One open input. It reads a few frames ahead, because headers are wrong or silent about rate and timing."""

    def __init__(self, frames: Iterator[Frame], header: Header, settings: InputSettings) -> None:
        self.header = header
        self.settings = settings
        self.name = header.name
        self.first_number = 0  # of the frames that it delivers
        self._rearrangement = Rearrangement()
        self.begin(frames)

    def begin(self, frames: Iterator[Frame]) -> None:
        """Forget any frames it had, and deliver these."""
        self.preview: deque[Frame] = deque()
        self._frames = frames
        self._failure: InputError | None = None
        self._ended = False

    @property
    def rearranged(self) -> str | None:
        return self._rearrangement.description

    def with_frames(self, frames: Iterator[Frame], done: Rearrangement | None = None) -> "Input":
        """This inspected input with other frames in place of its own, and an empty preview."""
        other = copy(self)
        other.begin(frames)
        other._rearrangement = done or self._rearrangement
        return other

    def from_number(self, number: int, frames: Iterator[Frame]) -> "Input":
        """This inspected input, with frames that begin there. It raises an InputError unless they are alike."""
        other = self.with_frames(frames, Rearrangement())
        other.first_number = number
        other.read_ahead()
        if other.preview[0].format != self.format:
            raise InputError(f"{self.name} has another format at frame {number}")
        return other

    def read_ahead(self) -> None:
        """Add a frame to the preview. A failure waits for its turn, as it may lie beyond the frames wanted."""
        if self._ended:
            return
        try:
            self.preview.append(next(self._frames))
        except StopIteration:
            self._ended = True
        except InputError as failure:
            self._ended = True
            self._failure = failure
        if not self.preview:
            raise self._failure or InputError(f"{self.name} holds no frame that can be decoded; check the source")

    def inspect(self) -> None:
        """Settle the format, the rate and whether timestamps count, from the preview."""
        self.format = self.preview[0].format
        self.is_picture = self.header.is_picture_format and len(self.preview) == 1 and not self._failure
        self.first_timestamps = [frame.timestamp for frame in self.preview]
        stamps = [stamp for stamp in self.first_timestamps if stamp is not None]
        steps = [later - earlier for earlier, later in pairwise(stamps)]
        usable = median(steps) > 0 if steps else len(stamps) == len(self.preview) == 1
        self.has_timestamps = usable and not self.settings.forced_fps
        self.fps = self.header.fps if self.header.fps and self.header.fps < _LEAST_CLOCK_RATE else None
        if not self.has_timestamps:
            self.fps = self.settings.forced_fps or self.settings.fallback_fps or self.fps
        elif steps:
            self.fps = _true_fps(self.fps, median(steps))
        self.stored_fps = self.fps  # it stays when the fields are rearranged
        jitters = [abs(step * (self.fps or 0) - 1) for step in steps]
        uneven = [step for step, jitter in zip(steps, jitters, strict=True) if jitter >= _LARGEST_JITTER_FRAMES]
        self.starts_evenly = not self.has_timestamps or not uneven
        self.only_pauses = len(uneven) == 1 and uneven[0] > median(steps) + _SHORTEST_PAUSE_SECONDS

    def __iter__(self) -> Iterator[Frame]:
        while self.preview:
            yield self.preview.popleft()
        if self._failure:
            raise self._failure
        if not self._ended:
            yield from self._frames


def _true_fps(declared: float | None, step_seconds: float) -> float:
    """A variable rate's header may hold the clock's resolution, or the mean over long pauses."""
    if not declared:
        return 1 / step_seconds
    is_too_low = step_seconds * declared < _SHORTEST_STEP_FRAMES
    is_too_high = step_seconds * declared > _LONGEST_STEP_FRAMES and declared > _MOST_ORDINARY_FPS
    return 1 / step_seconds if is_too_low or is_too_high else declared


def fill_previews(*inputs: Input) -> None:
    # In turn, since one process may be writing both pipes.
    for _ in range(PREVIEW_FRAMES):
        for source in inputs:
            source.read_ahead()


def inspect_inputs(*inputs: Input) -> None:
    fill_previews(*inputs)
    for source in inputs:
        source.inspect()


def refuse_unused_raw_options(*inputs: Input) -> None:
    described = [source.name for source in inputs if source.settings.raw_size or source.settings.raw_pix_fmt]
    if described and not any(source.header.is_raw for source in inputs):
        raise InputError(f"--size and --pix-fmt describe raw video, and {described[0]} is not raw; leave them out")
