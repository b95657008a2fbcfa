"""From a PyAV frame and its side data to planes and tags, without changing a sample's value."""

import re
import struct
import zlib
from fractions import Fraction
from functools import lru_cache
from operator import attrgetter
from typing import Any

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter

from deepvque.errors import InputError
from deepvque.video import tags
from deepvque.video.frame import Family, Format, Frame, Orientation, check_size
from deepvque.video.geometry import plane_view
from deepvque.video.picture import Plane
from deepvque.video.read.bytestream import PNG_SIGNATURE

_PLANAR = re.compile(r"(yuv[aj]?4\d\dp|gbra?p|gray)((9|10|12|14|16)le)?")

# The colour tags of a codec context and of a frame, and their values where nothing is stated.
_UNTAGGED = dict.fromkeys(("color_primaries", "color_trc", "colorspace"), tags.UNSPECIFIED) | {"color_range": 0}
_SIZE_AND_COLOUR = attrgetter("width", "height", *_UNTAGGED)
_LARGEST_TILT = 0.02  # the tangent of about a degree; rounding in a display matrix stays far below it
# PyAV frees the dictionary of a side data entry, which the frame then frees again, and the process dies. Only these
# decoders fill such a dictionary, with the name of the ICC profile.
_PNG_CODECS = ("png", "apng")
_NO_ENTRIES: Any = {}
_MOST_PROFILE_BYTES = 1 << 24  # the most that a JPEG can hold; profiles with large tables take a few MB


class SideDataReader:
    """For the frames of one stream. `see_packet` must get each packet before it is decoded."""

    def __init__(self, codec: av.CodecContext, *, is_dolby_vision_5: bool) -> None:
        self.is_dolby_vision_5 = is_dolby_vision_5  # as the container says, or any frame so far
        self._is_png = codec.name in _PNG_CODECS
        self._png_header_profile = _png_profile(memoryview(codec.extradata or b"")) if self._is_png else None
        self._png_profile = self._profile = self._png_header_profile
        self.has_several_profiles = self._has_seen_a_packet = False  # among the packets of a PNG stream
        self._without_profile = _Filter("sidedata", "mode=delete:type=ICC_PROFILE")
        self._if_top_first = _Filter("select", "eq(interlace_type,TOPFIRST)")

    def see_packet(self, packet: av.Packet) -> None:
        if self._is_png:
            profile = _png_profile(memoryview(packet)) or self._png_header_profile
            self.has_several_profiles |= self._has_seen_a_packet and profile != self._png_profile
            self._png_profile, self._has_seen_a_packet = profile, True

    def matrix_and_profile(self, frame: av.VideoFrame) -> tuple[bytes | None, bytes | None]:
        """Frames with equal profiles share one object."""
        # `frame.side_data` would make a reference cycle, and frames would pile up until the collector ran.
        entries = SideDataContainer(self._without_profile(frame) if self._is_png else frame)  # type: ignore[call-arg]
        if not entries:
            entries = _NO_ENTRIES  # a failed look-up in PyAV's raises and catches an error
        if "DOVI_METADATA" in entries and not self.is_dolby_vision_5:
            self.is_dolby_vision_5 = _is_profile_5(bytes(entries["DOVI_METADATA"]))
        profile = bytes(entries["ICC_PROFILE"]) if "ICC_PROFILE" in entries else self._png_profile
        if profile != self._profile:
            self._profile = profile
        return bytes(entries["DISPLAYMATRIX"]) if "DISPLAYMATRIX" in entries else None, self._profile

    def top_field_first(self, frame: av.VideoFrame) -> bool | None:
        """None for a progressive frame. PyAV has no attribute for this flag, but a filter can test it."""
        return self._if_top_first(frame) is not None if frame.interlaced_frame else None


