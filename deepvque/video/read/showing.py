"""From decoded pictures to the frames that a file says to show: with alpha, without margins, and with fields woven."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import av
import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import Frame, Header, Margins, check_size
from deepvque.video.geometry import crop_plane, plane_view, subsampling
from deepvque.video.options import Crop
from deepvque.video.picture import MAX_SIDE, Plane

_WEBM_ALPHA_ID = (1).to_bytes(8)  # begins a block's addition

# Interlaced frames are at most 16:9, and come 25 or 30 times a second. Their fields are twice as wide and as frequent.
_WIDEST_FRAME = 1.85
_WIDEST_FILM_FRAME = 2.42  # cinema is up to 2.40 wide, and a field of 352x288 is 2.44
_MOST_FRAMES_A_SECOND = 40
_USUAL_FIELDS_A_SECOND = 50
_LEAST_LINE_CONTRAST = 0.5  # how much worse than in place a picture must fit a line up or down, to show its position
_LEAST_FIELD_OFFSET_LINES = 0.25  # halfway between a frame's 0 and a field's 0.5
_LONGEST_STEP_FIELDS = 2.5  # between mates; after two lost fields it is 3


def without_margins(frame: Frame, margins: Margins, header: Header) -> Frame:
    """As ffmpeg does it, which moves each edge up or left to a whole chroma sample."""
    if not any(margins):
        return frame
    form = frame.format
    luma = frame.planes[0]
    across, down = max(subsampling(plane, luma) for plane in frame.planes)
    width = form.width - margins.left - margins.right
    height = form.height - margins.top - margins.bottom
    if not header.is_picture_format:  # a picture's encoder uses the crop to give 4:2:0 an odd size
        width -= width % across
        height -= height % down
    check_size(f"{header.name}, as its container crops it,", max(width, 0), max(height, 0))
    crop = Crop(width, height, margins.left - margins.left % across, margins.top - margins.top % down)
    header.note(f"cropped from {form.width}x{form.height} to {crop}, as its container asks")
    planes = tuple(crop_plane(plane, crop, luma) for plane in frame.planes)
    removed = Margins(crop.left, crop.top, form.width - crop.left - width, form.height - crop.top - height)
    form = replace(form, width=width, height=height, margins=Margins() if header.is_picture_format else removed)
    return replace(frame, planes=planes, format=form)


def with_alpha_track(frames: Iterator[Frame], alphas: Iterator[Frame], name: str) -> Iterator[Frame]:
    for frame in frames:
        alpha = next(alphas, None)
        if alpha is None or (alpha.format.width, alpha.format.height) != (frame.format.width, frame.format.height):
            raise InputError(f"{name} is damaged: its transparency does not fit its pictures; encode it again")
        bits = alpha.format.bits
        opaque = 2**frame.format.bits - 1
        clear, solid = (16 << bits - 8, 235 << bits - 8) if alpha.format.range == "limited" else (0, 2**bits - 1)
        plane = alpha.planes[0]
        if (clear, solid) != (0, opaque):
            cover = ((plane.levels() - clear) / (solid - clear)).clip(0, 1)
            plane = Plane(np.rint(cover * opaque).astype(frame.planes[0].samples.dtype), plane.width)
        yield _with_alpha(frame, plane)


class WebmAlpha:
    """WebM keeps alpha as a second VP8 or VP9 stream, whose packets are attached to the first one's."""

    def __init__(self, codec_name: str) -> None:
        self._decoder = av.CodecContext.create(codec_name, "r")
        self._decoder.thread_count = 1
        self._decoder.options = {"max_pixels": str(MAX_SIDE**2)}
        self._plane: Plane | None = None

    def see_packet(self, packet: av.Packet) -> None:
        addition = bytes(packet.get_sidedata("matroska_block_additional") or b"")
        if addition.startswith(_WEBM_ALPHA_ID):
            assert isinstance(self._decoder, av.VideoCodecContext)
            for decoded in self._decoder.decode(av.Packet(addition.removeprefix(_WEBM_ALPHA_ID))):
                plane = plane_view(decoded.planes[0], np.uint8 if decoded.format.components[0].bits == 8 else np.uint16)
                self._plane = Plane(plane.samples.copy(), plane.width)

    def added_to(self, frame: Frame) -> Frame:
        if self._plane and (self._plane.width, self._plane.height) == (frame.format.width, frame.format.height):
            return _with_alpha(frame, self._plane)
        return frame


def _with_alpha(frame: Frame, alpha: Plane) -> Frame:
    return replace(frame, planes=(*frame.planes, alpha), format=replace(frame.format, has_alpha=True))


def woven(pictures: Iterator[Frame], header: Header) -> Iterator[Frame]:
    """Interlaced HEVC codes each field as a picture of its own. This weaves them into frames.

    Progressive pictures pass through. The first field sets the order, and a field without its mate is doubled.
    """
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
    # Shape and rate disagree, so the pixels decide if they can.
    is_too_wide_for_a_frame = form.width / form.height > _WIDEST_FILM_FRAME
    if len(pictures) < 3 or len({(one.format.width, one.format.height) for one in pictures}) > 1:
        return is_too_wide_for_a_frame
    # A field lies half a line from its neighbours, so it fits their mean as well in place as one line off.
    before, middle, after = (one.planes[0].levels() for one in pictures)
    around = (before + after) / 2
    up, level, down = (np.mean((middle[1:-1] - rows) ** 2) for rows in (around[:-2], around[1:-1], around[2:]))
    curvature = up + down - 2 * level
    if curvature <= _LEAST_LINE_CONTRAST * level:
        return is_too_wide_for_a_frame
    offset_lines = abs(up - down) / (2 * curvature)
    return bool(offset_lines > _LEAST_FIELD_OFFSET_LINES)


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
        is_next = second.timestamp - first.timestamp < _LONGEST_STEP_FIELDS * field_seconds
    return is_next and second.format == replace(first.format, top_field_first=not first.format.top_field_first)


def _weave(first: Frame, second: Frame, top_first: bool) -> Frame:
    top, bottom = (first, second) if top_first else (second, first)
    planes = []
    for upper, lower in zip(top.planes, bottom.planes, strict=True):
        samples = np.empty((2 * upper.height, upper.width), upper.samples.dtype)
        samples[::2] = upper.samples[:, : upper.width]
        samples[1::2] = lower.samples[:, : lower.width]
        planes.append(Plane(samples, upper.width))
    form = first.format
    aspect = form.pixel_aspect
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
