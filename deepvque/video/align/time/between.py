"""The source around an extra picture, such as an interpolated one, that is a copy of no source frame."""

from dataclasses import replace

import numpy as np

from deepvque.video.geometry import scale_plane
from deepvque.video.picture import Picture, Plane

_FORGIVEN = 7 / 8  # of the way from the earlier frame; not all of it, or a mere blend would pass for identical


def source_between(before: Picture, after: Picture, shown: Picture) -> Picture:
    """Each sample may lie anywhere between the two frames' samples, so this takes the one nearest to what is shown."""
    return before.with_planes(map(_plane_between, before.planes, after.planes, shown.planes))


def _plane_between(before: Plane, after: Plane, shown: Plane) -> Plane:
    start = before.samples[:, : before.width].astype(np.float32)
    ways = []
    for plane in (after, shown):
        samples = scale_plane(plane, before.width, before.height).samples[:, : before.width]
        way = samples * np.float32(plane.gain / before.gain)
        way += np.float32((plane.offset - before.offset) / before.gain)
        ways.append(np.subtract(way, start, out=way))
    whole_way, way = ways
    way.clip(np.minimum(whole_way, 0), np.maximum(whole_way, 0, out=whole_way), out=way)
    start += _FORGIVEN * way
    dtype = before.samples.dtype
    if dtype.kind == "u":
        np.rint(start, out=start).clip(0, np.iinfo(dtype).max, out=start)
    return replace(before, samples=start.astype(dtype))
