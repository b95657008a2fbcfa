"""What FFmpeg attaches to a decoded frame: its display matrix, ICC profile, field order and Dolby Vision metadata."""

import struct
import zlib
from fractions import Fraction

import av
from av.sidedata.sidedata import SideDataContainer

# PyAV frees the dictionary of a side data entry, which the frame then frees again, and the process dies. Only these
# decoders fill such a dictionary, with the name of the ICC profile.
_PNG_CODECS = ("png", "apng")
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_MOST_PROFILE_BYTES = 1 << 24  # the most that a JPEG can hold; profiles with large tables take a few MB


class SideDataReader:
    """For the frames of one stream. `see_packet` must get each packet before it is decoded."""

    def __init__(self, codec: av.CodecContext, *, is_dolby_vision_5: bool) -> None:
        self.is_dolby_vision_5 = is_dolby_vision_5  # as the container says, or any frame so far
        self._is_png = codec.name in _PNG_CODECS
        self._png_header_profile = _png_profile(memoryview(codec.extradata or b"")) if self._is_png else None
        self._png_profile = self._profile = self._png_header_profile
        self._without_profile = _Filter("sidedata", "mode=delete:type=ICC_PROFILE")
        self._if_top_first = _Filter("select", "eq(interlace_type,TOPFIRST)")

    def see_packet(self, packet: av.Packet) -> None:
        if self._is_png:
            self._png_profile = _png_profile(memoryview(packet)) or self._png_header_profile

    def matrix_and_profile(self, frame: av.VideoFrame) -> tuple[bytes | None, bytes | None]:
        """Frames with equal profiles share one object."""
        # `frame.side_data` would make a reference cycle, and frames would pile up until the collector ran.
        entries = SideDataContainer(self._without_profile(frame) if self._is_png else frame)  # type: ignore[call-arg]
        if "DOVI_METADATA" in entries and not self.is_dolby_vision_5:
            self.is_dolby_vision_5 = _is_profile_5(bytes(entries["DOVI_METADATA"]))
        profile = bytes(entries["ICC_PROFILE"]) if "ICC_PROFILE" in entries else self._png_profile
        if profile != self._profile:
            self._profile = profile
        return bytes(entries["DISPLAYMATRIX"]) if "DISPLAYMATRIX" in entries else None, self._profile

    def top_field_first(self, frame: av.VideoFrame) -> bool | None:
        """None for a progressive frame. PyAV has no attribute for this flag, but a filter can test it."""
        return self._if_top_first(frame) is not None if frame.interlaced_frame else None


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
    position = len(_PNG_SIGNATURE) if chunks[: len(_PNG_SIGNATURE)] == _PNG_SIGNATURE else 0
    found = {}
    while (kind := bytes(chunks[position + 4 : position + 8])) not in (b"", b"IDAT", b"fdAT"):
        length = int.from_bytes(chunks[position : position + 4])
        found[kind] = chunks[position + 8 : position + 8 + length]
        position += length + 12
    if b"iCCP" not in found or b"cICP" in found:
        return None
    compressed = bytes(found[b"iCCP"]).partition(b"\0")[2][1:]  # after the name and the compression method
    try:
        return zlib.decompressobj().decompress(compressed, _MOST_PROFILE_BYTES)
    except zlib.error:
        return None  # the decoder reports it
