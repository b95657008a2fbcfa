"""Turning, cropping and scaling planes, and deciding whether two pictures have the same shape."""

import math
import operator
import threading
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from deepvque.video.frame import Format, Orientation
from deepvque.video.options import Crop
from deepvque.video.picture import Picture, Plane

_HALF_SAMPLE_TAPS = np.array([1, -5, 20, 20, -5, 1], np.float32) / 32  # H.264's
# Encoders round each side of a scaled picture to an even number, and ladders round 853 pixels to 848.
_ROUNDING_PIXELS = 2
_LARGEST_ASPECT_ERROR = 0.011
_MOST_SCALERS = 16  # for each thread; a pair needs a few, and a search tries many sizes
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
        tolerance = max(_LARGEST_ASPECT_ERROR, _ROUNDING_PIXELS / min(*self.size, *other.size))
        return any(abs(ratio - 1) <= tolerance for ratio in ratios)

    def __str__(self) -> str:
        stretched = f" with {self.pixel_aspect} pixels" if (self.pixel_aspect or 1) != 1 else ""
        return f"{self.width}x{self.height}{stretched}"


def plane_view(plane: av.video.plane.VideoPlane, dtype: np.typing.DTypeLike) -> Plane:
    """The plane's own memory, padding included, unless it is stored bottom-up."""
    samples = np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)
    return Plane(samples if plane.line_size > 0 else samples[::-1].copy(), plane.width)


def orient_plane(plane: Plane, orientation: Orientation) -> Plane:
    if not any(orientation):
        return plane
    samples = plane.samples[:, : plane.width]
    samples = samples.T if orientation.transpose else samples
    samples = samples[:: -1 if orientation.flip_y else 1, :: -1 if orientation.flip_x else 1]
    return replace(plane, samples=np.ascontiguousarray(samples), width=samples.shape[1])


def subsampling(plane: Plane, luma: Plane) -> tuple[int, int]:
    """Across and down."""
    return round(luma.width / plane.width), round(luma.height / plane.height)


def crop_plane(plane: Plane, crop: Crop, luma: Plane) -> Plane:
    across, down = subsampling(plane, luma)
    samples = plane.samples[crop.top // down :, crop.left // across : plane.width]
    samples = samples[: math.ceil(crop.height / down), : math.ceil(crop.width / across)]
    return replace(plane, samples=np.ascontiguousarray(samples), width=samples.shape[1])


def area_of_plane(plane: Plane, area: Crop, luma: Plane, rounding: tuple[int, int] = (0, 0)) -> Plane:
    """Like a crop, but edges repeat where the area reaches outside.

    Chroma that starts between two rows, or two columns, is rounded down (-1), interpolated (0) or rounded up (1).
    """
    across, down = subsampling(plane, luma)
    samples = plane.samples[:, : plane.width]
    samples = _lines_from(samples, area.top / down, math.ceil(area.height / down), rounding[0], axis=0)
    samples = _lines_from(samples, area.left / across, math.ceil(area.width / across), rounding[1], axis=1)
    return replace(plane, samples=np.ascontiguousarray(samples), width=samples.shape[1])


def _lines_from(samples: np.ndarray, start: float, count: int, rounding: int, axis: int) -> np.ndarray:
    if rounding or start % 1 != 0.5:
        return _whole_lines(samples, round(start + rounding / 4), count, axis)
    taps = len(_HALF_SAMPLE_TAPS)
    lines = _whole_lines(samples, math.ceil(start) - taps // 2, count + taps - 1, axis).astype(np.float32)
    weighted = (_whole_lines(lines, tap, count, axis) * weight for tap, weight in enumerate(_HALF_SAMPLE_TAPS))
    return storable(reduce(operator.iadd, weighted), samples.dtype)


def _whole_lines(samples: np.ndarray, first: int, count: int, axis: int) -> np.ndarray:
    inside = samples.swapaxes(0, axis)[max(first, 0) : first + count].swapaxes(0, axis)
    missing = [(0, 0), (0, 0)]
    missing[axis] = max(-first, 0), max(first + count - samples.shape[axis], 0)
    return np.pad(inside, missing, "edge") if any(missing[axis]) else inside


def storable(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return (values if dtype.kind == "f" else np.rint(values).clip(0, np.iinfo(dtype).max)).astype(dtype)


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
    if len(scalers) > _MOST_SCALERS:
        scalers.clear()
    scaler = scalers.setdefault(f"{plane.width}x{plane.height} {width}x{height} {dtype}", VideoReformatter())
    frame = av.VideoFrame.from_numpy_buffer(
        plane.samples[:, : plane.width], "gray" if dtype == np.uint8 else "gray16le"
    )
    scaled = scaler.reformat(frame, width, height, interpolation="BICUBIC", threads=1)
    return replace(plane, samples=plane_view(scaled.planes[0], dtype).samples, width=width)


def scale_planes(planes: tuple[Plane, ...], size: tuple[int, int]) -> tuple[Plane, ...]:
    """Scale the first plane to `size`, and the others in proportion."""
    steps = [subsampling(plane, planes[0]) for plane in planes]
    return tuple(
        scale_plane(plane, math.ceil(size[0] / across), math.ceil(size[1] / down))
        for plane, (across, down) in zip(planes, steps, strict=True)
    )
