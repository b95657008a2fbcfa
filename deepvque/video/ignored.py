"""Areas that the user leaves out, such as a logo. They turn the same grey in both videos, before alignment in time."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deepvque.errors import InputError
from deepvque.video.geometry import Shape, scale_plane, storable, subsampling
from deepvque.video.options import Crop
from deepvque.video.picture import Picture

_GREY_LEVEL = 128
_MOST_SHARE = 0.9  # what is left of more is mostly the grey's edge


def within_scored_area(areas: Sequence[Crop], name: str, shape: Shape, crop: Crop | None) -> tuple[Crop, ...]:
    """From pixels of the upright reference, which has this `shape`, to those of its `crop`."""
    scored = crop or Crop(*shape.size, 0, 0)
    inside = []
    for area in areas:
        if area.left + area.width > shape.width or area.top + area.height > shape.height:
            raise InputError(f"--ignore {area} reaches outside {name}, which is {shape}; it is WIDTH:HEIGHT:LEFT:TOP")
        left = max(area.left - scored.left, 0)
        top = max(area.top - scored.top, 0)
        right = min(area.left + area.width - scored.left, scored.width)
        bottom = min(area.top + area.height - scored.top, scored.height)
        if right > left and bottom > top:
            inside.append(Crop(right - left, bottom - top, left, top))
    if covered_share(inside, (scored.width, scored.height)) > _MOST_SHARE:
        raise InputError(f"--ignore covers over {_MOST_SHARE:.0%} of the picture; choose what to score with --crop")
    return tuple(inside)


def covered_share(areas: Sequence[Crop], size: tuple[int, int]) -> float:
    """Of a picture of this width and height. The areas may overlap."""
    if not areas:
        return 0.0
    is_covered = np.zeros(size[::-1], bool)
    for area in areas:
        is_covered[_samples_of(area, 1, 1)] = True
    return float(is_covered.mean())


def greyed(picture: Picture, areas: Sequence[Crop]) -> Picture:
    planes = []
    for plane in picture.planes:
        samples = plane.samples.copy()
        grey = storable(np.array((_GREY_LEVEL - plane.offset) / plane.gain), samples.dtype)
        for area in areas:
            samples[_samples_of(area, *subsampling(plane, picture.y))] = grey
        planes.append(replace(plane, samples=samples))
    return picture.with_planes(planes)


def with_scenery(reference: Picture, distorted: Picture, areas: Sequence[Crop]) -> tuple[Picture, Picture]:
    """In both, each area mirrors what lies beside it in the reference. So it is as busy, and still has no error."""
    sources, copies = [], []
    for source, copy in zip(reference.planes, distorted.planes, strict=True):
        source = replace(source, samples=source.samples.copy())
        for area in areas:
            _mirror_into(source.samples[:, : source.width], *_samples_of(area, *subsampling(source, reference.y)))
        scenery = scale_plane(source, copy.width, copy.height)
        samples = copy.samples.copy()
        for area in areas:
            inside = _samples_of(area, *subsampling(copy, distorted.y))
            levels = scenery.samples[inside] * scenery.gain + scenery.offset
            samples[inside] = storable((levels - copy.offset) / copy.gain, samples.dtype)
        sources.append(source)
        copies.append(replace(copy, samples=samples))
    return reference.with_planes(sources), distorted.with_planes(copies)


def _mirror_into(samples: np.ndarray, rows: slice, columns: slice) -> None:
    """From the side that has the most room for it."""
    sides = []  # the lines beside the area and those within it, both leading away from one of its edges
    for lines, inside in (samples[:, columns], rows), (samples[rows].T, columns):
        sides += [(lines[: inside.start][::-1], lines[inside]), (lines[inside.stop :], lines[inside][::-1])]
    beside, within = max(sides, key=lambda side: len(side[0]) / len(side[1]))
    missing = max(len(within) - len(beside), 0)
    within[:] = np.pad(beside[: len(within)], [(0, missing), (0, 0)], "symmetric")


def _samples_of(area: Crop, across: int, down: int) -> tuple[slice, slice]:
    """The rows and columns that it touches, in a plane with one sample for so many pixels."""
    rows = slice(area.top // down, math.ceil((area.top + area.height) / down))
    return rows, slice(area.left // across, math.ceil((area.left + area.width) / across))
