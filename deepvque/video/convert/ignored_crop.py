"""Noticing that the distorted video was made without the crop in the reference's container.

ffmpeg before 7.1 ignores such a crop, and a copy into MPEG-TS or AVI loses it.
"""

from itertools import islice

import numpy as np

from deepvque.errors import InputError
from deepvque.video.convert.geometry import Shape, crop_plane, orient_plane, scale_plane
from deepvque.video.frame import Format, Frame
from deepvque.video.options import Crop
from deepvque.video.picture import Plane
from deepvque.video.read.inputs import PREVIEW_FRAMES, Input

_COMPARED_WIDTH = 480  # hides a codec's noise, and still shows a crop of a few pixels in 1920
_LEAST_LIKENESS = 0.5  # correlation of edges; unrelated or flat pictures stay far below it
_CLEAR_LEAD = 0.05  # of that correlation


def ignored_container_crop(reference: Input, distorted: Input) -> tuple[tuple[int, int], Crop] | None:
    """If the distorted video shows the whole stored picture: that picture's size, and the area of it to score."""
    if not any(reference.format.margins) or any(distorted.format.margins) or distorted.settings.crop:
        return None
    shown, found = Shape.upright(reference.format), Shape.upright(distorted.format)
    stored, area = _stored_shape_and_area(reference.format)
    if found.size == shown.size or not found.matches(stored):
        return None
    if found.matches(shown) and not _looks_uncropped(reference, distorted, stored, area):
        return None
    if chosen := reference.settings.crop:
        area = chosen._replace(left=area.left + chosen.left, top=area.top + chosen.top)
    return stored.size, area


def _stored_shape_and_area(form: Format) -> tuple[Shape, Crop]:
    """Both upright."""
    left, top, right, bottom = form.margins
    if form.orientation.transpose:
        left, top, right, bottom = top, left, bottom, right
    shown = Shape.upright(form)
    stored = shown._replace(width=shown.width + left + right, height=shown.height + top + bottom)
    return stored, Crop(
        *shown.size, right if form.orientation.flip_x else left, bottom if form.orientation.flip_y else top
    )


def _looks_uncropped(reference: Input, distorted: Input, stored: Shape, area: Crop) -> bool:
    """By the pixels, where the crop keeps the picture's shape."""
    width = min(_COMPARED_WIDTH, area.width)
    size = width, max(width * area.height // area.width, 2)
    sources = np.stack([_edges(_luma(frame), size) for frame in islice(reference.preview, PREVIEW_FRAMES)])
    whole = cropped = 0.0
    for luma in map(_luma, islice(distorted.preview, PREVIEW_FRAMES)):
        full = scale_plane(luma, *stored.size)
        whole = max(whole, (sources @ _edges(luma, size)).max())
        cropped = max(cropped, (sources @ _edges(crop_plane(full, area, full), size)).max())
    is_clear = max(whole, cropped) > _LEAST_LIKENESS and abs(whole - cropped) > _CLEAR_LEAD
    if not is_clear and Shape.upright(distorted.format).size == stored.size:
        raise InputError(
            f"{reference.name} is cropped by its container, and {distorted.name} has the uncropped size; pass "
            f"--crop-distorted {area} if it ignored the crop, or {Crop(*stored.size, 0, 0)} if it was scaled back up"
        )
    return bool(is_clear and cropped > whole)


def _luma(frame: Frame) -> Plane:
    """Or green, which is close enough."""
    return orient_plane(frame.planes[1 if frame.format.family == "rgb" else 0], frame.format.orientation)


def _edges(luma: Plane, size: tuple[int, int]) -> np.ndarray:
    """Differences between neighbours, as a vector of length 1, or 0 for a flat picture."""
    levels = scale_plane(luma, *size).levels()
    edges = np.concatenate([np.diff(levels, axis=axis).ravel() for axis in (0, 1)])
    return edges / (np.linalg.norm(edges) or 1)
