"""HLS playlists (RFC 8216). FFmpeg's own reader would follow any path, and step over a missing segment."""

import os
import re
from pathlib import Path

from deepvque.video.read.segments import Playlist, Segment

_HLS_TAG = re.compile(rb"^#EXT-X-(STREAM-INF|TARGETDURATION|MEDIA-SEQUENCE):", re.MULTILINE)


def is_hls(data: bytes) -> bool:
    """A plain M3U list of films or songs is not."""
    return data.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"#EXTM3U") and bool(_HLS_TAG.search(data))


def read_hls(data: bytes, base: Path, playlist: Playlist) -> None:
    """Fill in `playlist` from one that lies in the folder `base`."""
    lines, folder = _lines(data), playlist.folder
    if variants := _variants(lines):
        best = max(variants, key=lambda address: variants[address])
        if len(variants) > 1:
            playlist.notes.append(f"{best!r} read, the largest of {len(variants)} variants")
        path = folder.locate(best, base)
        data, base = folder.read_playlist(folder.admit(path)), path.parent
        lines = _lines(data)
        if not is_hls(data) or _variants(lines):
            raise folder.error(f"names {best!r}, which is not a list of segments; check that file")
    _read_segments(lines, base, playlist)


def _lines(data: bytes) -> list[str]:
    return [os.fsdecode(line.strip()) for line in data.removeprefix(b"\xef\xbb\xbf").splitlines() if line.strip()]


def _attributes(text: str) -> dict[str, str]:
    return {name: value.strip('"') for name, value in re.findall(r'(?:^|,) *([A-Z0-9-]+)=("[^"]*"|[^,]*)', text)}


def _variants(lines: list[str]) -> dict[str, tuple[int, int]]:
    """The address of each, with its pixels and its bandwidth."""
    variants, rank = {}, None
    for line in lines:
        tag, _, value = line.partition(":")
        if tag == "#EXT-X-STREAM-INF":
            attributes = _attributes(value)
            width, height = attributes.get("RESOLUTION", "0x0").lower().split("x")
            rank = int(width) * int(height), int(attributes.get("BANDWIDTH", 0))
        elif rank and not line.startswith("#"):
            variants[line], rank = rank, None
    return variants


def _read_segments(lines: list[str], base: Path, playlist: Playlist) -> None:
    folder = playlist.folder
    init: Segment | None = None
    byte_range, next_byte, restarts_clock, is_announced = "", 0, False, False
    for line in lines:
        tag, _, value = line.partition(":")
        if not line.startswith("#"):
            segment = playlist.segment(folder.locate(line, base), *_start_and_length(byte_range, next_byte))
            playlist.add(segment, init, restarts_clock=restarts_clock)
            byte_range, next_byte, restarts_clock, is_announced = "", segment.start + segment.length, False, False
        elif tag == "#EXTINF":
            playlist.seconds += float(value.partition(",")[0])
            is_announced = True
        elif tag == "#EXT-X-BYTERANGE":
            byte_range = value
        elif tag == "#EXT-X-DISCONTINUITY":
            restarts_clock = True
        elif tag == "#EXT-X-MAP":
            attributes = _attributes(value)
            path = folder.locate(attributes["URI"], base)
            init = playlist.segment(path, *_start_and_length(attributes.get("BYTERANGE", ""), 0))
        elif tag == "#EXT-X-MEDIA-SEQUENCE" and int(value) > 1:
            playlist.notes.append(f"the playlist begins at segment {int(value)}, and earlier ones are not read")
        elif tag == "#EXT-X-KEY" and _attributes(value).get("METHOD") != "NONE":
            raise folder.error("is encrypted; package it without encryption")
        elif tag in ("#EXT-X-GAP", "#EXT-X-SKIP"):
            raise folder.error(f"leaves out segments, with {tag}; give a complete playlist")
    if is_announced:
        raise folder.error("is truncated: its last segment has no name; copy it again")
    if "#EXT-X-ENDLIST" not in lines:
        playlist.notes.append("the playlist has no end marker, and is read as far as it goes")


def _start_and_length(byte_range: str, next_byte: int) -> tuple[int, int | None]:
    """From LENGTH@START. Without a start it follows the last range, and without either it is the whole file."""
    if not byte_range:
        return 0, None
    length, _, start = byte_range.partition("@")
    return int(start or next_byte), int(length)
