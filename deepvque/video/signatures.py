"""What a file's first and last bytes show before FFmpeg sees it, or that FFmpeg does not report."""

import re

from deepvque.errors import InputError
from deepvque.video.bytestream import ByteStream
from deepvque.video.frame import check_size

_PLAYLIST = re.compile(rb"(\xef\xbb\xbf)?\s*(#EXTM3U|ffconcat |v=0\r?\n|(<\?xml.*)?<MPD)", re.DOTALL)
_CONTAINER = re.compile(
    rb"YUV4MPEG2|....(ftyp|moov|mdat)|\x1a\x45\xdf\xa3|RIFF|DKIF|\x89PNG|GIF8[79]a|FLV\x01|OggS|nut/multi"
    rb"|\xff\xd8\xff[\xe0\xe1\xfe]\x00|\x00\x00\x01[\xb3\xba]|\x00\x00\x00\x01(\x67|\x09.\x00|[\x40\x46]\x01)"
    rb"|\x47\x40.{186}\x47\x40.{186}\x47[\x40-\x5f].[\x10-\x3f].*\xff\xff|\x47\x40.{184}\xff\xff\x47",
    re.DOTALL,
)
_TS_SYNC = 0x47


def is_container(head: bytes) -> bool:
    """Whether the bytes begin like a common container, picture or bare stream, and so are not raw video."""
    return bool(_CONTAINER.match(head))


def check_head(head: bytes, name: str) -> None:
    if _PLAYLIST.match(head):
        raise InputError(f"{name} is a playlist, which is not followed; join its parts into one file with ffmpeg")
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
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return size < _end_of_element(head, _end_of_element(head, 0))  # the EBML header, then the segment
    if demuxer == "mpegts" and len(tail) >= 2 * 204:
        # Plain, Blu-ray and error-coded packets. A hole further up does not matter: that is packet loss.
        layouts = ((188, 188), (188, 192), (204, 204))
        return not any(tail[-last] == tail[-last - step] == _TS_SYNC for last, step in layouts)
    return demuxer == "gif" and not tail.rstrip(b"\0").endswith(b";")


def is_cut_jpeg(packet: bytes) -> bool:
    """Whether a JPEG lacks its end marker. FFmpeg would decode the part that is there."""
    thumbnails = packet.count(b"\xff\xd8\xff") - 1
    return packet.count(b"\xff\xd9") <= thumbnails and b"\xff\xd9" not in packet[packet.rfind(b"\xff\xda") :]


def _end_of_element(head: bytes, start: int) -> int:
    """Where the Matroska element with a four-byte ID at `start` ends; 0 if it does not say, as in a live stream."""
    field = head[start + 4 : start + 12]
    if len(field) < 8 or not field[0]:
        return 0
    length = 9 - field[0].bit_length()
    unknown = (1 << 7 * length) - 1
    size = int.from_bytes(field[:length]) & unknown
    return 0 if size == unknown else start + 4 + length + size