class Unpacker:
    def __init__(self, name: str, video: av.VideoStream, side_data: SideDataReader, *, copy: bool) -> None:
        """Make it before anything is decoded, while the codec context still has the container's tags."""
        self._side_data = side_data
        self._name = name
        aspect = video.sample_aspect_ratio
        self._pixel_aspect = Fraction(aspect.numerator, aspect.denominator) if aspect else None
        stated = {tag: getattr(video.codec_context, tag) for tag in _UNTAGGED}
        self._container_tags = {tag: value for tag, value in stated.items() if value != _UNTAGGED[tag]}
        self._copy = copy
        self._orientation = Orientation()
        self._last_tags: tuple[object, ...] = ()
        self._reformatters = VideoReformatter(), VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Frame:
        if self._container_tags:
            self._add_container_tags(frame)
        pix_fmt = frame.format.name
        family, bits, _, steps = _route_to_planar(pix_fmt)
        stated = *self._side_data.matrix_and_profile(frame), self._side_data.top_field_first(frame)
        all_tags = pix_fmt, _SIZE_AND_COLOUR(frame), stated, self._side_data.is_dolby_vision_5
        if all_tags != self._last_tags:  # so frames share one Format, which later stages know by its identity
            self._format = self._format_of(frame, *stated)
            self._last_tags = all_tags
        for reformatter, step in zip(self._reformatters, steps, strict=False):
            frame.colorspace = tags.UNSPECIFIED  # swscale refuses some matrices even when it only repacks
            frame = reformatter.reformat(frame, format=step, threads=1)
        planes = [plane_view(plane, np.uint8 if bits == 8 else np.uint16) for plane in frame.planes]
        if family == "rgb":
            green, blue, red = planes[:3]
            planes[:3] = red, green, blue
        if self._copy and not steps:
            planes = [Plane(plane.samples.copy(), plane.width) for plane in planes]
        return Frame(tuple(planes), self._format)

    def _format_of(
        self, frame: av.VideoFrame, matrix: bytes | None, icc_profile: bytes | None, top_field_first: bool | None
    ) -> Format:
        check_size(self._name, frame.width, frame.height)
        pix_fmt = frame.format.name
        family, bits, has_alpha, _ = _route_to_planar(pix_fmt)
        if matrix is not None:
            self._orientation = self._orient(np.frombuffer(matrix, np.int32))
        transfer = tags.TRANSFERS.get(frame.color_trc, "sdr")
        if self._side_data.is_dolby_vision_5:  # its samples mean nothing without each frame's metadata
            transfer = tags.DOLBY_VISION_5
        tagged_range = "full" if "yuvj" in pix_fmt else tags.RANGES.get(frame.color_range)
        return Format(
            frame.width,
            frame.height,
            pix_fmt,
            family,
            bits,
            has_alpha,
            range=None if family == "rgb" else tagged_range,
            matrix=tags.MATRICES.get(frame.colorspace) if family == "yuv" else None,
            transfer=transfer,
            transfer_code=frame.color_trc,
            primaries=tags.PRIMARIES.get(frame.color_primaries),
            icc_profile=icc_profile,
            pixel_aspect=self._pixel_aspect,
            orientation=self._orientation,
            interlaced=bool(frame.interlaced_frame),
            top_field_first=top_field_first,
        )

    def _add_container_tags(self, frame: av.VideoFrame) -> None:
        """Decoders overwrite them even with "unspecified". A tag that the stream itself has once stated is its own."""
        for tag, value in list(self._container_tags.items()):
            if getattr(frame, tag) == _UNTAGGED[tag]:
                setattr(frame, tag, value)
            else:
                del self._container_tags[tag]

    def _orient(self, matrix: np.ndarray) -> Orientation:
        """Read a display matrix, which maps a stored (x, y) to (a x + c y, b x + d y)."""
        a, b, c, d = (float(matrix[index]) for index in (0, 1, 3, 4))
        if min(abs(a), abs(b)) > _LARGEST_TILT * max(abs(a), abs(b)):
            raise InputError(f"{self._name} is tagged with a rotation that is not a right angle; remove the tag")
        if abs(b) > abs(a):
            return Orientation(transpose=True, flip_x=c < 0, flip_y=b < 0)
        return Orientation(flip_x=a < 0, flip_y=d < 0)


