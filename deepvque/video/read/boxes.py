"""The nested boxes of MP4 and the elements of Matroska, for what FFmpeg reads there and PyAV does not pass on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from deepvque.video.read.bytestream import ByteStream

MATROSKA_SIGNATURE = b"\x1a\x45\xdf\xa3"
SEGMENT, CLUSTER = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"  # of Matroska
_LONGEST_HEADER_BYTES = 16
_MOST_BYTES_READ = 1 << 24  # the largest box that is read whole is an ICC profile
_UNKNOWN_END = 1 << 43  # of a pipe

# Its kind, the length of its header, and the length of its content, which is None if it runs to its parent's end.
BoxHeader = tuple[bytes, int, int | None]


@dataclass(frozen=True)
class Box:
    """A damaged box has fewer children and less content than it claims, and raises nothing."""

    stream: ByteStream
    parse_header: Callable[[bytes], BoxHeader | None]
    kind: bytes
    start: int  # of its content
    end: int
    is_open: bool = False  # it states no length

    def children(self, skipped_bytes: int = 0) -> Iterator["Box"]:
        position = self.start + skipped_bytes
        while position < self.end and (header := self.parse_header(self.stream.peek(position, _LONGEST_HEADER_BYTES))):
            kind, header_bytes, content_bytes = header
            start = position + header_bytes
            position = self.end if content_bytes is None else start + content_bytes
            yield replace(self, kind=kind, start=start, end=position, is_open=content_bytes is None)

    def find(self, *kinds: bytes) -> "Box":
        """The first box along this path; an empty one if there is none."""
        box = self
        for kind in kinds:
            box = next((child for child in box.children() if child.kind == kind), replace(box, end=box.start))
        return box

    def read(self) -> bytes:
        return self.stream.peek(self.start, min(self.end - self.start, _MOST_BYTES_READ))


def mp4_file(stream: ByteStream) -> Box:
    return Box(stream, _mp4_header, b"", 0, stream.size or _UNKNOWN_END)


def matroska_file(stream: ByteStream) -> Box:
    return Box(stream, _matroska_header, b"", 0, stream.size or _UNKNOWN_END)


def _mp4_header(data: bytes) -> BoxHeader | None:
    if len(data) < 8:
        return None
    length, header_bytes = int.from_bytes(data[:4]), 8
    if length == 0:
        return data[4:8], header_bytes, None
    if length == 1:
        length, header_bytes = int.from_bytes(data[8:16]), 16
    return (data[4:8], header_bytes, length - header_bytes) if length >= header_bytes else None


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
