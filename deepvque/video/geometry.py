"""Turning, cropping and scaling planes, and deciding whether two pictures have the same shape."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from deepvque.video.frame import Format, Orientation
from deepvque.video.options import Crop
from deepvque.video.picture import Picture, Plane
from deepvque.video.unpack import plane_view

_BRIGHTEST_BAR = 24  # a line's mean level; black is 16, and a codec's ringing adds a little
_scalers = threading.local()


class Shape(NamedTuple):
    width: int
    height: int
    pixel_aspect: Fraction | None = None

    @classmethod
    def upright(cls, form: Format) -> "Shape":
        if form.orientation.transpose:
            return cls(form.height, form.width, form.pixel_aspect and 1 / form.pixel_aspect)
        return cls(form.width, form.height, form.pixel_aspect)

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def display_aspect(self) -> float:
        return self.width / self.height * float(self.pixel_aspect or 1)

    def cropped(self, crop: Crop | None) -> "Shape":
        return self._replace(width=crop.width, height=crop.height) if crop else self

    def matches(self, other: "Shape") -> bool:
        """Whether scaling one to the other keeps the picture's shape, give or take an encoder's rounding."""
        if self.size == other.size:
            return True
        # With one side in common, the other was cropped or padded, unless the pixels' shape makes up for it.
        share_a_side = self.width == other.width or self.height == other.height
        if share_a_side and (self.pixel_aspect or 1) == (other.pixel_aspect or 1):
            return abs(self.width - other.width) + abs(self.height - other.height) <= 1
        ratios = [self.display_aspect / other.display_aspect]
        if None in (self.pixel_aspect, other.pixel_aspect):  # raw files and pictures lose the tag
            ratios.append(self.width * other.height / (self.height * other.width))
        return min(abs(ratio - 1) for ratio in ratios) <= max(0.011, 2 / min(*self.size, *other.size))

    def __str__(self) -> str:
        stretched = f" with {self.pixel_aspect} pixels" if (self.pixel_aspect or 1) != 1 else ""
        return f"{self.width}x{self.height}{stretched}"


def orient_plane(plane: Plane, orientation: Orientation) -> Plane:
    if not any(orientation):
        return plane
    samples = plane.samples[:, : plane.width]
    samples = samples.T if orientation.transpose else samples
    samples = samples[:: -1 if orientation.flip_y else 1, :: -1 if orientation.flip_x else 1]
    return replace(plane, samples=np.ascontiguousarray(samples), width=samples.shape[1])


def crop_plane(plane: Plane, crop: Crop, luma: Plane) -> Plane:
    across, down = round(luma.width / plane.width), round(luma.height / plane.height)
    samples = plane.samples[crop.top // down :, crop.left // across : plane.width]
    samples = samples[: -(-crop.height // down), : -(-crop.width // across)]
    return replace(plane, samples=np.ascontiguousarray(samples), width=samples.shape[1])


def crop_picture(picture: Picture, crop: Crop) -> Picture:
    if (crop.width, crop.height) == (picture.width, picture.height):
        return picture
    return picture.with_planes(crop_plane(plane, crop, picture.y) for plane in picture.planes)


def scale_plane(plane: Plane, width: int, height: int) -> Plane:
    """Bicubic, as `ffmpeg -vf scale` does it."""
    if (plane.width, plane.height) == (width, height):
        return plane
    dtype = plane.samples.dtype
    # Setting a scaler up costs as much as using it, and one scaler cannot serve two threads.
    scalers = vars(_scalers)
    if len(scalers) > 16:
        scalers.clear()
    scaler = scalers.setdefault(f"{plane.width}x{plane.height} {width}x{height} {dtype}", VideoReformatter())
    frame = av.VideoFrame.from_numpy_buffer(
        plane.samples[:, : plane.width], "gray" if dtype == np.uint8 else "gray16le"
    )
    scaled = scaler.reformat(frame, width, height, interpolation="BICUBIC", threads=1)
    return replace(plane, samples=plane_view(scaled.planes[0], dtype).samples, width=width)


def crop_of_bars(lumas: Iterable[Plane], shape: Shape, target: Shape) -> Crop | None:
    """The crop that gives `shape` the shape of `target` by removing only black, if there is one."""
    lit_rows, lit_columns = np.zeros(shape.height, bool), np.zeros(shape.width, bool)
    for luma in lumas:
        levels = luma.levels()
        lit_rows |= levels.mean(axis=1) > _BRIGHTEST_BAR
        lit_columns |= levels.mean(axis=0) > _BRIGHTEST_BAR
    excess = shape.display_aspect / target.display_aspect
    width, height = round(shape.width / max(excess, 1)), round(shape.height * min(excess, 1))
    sizes = [(width, height)]
    if target.width <= shape.width and target.height <= shape.height:
        sizes.insert(0, target.size)  # the bars may be on all four sides
    for width, height in sizes:
        left, top = _window_start(lit_columns, width), _window_start(lit_rows, height)
        if left is not None and top is not None and shape.cropped(Crop(width, height, left, top)).matches(target):
            return Crop(width, height, left, top)
    return None


def _window_start(lit: np.ndarray, length: int) -> int | None:
    """Where a window of `length` lines holds all the lit ones: in the centre if it can."""
    centre = (len(lit) - length) // 2
    lines = np.flatnonzero(lit)
    for start in (centre // 2 * 2, centre, min(int(lit.argmax()), len(lit) - length)):
        if np.count_nonzero((lines < start) | (lines >= start + length)) == 0:
            return start
    bleeds_a_little = np.count_nonzero((lines < centre) | (lines >= centre + length)) <= 2
    return centre // 2 * 2 if bleeds_a_little else None