def is_planar(pix_fmt: str) -> bool:
    return bool(_PLANAR.fullmatch(pix_fmt))


@lru_cache
def _route_to_planar(pix_fmt: str) -> tuple[Family, int, bool, tuple[str, ...]]:
    """The family, depth and alpha of the planar form of a format, and the conversions that lead there."""
    form = av.VideoFormat(pix_fmt, 64, 64)
    has_alpha = form.has_palette or any(component.is_alpha for component in form.components)
    bits = max(component.bits for component in form.components)
    family: Family = "yuv"
    if form.is_rgb or form.has_palette or pix_fmt.startswith(("xyz", "ya", "mono")):
        family = "rgb"
    elif len(form.components) == 1:
        family = "grey"
    if is_planar(pix_fmt):
        return family, bits, has_alpha, ()
    if bits not in (10, 12):
        bits = 8 if bits <= 8 else 16
    alpha = "a" if has_alpha else ""
    depth = "" if bits == 8 else f"{bits}le"
    if family == "grey":
        return family, bits, False, (f"gray{depth}",)
    if family == "yuv":
        layout = "420"
        if form.chroma_width() == form.width:
            layout = "444"
        elif form.chroma_height() == form.height:
            layout = "422"
        return family, bits, has_alpha, (f"yuv{alpha}{layout}p{depth}",)
    planar = f"gbr{alpha}p{depth}"
    # From palettes, grey and short words, swscale is exact only on the way to packed RGB.
    if bits == 8 and not (form.is_rgb and form.bits_per_pixel >= 24):
        return family, bits, has_alpha, ("rgba" if has_alpha else "rgb24", planar)
    return family, bits, has_alpha, (planar,)


class _Filter:
    """An FFmpeg filter that passes a frame on or drops it, and never reads its samples."""

    def __init__(self, name: str, arguments: str) -> None:
        self._name, self._arguments = name, arguments
        self._graph: av.filter.Graph | None = None

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame | None:
        if self._graph is None:
            self._graph = graph = av.filter.Graph()
            graph.threads = 1
            source = graph.add_buffer(None, frame.width, frame.height, frame.format, time_base=Fraction(1))
            graph.link_nodes(source, graph.add(self._name, self._arguments), graph.add("buffersink")).configure()
        self._graph.vpush(frame)
        try:
            return self._graph.vpull()
        except BlockingIOError:
            return None


def _is_profile_5(metadata: bytes) -> bool:
    """FFmpeg's own test, on an AVDOVIMetadata. It begins with the offset of its AVDOVIRpuDataHeader."""
    (header_offset,) = struct.unpack_from("N", metadata)
    rpu_profile, is_full_range = struct.unpack_from("4xB5x?", metadata, header_offset)
    return rpu_profile == 0 and is_full_range


def _png_profile(chunks: memoryview) -> bytes | None:
    """The profile among a PNG's chunks, unless a cICP chunk overrules it."""
    position = len(PNG_SIGNATURE) if chunks[: len(PNG_SIGNATURE)] == PNG_SIGNATURE else 0
    found = {}
    while position + 8 <= len(chunks):
        length, kind = struct.unpack_from(">I4s", chunks, position)
        if kind in (b"IDAT", b"fdAT"):  # the samples, which come after any profile
            break
        found[kind] = chunks[position + 8 : position + 8 + length]
        position += length + 12  # with its length, kind and checksum
    if b"iCCP" not in found or b"cICP" in found:
        return None
    compressed = bytes(found[b"iCCP"]).partition(b"\0")[2][1:]  # after the name and the compression method
    try:
        return zlib.decompressobj().decompress(compressed, _MOST_PROFILE_BYTES)
    except zlib.error:
        return None  # the decoder reports it
