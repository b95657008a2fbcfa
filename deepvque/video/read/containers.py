"""What a file's own bytes say and PyAV does not pass on: its kind, whether it is whole, and how to show it."""

import re
import struct
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition

from deepvque.errors import InputError
from deepvque.video.frame import Margins, check_size
from deepvque.video.read.bytestream import LARGEST_FILE_BYTES, PNG_SIGNATURE, ByteStream

MATROSKA_SIGNATURE = b"\x1a\x45\xdf\xa3"
SEGMENT = b"\x18\x53\x80\x67"  # of Matroska
CLUSTER = b"\x1f\x43\xb6\x75"  # likewise
_LONGEST_HEADER_BYTES = 16  # of an MP4 box with a 64-bit length
_MOST_BYTES_READ = 1 << 24  # the largest box that is read whole is an ICC profile

# Its kind, the length of its header, and the length of its content, which is None if it runs to its parent's end.
BoxHeader = tuple[bytes, int, int | None]

_PLAYLIST = re.compile(rb"(\xef\xbb\xbf)?\s*(#EXTM3U|ffconcat |v=0\r?\n|(<[?!].*)?<(\w+:)?MPD)", re.DOTALL)
_CONTAINER = (
    rb"YUV4MPEG2|....(ftyp|moov|mdat)|\x1a\x45\xdf\xa3|RIFF|DKIF|\x89PNG|GIF8[79]a|FLV\x01|OggS|nut/multi"
    rb"|\xff\xd8\xff[\xe0\xe1\xfe]\x00|\x00\x00\x01[\xb3\xba]|\x00\x00\x00\x01(\x67|\x09.\x00|[\x40\x46]\x01)"
    rb"|\x47\x40.{186}\x47\x40.{186}\x47[\x40-\x5f].[\x10-\x3f].*\xff\xff|\x47\x40.{184}\xff\xff\x47"
)
TS_SYNC = 0x47
TS_PACKET_BYTES = 188
# Of plain, Blu-ray and error-coded MPEG-TS: the bytes from a packet's sync byte to its end, and to the next sync byte.
_TS_LAYOUTS = (TS_PACKET_BYTES, TS_PACKET_BYTES), (TS_PACKET_BYTES, 192), (204, 204)
_LONGEST_PAGE_BYTES = 66_000  # of Ogg, and a packet of a program stream
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")

_TEXT_DEMUXERS = {"tty", "bin", "xbin", "adf", "idf"}
_DOLBY_VISION_BOXES = (b"dvcC", b"dvvC", b"dvwC")
_SAMPLE_ENTRY_BYTES = 78  # of fixed fields, before a video sample entry's own boxes
# Matroska's IDs.
_TRACKS = b"\x16\x54\xae\x6b"
_TRACK_TYPE = b"\x83"
_VIDEO = b"\xe0"
_PIXEL_CROPS = b"\x54\xcc", b"\x54\xbb", b"\x54\xdd", b"\x54\xaa"  # left, top, right, bottom
_MAPPING = b"\x41\xe4"
_MAPPING_TYPE = b"\x41\xe7"
_MAPPING_DATA = b"\x41\xed"
_VIDEO_TRACK_TYPE = 1


class Box(NamedTuple):
    """A damaged box has fewer children and less content than it claims, and raises nothing."""

    stream: ByteStream
    parse_header: Callable[[bytes], BoxHeader | None]
    kind: bytes
    start: int  # of its content
    end: int
    is_open: bool = False  # it states no length

    def children(self, skipped_bytes: int = 0) -> Iterator["Box"]:
        position = self.start + skipped_bytes
        while position < self.end:
            header = self.parse_header(self.stream.peek(position, _LONGEST_HEADER_BYTES))
            if not header:
                return
            kind, header_bytes, content_bytes = header
            start = position + header_bytes
            position = self.end if content_bytes is None else start + content_bytes
            yield self._replace(kind=kind, start=start, end=position, is_open=content_bytes is None)

    def find(self, *kinds: bytes) -> "Box":
        """The first box along this path; an empty one if there is none."""
        box = self
        for kind in kinds:
            box = next((child for child in box.children() if child.kind == kind), box._replace(end=box.start))
        return box

    def read(self) -> bytes:
        return self.stream.peek(self.start, min(self.end - self.start, _MOST_BYTES_READ))


