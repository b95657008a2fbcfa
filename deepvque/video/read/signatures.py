"""What a file's first and last bytes show before FFmpeg sees it, or that FFmpeg does not report."""

import re

from deepvque.errors import InputError
from deepvque.video.frame import check_size
from deepvque.video.read.boxes import CLUSTER, MATROSKA_SIGNATURE, SEGMENT, matroska_file, mp4_file
from deepvque.video.read.bytestream import ByteStream

_PLAYLIST = re.compile(rb"(\xef\xbb\xbf)?\s*(#EXTM3U|ffconcat |v=0\r?\n|(<[?!].*)?<(\w+:)?MPD)", re.DOTALL)
_CONTAINER = re.compile(
    rb"YUV4MPEG2|....(ftyp|moov|mdat)|\x1a\x45\xdf\xa3|RIFF|DKIF|\x89PNG|GIF8[79]a|FLV\x01|OggS|nut/multi"
    rb"|\xff\xd8\xff[\xe0\xe1\xfe]\x00|\x00\x00\x01[\xb3\xba]|\x00\x00\x00\x01(\x67|\x09.\x00|[\x40\x46]\x01)"
    rb"|\x47\x40.{186}\x47\x40.{186}\x47[\x40-\x5f].[\x10-\x3f].*\xff\xff|\x47\x40.{184}\xff\xff\x47",
    re.DOTALL,
)
TS_SYNC = 0x47
_LONGEST_PAGE_BYTES = 66_000  # of Ogg, and a packet of a program stream
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def is_container(head: bytes) -> bool:
    """Whether the bytes begin like a common container, picture or bare stream, and so are not raw video."""
    return bool(_CONTAINER.match(head))


def is_heif(stream: ByteStream) -> bool:
    """HEIC and AVIF, which share MP4's demuxer, name a primary picture."""
    return stream.seekable() and any(box.kind == b"pitm" for box in mp4_file(stream).find(b"meta").children(4))


def is_playlist(head: bytes) -> bool:
    return bool(_PLAYLIST.match(head))


def check_head(head: bytes, name: str) -> None:
    if is_playlist(head):
        raise InputError(
            f"{name} is a playlist, but not HLS or DASH given as the path of an .m3u8 or .mpd file; "
            "join its parts into one file with ffmpeg"
        )
    # FFmpeg calls the largest sizes merely invalid.
    if y4m := re.match(rb"YUV4MPEG2 W(\d+) H(\d+)", head):
        check_size(name, int(y4m[1]), int(y4m[2]))
    elif head.startswith(b"\x89PNG") and len(head) >= 24:
        check_size(name, int.from_bytes(head[16:20]), int.from_bytes(head[20:24]))


def is_cut_short(stream: ByteStream, demuxer: str) -> bool:
    """Whether a stream of known size is shorter than its header declares, or ends inside a unit of its format."""
    head, tail, size = stream.head, stream.tail, stream.size or 0
    if head.startswith(b"RIFF"):
        declared = int.from_bytes(head[4:8], "little")
        return declared != 0xFFFFFFFF and size < declared + 8
    if head.startswith(MATROSKA_SIGNATURE):
        return _is_cut_matroska(stream, size)
    if demuxer == "asf" and (properties := head.partition(_ASF_FILE_PROPERTIES)[2][:76])[72:]:
        is_broadcast = properties[72] & 1  # then the size means nothing
        return not is_broadcast and size < int.from_bytes(properties[24:32], "little")
    if demuxer == "mpegts" and len(tail) >= 2 * 204:
        # Plain, Blu-ray and error-coded packets. A hole further up does not matter: that is packet loss.
        layouts = ((188, 188), (188, 192), (204, 204))
        return not any(tail[-last] == tail[-last - step] == TS_SYNC for last, step in layouts)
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
