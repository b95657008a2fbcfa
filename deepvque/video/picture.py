"""A decoded picture, in the one form that every later stage reads."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from deepvque.video.tags import Colour

# The smallest side that holds an MS-SSIM window and one encoder cell.
MIN_SIDE = 16
MAX_SIDE = 16384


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

    @property
    def width(self) -> int:
        return self.y.width

    @property
    def height(self) -> int:
        return self.y.height

    @property
    def nbytes(self) -> int:
        return self.y.samples.nbytes + self.u.samples.nbytes + self.v.samples.nbytes


@dataclass(frozen=True, slots=True)
class FramePair:
    """A reference frame and the distorted picture on screen at that moment, at the same luma size."""

    reference: Picture
    distorted: Picture
    index: int  # of the reference frame, in display order
    seconds: float  # since the reference's first frame
    distorted_index: int