def mp4_file(stream: ByteStream) -> Box:
    return Box(stream, _mp4_header, b"", 0, stream.size or LARGEST_FILE_BYTES)


def matroska_file(stream: ByteStream) -> Box:
    return Box(stream, _matroska_header, b"", 0, stream.size or LARGEST_FILE_BYTES)


def _mp4_header(data: bytes) -> BoxHeader | None:
    if len(data) < 8:
        return None
    length, kind = struct.unpack_from(">I4s", data)
    header_bytes = 8
    if length == 0:
        return kind, header_bytes, None
    if length == 1:  # the real one follows, in 64 bits
        length = int.from_bytes(data[8:16])
        header_bytes = 16
    return (kind, header_bytes, length - header_bytes) if length >= header_bytes else None


def _matroska_header(data: bytes) -> BoxHeader | None:
    """An ID and a length, each as many bytes long as its first byte has leading zeros, and one more."""
    if not data or data[0] < 0x10:
        return None
    kind = data[: 9 - data[0].bit_length()]
    rest = data[len(kind) :]
    width = 9 - rest[0].bit_length() if rest else 1
    if len(rest) < width:
        return None
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(rest[:width]) & unknown
    return kind, len(kind) + width, None if length == unknown else length


def is_container(head: bytes) -> bool:
    """Whether the bytes begin like a common container, picture or bare stream, and so are not raw video."""
    return bool(re.match(_CONTAINER, head, re.DOTALL))


def is_heif(stream: ByteStream) -> bool:
    """HEIC and AVIF, which share MP4's demuxer, name a primary picture."""
    return stream.seekable() and any(box.kind == b"pitm" for box in mp4_file(stream).find(b"meta").children(4))


def is_animated_webp(head: bytes) -> bool:
    return head.startswith(b"RIFF") and head[8:16] == b"WEBPVP8X" and bool(int.from_bytes(head[20:21]) & 2)


def is_playlist(head: bytes) -> bool:
    return bool(_PLAYLIST.match(head))


def not_hls_or_dash(name: str) -> InputError:
    return InputError(
        f"{name} is a playlist, but not HLS or DASH given as the path of an .m3u8 or .mpd file; "
        "join its parts into one file with ffmpeg"
    )


def check_head(head: bytes, name: str) -> None:
    if is_playlist(head):
        raise not_hls_or_dash(name)
    # FFmpeg calls the largest sizes merely invalid.
    y4m = re.match(rb"YUV4MPEG2 W(\d+) H(\d+)", head)
    if y4m:
        check_size(name, int(y4m[1]), int(y4m[2]))
    elif head.startswith(PNG_SIGNATURE) and len(head) >= 24:
        check_size(name, int.from_bytes(head[16:20]), int.from_bytes(head[20:24]))


def is_cut_short(stream: ByteStream, demuxer: str) -> bool:
    """Whether a stream of known size is shorter than its header declares, or ends inside a unit of its format."""
    head, tail = stream.head, stream.tail
    size = stream.size or 0
    if head.startswith(b"RIFF"):
        declared = int.from_bytes(head[4:8], "little")
        return declared != 0xFFFFFFFF and size < declared + 8
    if head.startswith(MATROSKA_SIGNATURE):
        return _is_cut_matroska(stream, size)
    if demuxer == "asf":
        return _is_cut_asf(head, size)
    if demuxer == "mpegts" and len(tail) >= max(map(sum, _TS_LAYOUTS)):
        # A hole further up does not matter: that is packet loss.
        return not any(tail[-last] == tail[-last - step] == TS_SYNC for last, step in _TS_LAYOUTS)
    if demuxer in ("ogg", "mpeg") and stream.seekable():
        end = stream.peek(max(size - _LONGEST_PAGE_BYTES, 0), _LONGEST_PAGE_BYTES)
        return _is_cut_ogg(end) if demuxer == "ogg" else _is_cut_program_stream(end)
    return demuxer == "gif" and not tail.rstrip(b"\0").endswith(b";")


