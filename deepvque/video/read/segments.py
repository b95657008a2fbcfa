"""The segments that a playlist lists, joined into the files that they were cut from."""

import io
import math
import os
import re
import struct
from bisect import bisect_right
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import accumulate, chain
from pathlib import Path
from typing import NamedTuple

from deepvque.video.frame import Frame, Header
from deepvque.video.options import InputSettings
from deepvque.video.read.bytestream import ByteStream
from deepvque.video.read.containers import (
    CLUSTER,
    MATROSKA_SIGNATURE,
    TS_PACKET_BYTES,
    TS_SYNC,
    is_cut_short,
    matroska_file,
    mp4_file,
)
from deepvque.video.read.decoding import decode
from deepvque.video.read.own_folder import OwnFolder

_MOST_SEGMENTS = 100_000  # 27 hours of one-second segments
_M2TS_PACKET_BYTES = 192  # Blu-ray puts a time before each packet
_TS_PACKETS_SEARCHED = 256  # for a segment's first picture; only tables and a little sound come before it


class Segment(NamedTuple):
    path: Path
    start: int  # in bytes
    length: int
    lead_in: bytes = b""  # put before it, when it is joined to another


@dataclass
class _SegmentRun:
    """Segments on one clock, which make one file when joined."""

    init: Segment | None
    segments: list[Segment] = field(default_factory=list)


@dataclass
class Playlist:
    folder: OwnFolder
    runs: list[_SegmentRun] = field(default_factory=list)
    seconds: float = 0  # as declared
    notes: list[str] = field(default_factory=list)
    count: int = 0  # of segments

    def segment(self, path: Path, start: int = 0, length: int | None = None) -> Segment:
        real = self.folder.admit(path)
        size = self.folder.files[real]
        length = size - start if length is None else length
        if start < 0 or length <= 0 or start + length > size:
            raise self.folder.error(f"is truncated: {str(path)!r} is empty or too short; copy that file again")
        return Segment(real, start, length)

    def add(self, segment: Segment, init: Segment | None, *, restarts_clock: bool) -> None:
        self.count += 1
        if self.count > _MOST_SEGMENTS:
            raise self.folder.error(f"is over the limit of {_MOST_SEGMENTS} segments; split it")
        if restarts_clock or not self.runs or self.runs[-1].init != init:
            self.runs.append(_SegmentRun(init))
        self.runs[-1].segments.append(segment)

    def streams(self) -> Generator[ByteStream]:
        """Every segment is checked before the first stream is given: a demuxer would step over a bad one."""
        if not self.count:
            raise self.folder.error("lists no video segment; check the step that wrote it")
        files = [file for run in self.runs for file in self._files_of(run)]
        for segments in files:
            with _Joined(segments) as joined:
                yield ByteStream(joined, "")  # type: ignore[arg-type]

    def frames(self, header: Header, settings: InputSettings, threads: int) -> Generator[Frame]:
        """Each run's clock is set to go on where the last one stopped."""
        header.note("joined from 1 segment" if self.count == 1 else f"joined from {self.count} segments")
        for note in self.notes:
            header.note(note)
        end_seconds: float | None = None
        with closing(self.streams()) as streams:
            for number, stream in enumerate(streams):
                own_header = Header(header.name) if number else header
                with closing(decode(stream, own_header, settings, threads)) as frames:
                    first = next(frames, None)
                    if first is None:
                        raise self.folder.error("has a segment in which no frame can be decoded; check the source")
                    if number:
                        first.damaged |= own_header.starts_undecodable
                    else:
                        header.frames = round(self.seconds * (header.fps or 0)) or header.frames
                    shift_seconds = 0.0
                    if end_seconds is not None and first.timestamp is not None:
                        shift_seconds = end_seconds - first.timestamp
                    for frame in chain([first], frames):
                        if frame.timestamp is not None:
                            frame.timestamp += shift_seconds
                            end_seconds = frame.timestamp + (frame.duration or 1 / (own_header.fps or math.inf))
                        yield frame

    def _files_of(self, run: _SegmentRun) -> list[list[Segment]]:
        files = [[run.init]] if run.init else []
        for segment in run.segments:
            with _Joined([segment]) as joined:
                stream = ByteStream(joined, "")  # type: ignore[arg-type]
                problem = _problem(stream)
                if problem:
                    raise self.folder.error(f"needs {str(segment.path)!r}, which {problem}; copy that file again")
                is_whole_mp4 = stream.head[4:8] == b"ftyp" and bool(mp4_file(stream).find(b"moov", b"mvhd").read())
                if files and _ts_packet_bytes(stream.head):
                    segment = segment._replace(lead_in=_counter_restart(stream))
            if not files or is_whole_mp4:  # of several in a row, FFmpeg would read only the first
                files.append([])
            files[-1].append(segment)
        return [file for file in files if file != [run.init]]


