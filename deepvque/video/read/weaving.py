"""Interlaced HEVC codes each field as a picture of its own. This weaves them into frames."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from deepvque.video.frame import Frame, Header
from deepvque.video.picture import Plane

# Interlaced frames are at most 16:9, and come 25 or 30 times a second. Their fields are twice as wide and as frequent.
_WIDEST_FRAME = 1.85
_MOST_FRAMES_A_SECOND = 40
_USUAL_FIELDS_A_SECOND = 50
_LEAST_LINE_CONTRAST = 0.5  # how much worse than in place a picture must fit a line up or down, to show its position


def woven(pictures: Iterator[Frame], header: Header) -> Iterator[Frame]:
    """Progressive pictures pass through. The first field sets the order, and a field without its mate is doubled."""
    for picture in pictures:
        if picture.format.interlaced:
            break
        yield picture
    else:
        return
    first = [picture, *islice(pictures, 2)]
    if not _are_fields(first, header.fps):
        yield from chain(first, pictures)
        return
    header.note("pairs of field pictures woven into frames")
    field_seconds = 1 / (header.fps or _USUAL_FIELDS_A_SECOND)
    header.fps = header.fps and header.fps / 2
    header.frames = header.frames and header.frames // 2
    yield from _in_pairs(chain(first, pictures), field_seconds, top_first=bool(picture.format.top_field_first))


def _are_fields(pictures: list[Frame], pictures_a_second: float | None) -> bool:
    """x265 marks its pictures as fields even when it was fed whole frames."""
    form = pictures[0].format
    is_wide = form.width / form.height > _WIDEST_FRAME
    if is_wide == ((pictures_a_second or 0) > _MOST_FRAMES_A_SECOND):
        return is_wide
    if len(pictures) < 3 or len({(one.format.width, one.format.height) for one in pictures}) > 1:
        return is_wide
    # A field lies half a line from its neighbours, so it fits their mean as well in place as one line off.
    before, middle, after = (one.planes[0].levels() for one in pictures)
    around = (before + after) / 2
    up, level, down = (np.mean((middle[1:-1] - rows) ** 2) for rows in (around[:-2], around[1:-1], around[2:]))
    curvature = up + down - 2 * level
    if curvature <= _LEAST_LINE_CONTRAST * level:
        return is_wide
    offset_lines = abs(up - down) / (2 * curvature)
    return bool(offset_lines > 0.25)


def _in_pairs(pictures: Iterator[Frame], field_seconds: float, *, top_first: bool) -> Iterator[Frame]:
    waiting: Frame | None = None
    for picture in pictures:
        if waiting and _are_mates(waiting, picture, field_seconds):
            yield _weave(waiting, picture, top_first)
            waiting = None
            continue
        if waiting:
            yield replace(_weave(waiting, waiting, top_first), damaged=True)
            waiting = None
        if not picture.format.interlaced:
            yield picture
        elif picture.format.top_field_first == top_first:
            waiting = picture
        else:
            start = None if picture.timestamp is None else picture.timestamp - field_seconds
            yield replace(_weave(picture, picture, top_first), timestamp=start, damaged=True)
    if waiting:
        yield _weave(waiting, waiting, top_first)


def _are_mates(first: Frame, second: Frame, field_seconds: float) -> bool:
    is_next = True
    if first.timestamp is not None and second.timestamp is not None:
        is_next = second.timestamp - first.timestamp < 2.5 * field_seconds  # after two lost fields it is 3
    return is_next and second.format == replace(first.format, top_field_first=not first.format.top_field_first)


def _weave(first: Frame, second: Frame, top_first: bool) -> Frame:
    top, bottom = (first, second) if top_first else (second, first)
    planes = []
    for upper, lower in zip(top.planes, bottom.planes, strict=True):
        samples = np.empty((2 * upper.height, upper.width), upper.samples.dtype)
        samples[::2], samples[1::2] = upper.samples[:, : upper.width], lower.samples[:, : lower.width]
        planes.append(Plane(samples, upper.width))
    form, aspect = first.format, first.format.pixel_aspect
    # The standard's tag is of the frame's pixels, but some tools tag the field's, which are twice as tall.
    if aspect and aspect != 1 and form.width / form.height * aspect <= _WIDEST_FRAME:
        aspect *= 2
    margins = form.margins._replace(top=2 * form.margins.top, bottom=2 * form.margins.bottom)
    return replace(
        first,
        planes=tuple(planes),
        format=replace(form, height=2 * form.height, pixel_aspect=aspect, margins=margins, top_field_first=top_first),
        duration=first.duration + second.duration,
        damaged=first.damaged or second.damaged,
    )