def is_cut_jpeg(packet: bytes) -> bool:
    """Whether a JPEG lacks its end marker. FFmpeg would decode the part that is there."""
    thumbnails = packet.count(b"\xff\xd8\xff") - 1
    return packet.count(b"\xff\xd9") <= thumbnails and b"\xff\xd9" not in packet[packet.rfind(b"\xff\xda") :]


def is_first_of_several_jpegs(packet: bytes) -> bool:
    """Phones and cameras append gain maps, depth maps and previews, and list them in the first one's MPF index."""
    return bool(re.search(rb"\xff\xe2..MPF\0.{10,58}(\xb0\x02\0\x07|\x02\xb0\x07\0)", packet, re.DOTALL))


def has_appended_jpegs(stream: ByteStream) -> bool:
    """Whether it begins with a JPEG that has an MPF index among its application segments."""
    position = 2 if stream.head.startswith(b"\xff\xd8") else 0
    while position:
        stream.wait_for(position + 8)
        segment = stream.peek(position, 8)
        if re.match(rb"\xff\xe2..MPF\0", segment, re.DOTALL):
            return True
        is_header = re.match(rb"\xff[\xc0-\xcf\xdb-\xfe]", segment)
        position = position + 2 + int.from_bytes(segment[2:4]) if is_header else 0
    return False


def _is_cut_asf(head: bytes, size: int) -> bool:
    """After their ID, the file's properties have its size at byte 24, and their flags at byte 72."""
    properties = head.partition(_ASF_FILE_PROPERTIES)[2]
    if len(properties) <= 72:
        return False
    is_broadcast = properties[72] & 1  # then the size means nothing
    return not is_broadcast and size < int.from_bytes(properties[24:32], "little")


def _is_cut_ogg(end: bytes) -> bool:
    """A page has 27 bytes of header, the last of which counts its pieces; then their lengths; then the pieces."""
    _, signature, rest = end.rpartition(b"OggS\0")
    page = signature + rest
    pieces = int.from_bytes(page[26:27])
    return bool(signature) and len(page) < 27 + pieces + sum(page[27 : 27 + pieces])


def _is_cut_program_stream(end: bytes) -> bool:
    """Whether a packet of the last pack is shorter than it says."""
    _, signature, pack = end.rpartition(b"\0\0\x01\xba")
    if not signature or len(pack) < 10:
        return False
    is_mpeg2 = pack[0] >> 6 == 1
    position = 10 + (pack[9] & 7) if is_mpeg2 else 8
    while re.match(rb"\0\0\x01[\xbb-\xff]", pack[position : position + 4]):
        position += 6 + int.from_bytes(pack[position + 4 : position + 6])
        if position > len(pack):
            return True
    return False


def _is_cut_matroska(stream: ByteStream, size: int) -> bool:
    """Whether it ends inside its segment, or inside a cluster where a piped or killed muxer left the segment open."""
    segment = matroska_file(stream).find(SEGMENT)
    if segment.end != size:
        return segment.end > size
    # An element of any other kind that runs past the end may be mere damage.
    return segment.is_open and any(element.kind == CLUSTER and element.end > size for element in segment.children())


class Track(NamedTuple):
    video: av.VideoStream
    alpha: av.VideoStream | None = None
    margins: Margins = Margins()
    is_dolby_vision_5: bool = False
    note: str | None = None  # on the choice, if there was one

    @property
    def streams(self) -> tuple[av.VideoStream, ...]:
        return (self.video, self.alpha) if self.alpha else (self.video,)