def _problem(segment: ByteStream) -> str | None:
    """A segment is MPEG-TS, MP4 or WebM."""
    packet_bytes = _ts_packet_bytes(segment.head)
    if packet_bytes:
        is_whole = (segment.size or 0) % packet_bytes == 0 or not is_cut_short(segment, "mpegts")
        return None if is_whole else "is truncated"
    if segment.head.startswith((MATROSKA_SIGNATURE, CLUSTER)):
        ends = [element.end for element in matroska_file(segment).children()]
        return None if ends[-1:] == [segment.size] else "is truncated"
    if not re.match(rb"\0...[a-z]{4}", segment.head, re.DOTALL):  # a small box comes first
        return "is not a video segment"
    boxes = list(mp4_file(segment).children())
    is_whole = any(box.kind == b"mdat" for box in boxes) and boxes[-1].end == segment.size and boxes[-1].kind != b"moof"
    return None if is_whole else "is truncated"


def _ts_packet_bytes(head: bytes) -> int | None:
    """None unless it is MPEG-TS."""
    if set(head[_M2TS_PACKET_BYTES - TS_PACKET_BYTES :: _M2TS_PACKET_BYTES]) == {TS_SYNC}:
        return _M2TS_PACKET_BYTES
    return TS_PACKET_BYTES if head[0] == TS_SYNC else None


def _counter_restart(segment: ByteStream) -> bytes:
    """An empty packet that announces a new count, if the video's packets are counted from 0 in this segment.

    Some packagers count each segment afresh, and FFmpeg would take the jump for packet loss.
    """
    step = _ts_packet_bytes(segment.head) or TS_PACKET_BYTES
    time_bytes = step - TS_PACKET_BYTES
    data = segment.peek(0, _TS_PACKETS_SEARCHED * step)
    seen = set()
    for start in range(time_bytes, len(data) - TS_PACKET_BYTES + 1, step):
        packet = data[start : start + TS_PACKET_BYTES]
        stream_id = int.from_bytes(packet[1:3]) & 0x1FFF
        begins_picture = packet[1] & 0x40 and b"\0\0\x01\xe0" in packet
        if begins_picture:
            if stream_id in seen or packet[3] & 0x0F:
                return b""
            # No payload and the count 15, then a field that fills the packet and has its discontinuity flag set.
            empty = struct.pack(">BH3B", TS_SYNC, stream_id, 0x2F, TS_PACKET_BYTES - 5, 0x80)
            return data[:time_bytes] + empty.ljust(TS_PACKET_BYTES, b"\xff")
        seen.add(stream_id)
    return b""


class _Joined(io.RawIOBase):
    """Segments as one seekable file. None of them stays open."""

    def __init__(self, segments: list[Segment]) -> None:
        self._segments = segments
        self._starts = [0, *accumulate(len(segment.lead_in) + segment.length for segment in segments)]
        self._position = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._starts[-1]}[whence]
        return self._position

    def read(self, count: int = -1) -> bytes:
        data = b""
        while len(data) < count and self._position < self._starts[-1]:
            index = bisect_right(self._starts, self._position) - 1
            more = _read(self._segments[index], self._position - self._starts[index], count - len(data))
            data += more
            self._position += len(more)
        return data


def _read(segment: Segment, position: int, count: int) -> bytes:
    """At least one byte, and at most `count`."""
    if position < len(segment.lead_in):
        return segment.lead_in[position : position + count]
    position -= len(segment.lead_in)
    with segment.path.open("rb", buffering=0) as file:
        file.seek(segment.start + position)
        data = file.read(min(count, segment.length - position))
    if not data:
        raise OSError(f"{segment.path.name!r} shrank while it was read")
    return data
