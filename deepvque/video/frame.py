"""A frame as its source delivers it: coded samples, and tags that say what they mean."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, NamedTuple

from deepvque.errors import InputError
from deepvque.video.picture import MAX_SIDE, MIN_SIDE, Plane
from deepvque.video.tags import UNSPECIFIED

Family = Literal["yuv", "rgb", "grey"]
INKS = "cmyk"  # the pixel format of a frame whose four planes are amounts of ink


class Orientation(NamedTuple):
    """The steps from stored to upright, in order."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False


class Margins(NamedTuple):
    """Pixels that are not shown, at each side of the stored picture."""

    left: int = 0
    top: int = 0
    right: int = 0
    bottom: int = 0


@dataclass(frozen=True, slots=True)
class Format:
    """Everything about a frame but its samples and its time. None means untagged."""

    width: int
    height: int
    pix_fmt: str
    family: Family
    bits: int
    has_alpha: bool = False
    range: str | None = None
    matrix: str | None = None
    transfer: str = "sdr"
    transfer_code: int = UNSPECIFIED  # tells the SDR curves apart
    primaries: str | None = None
    icc_profile: bytes | None = None
    pixel_aspect: Fraction | None = field(default=None, hash=False)  # slow to hash, which is done for each frame
    orientation: Orientation = Orientation()  # noqa: RUF009
    interlaced: bool = False
    top_field_first: bool | None = None  # None unless interlaced
    margins: Margins = Margins()  # noqa: RUF009  # already cropped away, as a video's container asks


@dataclass(slots=True)
class Frame:
    planes: tuple[Plane, ...]  # Y, U, V or R, G, B or Y alone; then alpha, if any. Gain and offset are not yet set.
    format: Format
    timestamp: float | None = None  # in seconds, as stored: it may start anywhere, jump or repeat
    duration: float = 0.0  # in seconds
    damaged: bool = False  # the decoder flagged it, or lost frames just before it
    is_key: bool = True

    @property
    def detail(self) -> Plane:
        """Luma, or else green, which is close enough to show where things are."""
        return self.planes[1 if self.format.family == "rgb" else 0]

    @property
    def nbytes(self) -> int:
        return sum(plane.samples.nbytes for plane in self.planes)


@dataclass
class Header:
    """What a source declares. Its reader fills this in before it delivers the first frame."""

    name: str
    fps: float | None = None
    frames: int | None = None  # an estimate
    timecode: str | None = None  # of the first frame
    codec: str | None = None
    is_picture_format: bool = False
    is_raw: bool = False
    is_array: bool = False
    starts_undecodable: bool = False  # packets before the first frame gave none
    longest_gap_seconds: float = math.inf  # a longer step between timestamps is a restart of the clock
    notes: tuple[str, ...] = ()  # assumptions and conversions that the reader made

    def note(self, line: str) -> None:
        if line not in self.notes:
            self.notes += (line,)


class Place(NamedTuple):
    """A frame to begin reading at."""

    number: int
    entry_ticks: int | None = None  # sends the demuxer to a keyframe before it; None where the number is enough
    earliest_seconds: float = 0.0  # bounds of its timestamp
    latest_seconds: float = 0.0


def check_size(name: str, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise InputError(f"{name} is {width}x{height}, over the limit of {MAX_SIDE} pixels a side; scale it down")
    if min(width, height) < MIN_SIDE:
        raise InputError(f"{name} is {width}x{height}, under the minimum of {MIN_SIDE} pixels a side; scale it up")