def shown_track(container: InputContainer, stream: ByteStream, name: str) -> Track:
    """The default track, else the first; but never cover art, nor a poster beside moving pictures."""
    videos = [video for video in container.streams.video if not video.disposition & Disposition.attached_pic]
    if not videos or container.format.name in _TEXT_DEMUXERS:
        raise InputError(f"{name} holds no video; give a video or picture file")
    moving = [video for video in videos if video.frames != 1]
    candidates = moving or videos
    video = next((one for one in candidates if one.disposition & Disposition.default), candidates[0])
    track = Track(video)
    if container.format.name.startswith("mov"):
        track = _from_mp4(track, moving, stream)
    elif container.format.name.startswith("matroska"):
        track = _from_matroska(track, videos.index(video), stream)
    choices = [one for one in moving if one is not track.alpha]
    if len(choices) > 1:
        kind = "default" if video.disposition & Disposition.default else "first"
        track = track._replace(note=f"video track {choices.index(video) + 1} of {len(choices)} read, the {kind} one")
    return track


def aperture_margins(clap: bytes, width: int, height: int) -> Margins:
    """From a clean aperture: a size, and its centre's offset from the picture's. FFmpeg too ignores a faulty one."""
    try:
        numbers = struct.unpack_from(">8i", clap)
        shown_width, shown_height, right, down = map(Fraction, numbers[::2], numbers[1::2])
    except (struct.error, ZeroDivisionError):
        return Margins()
    left, top = (width - shown_width) / 2 + right, (height - shown_height) / 2 + down
    margins = Margins(int(left), int(top), width - int(left + shown_width), height - int(top + shown_height))
    return margins if min(margins) >= 0 and min(shown_width, shown_height) > 0 else Margins()


def names_alpha(auxiliary_type: bytes) -> bool:
    """Depth and gain maps are auxiliary pictures too."""
    return b"auxiliary:alpha" in auxiliary_type or b"hevc:2015:auxid:1" in auxiliary_type


def _from_mp4(track: Track, moving: list[av.VideoStream], stream: ByteStream) -> Track:
    for trak in mp4_file(stream).find(b"moov").children():
        header = trak.find(b"tkhd").read() if trak.kind == b"trak" else b""
        if not header:
            continue
        number = int.from_bytes(header[20:24] if header.startswith(b"\x01") else header[12:16])
        is_auxiliary = int.from_bytes(trak.find(b"tref", b"auxl").read()[:4]) == track.video.id
        if number != track.video.id and not is_auxiliary:
            continue
        entry = next(trak.find(b"mdia", b"minf", b"stbl", b"stsd").children(skipped_bytes=8), None)
        if entry is None:
            continue
        for box in entry.children(_SAMPLE_ENTRY_BYTES):
            if is_auxiliary:
                if box.kind == b"auxi" and names_alpha(box.read()):
                    track = track._replace(alpha=next((video for video in moving if video.id == number), None))
            elif box.kind == b"clap":
                width, height = struct.unpack_from(">2H", entry.read(), 24)
                track = track._replace(margins=aperture_margins(box.read(), width, height))
            elif box.kind in _DOLBY_VISION_BOXES:
                track = track._replace(is_dolby_vision_5=_is_profile_5(box.read()))
    return track


def _from_matroska(track: Track, position: int, stream: ByteStream) -> Track:
    """`position` counts the video tracks."""
    entries = matroska_file(stream).find(SEGMENT, _TRACKS).children()
    videos = (entry for entry in entries if int.from_bytes(entry.find(_TRACK_TYPE).read()) == _VIDEO_TRACK_TYPE)
    entry = next(islice(videos, position, None), None)
    if entry is None:
        return track
    track = track._replace(margins=Margins(*(int.from_bytes(entry.find(_VIDEO, side).read()) for side in _PIXEL_CROPS)))
    for mapping in entry.children():
        if mapping.kind == _MAPPING and mapping.find(_MAPPING_TYPE).read() in _DOLBY_VISION_BOXES:
            track = track._replace(is_dolby_vision_5=_is_profile_5(mapping.find(_MAPPING_DATA).read()))
    return track


def _is_profile_5(configuration: bytes) -> bool:
    """Profiles 10 (AV1) and 20 (stereo) use profile 5's colours where they are compatible with nothing else."""
    profile = int.from_bytes(configuration[2:3]) >> 1
    compatibility = int.from_bytes(configuration[4:5]) >> 4
    return profile == 5 or (profile in (10, 20) and compatibility == 0)
