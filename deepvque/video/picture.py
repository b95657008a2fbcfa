"""A decoded picture, in the one form that every later stage reads."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from deepvque.video.tags import Colour

# The smallest side that holds an MS-SSIM window and one encoder cell.
MIN_SIDE = 16
MAX_SIDE = 16384  # twice the width of 8K; a header that claims more is refused before memory is taken


@dataclass(frozen=True, slots=True)
class Plane:
    """One colour component. `samples * gain + offset` is on the 8-bit limited-range scale.

    On that scale black is 16, white is 235 and neutral chroma is 128, whatever the file's depth and range.
    `samples` is C-contiguous uint8, uint16 or float32. Its rows may be padded beyond `width`, and it may share
    memory with the decoder, so it is never written to.
    """

    samples: np.ndarray
    width: int
    gain: float = 1.0
    offset: float = 0.0

    @property
    def height(self) -> int:
        return self.samples.shape[0]

    def levels(self) -> np.ndarray:
        """A float32 copy without the padding, on the 8-bit limited-range scale."""
        return self.samples[:, : self.width] * np.float32(self.gain) + np.float32(self.offset)

    def equals(self, other: "Plane") -> bool:
        is_on_one_scale = (self.gain, self.offset) == (other.gain, other.offset)
        return is_on_one_scale and np.array_equal(self.samples[:, : self.width], other.samples[:, : other.width])


@dataclass(frozen=True, slots=True)
class Picture:
    """An upright Y'CbCr picture. Chroma covers the same area as luma, at any size."""

    y: Plane
    u: Plane
    v: Plane
    colour: Colour | None = field(default=None, kw_only=True)  # the reader always sets it

    @property
    def planes(self) -> tuple[Plane, Plane, Plane]:
        return self.y, self.u, self.v

    def with_planes(self, planes: Iterable[Plane]) -> "Picture":
        return Picture(*planes, colour=self.colour)

    def equals(self, other: "Picture | None") -> bool:
        return other is not None and all(map(Plane.equals, self.planes, other.planes))

    @property
    def width(self) -> int:
        return self.y.width

    @property
    def height(self) -> int:
        return self.y.height

    @property
    def nbytes(self) -> int:
        return self.y.samples.nbytes + self.u.samples.nbytes + self.v.samples.nbytes


class Showing(NamedTuple):
    """How a pair's distorted picture is played."""

    seconds: float = 0.0  # on screen
    is_repeat: bool = False  # of the picture before it, which has thus not been replaced
    is_stalled: bool = False
    missed_motion: float = 0.0  # the mean squared change, in 8-bit levels, from its own source frame to the one due
    waited_seconds: float = 0.0  # before the first picture, in a lead-in that the offset leaves out


class KnownCuts(NamedTuple):
    """Frames of the reference, or 0 for none. A cut is suspected at once, but found only after what follows is seen."""

    last_found: int = 0
    last_suspected: int = 0
    settled_until: int = 0


class OwnSource(NamedTuple):
    """What takes the place of a pair's pictures where each is compared with the source frame that it is a copy of."""

    reference: Picture
    distorted: Picture
    reference_key: int | None
    is_held: bool  # the pair before had what looks like the same two


@dataclass(frozen=True, slots=True)
class FramePair:
    """A picture that is shown, and the reference picture to compare it with, at the same luma size.

    Each reference frame has one pair, and one more for each extra picture that is shown before the next.
    """

    reference: Picture
    distorted: Picture
    index: int  # of the reference frame, in display order
    seconds: float  # since the reference's first frame; it stands still during a stall
    distorted_index: int
    source_index: int | None = None  # of the reference frame that the distorted picture is a copy of
    weight: float = 1.0  # its time on screen, in frames of the reference
    stalled: float = 0.0  # seconds by which stalls have delayed it
    reference_key: int | None = None  # the same for the same reference picture, unless that was made for this pair
    origin: tuple[int, int] = (0, 0)  # the left and top of the scored area, in the upright reference
    showing: Showing = Showing()  # noqa: RUF009  # all but its seconds only if playback is followed
    own_source: OwnSource | None = None  # if playback is followed, and its pictures are held or not each other's
    cuts: KnownCuts = KnownCuts()  # noqa: RUF009
    frozen_until: "FramePair | None" = None  # of a pair that stands for a freeze or a stall: the last that it replaces
