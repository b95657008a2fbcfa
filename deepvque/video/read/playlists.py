"""HLS (RFC 8216) and DASH (ISO/IEC 23009-1) on disk.

FFmpeg's own HLS reader would follow any path and step over a missing segment, and this build reads no DASH.
"""

import math
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

from deepvque.errors import InputError
from deepvque.video.read.bytestream import URL_SCHEME
from deepvque.video.read.containers import not_hls_or_dash
from deepvque.video.read.own_folder import MOST_QUOTED_CHARACTERS, OwnFolder
from deepvque.video.read.segments import Playlist, Segment

_HLS_TAG = re.compile(rb"^#EXT-X-(STREAM-INF|TARGETDURATION|MEDIA-SEQUENCE):", re.MULTILINE)

_DURATION = re.compile(r"P(?:0+Y)?(?:0+M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?")
_PLACEHOLDER = re.compile(r"\$(RepresentationID|Bandwidth|Number|Time|)(?:%0(\d{1,2})d)?\$")
_ROUNDING_SECONDS = 0.1  # ffmpeg writes a duration in whole tenths, and sound may outlast the video by as much


def read_playlist(path: Path, name: str) -> Playlist:
    playlist = Playlist(OwnFolder(path.parent, name))
    _read(path, playlist)
    return playlist


def files_listed(path: Path) -> list[Path]:
    """Of a faulty playlist, those before its fault."""
    playlist = Playlist(OwnFolder(path.parent, path.name))
    with suppress(InputError, OSError):
        _read(path, playlist)
    return list(playlist.folder.files)


def _read(path: Path, playlist: Playlist) -> None:
    folder = playlist.folder
    data = folder.read_playlist(path)
    try:
        if _is_hls(data):
            _read_hls(data, path.parent, playlist)
        elif path.suffix.lower() == ".mpd":
            _read_dash(data, path.parent, playlist)
        else:
            raise not_hls_or_dash(folder.name)
    except InputError:  # which is a ValueError too
        raise
    except KeyError as error:
        raise folder.error(f"is a faulty playlist: an attribute {error} is missing; package it again") from None
    except (ValueError, LookupError, ArithmeticError) as error:
        raise folder.error(f"is a faulty playlist: {str(error)[:MOST_QUOTED_CHARACTERS]}; package it again") from None


def _is_hls(data: bytes) -> bool:
    """A plain M3U list of films or songs is not."""
    return data.removeprefix(BOM_UTF8).lstrip().startswith(b"#EXTM3U") and bool(_HLS_TAG.search(data))


def _read_hls(data: bytes, base: Path, playlist: Playlist) -> None:
    """Fill in `playlist` from one that lies in the folder `base`."""
    folder = playlist.folder
    lines = _lines(data)
    variants = _variants(lines)
    if variants:
        best = max(variants, key=lambda address: variants[address])
        if len(variants) > 1:
            playlist.notes.append(f"{best!r} read, the largest of {len(variants)} variants")
        path = folder.locate(best, base)
        data = folder.read_playlist(folder.admit(path))
        base = path.parent
        lines = _lines(data)
        if not _is_hls(data) or _variants(lines):
            raise folder.error(f"names {best!r}, which is not a list of segments; check that file")
    _read_segments(lines, base, playlist)


def _lines(data: bytes) -> list[str]:
    return [os.fsdecode(line.strip()) for line in data.removeprefix(BOM_UTF8).splitlines() if line.strip()]


def _attributes(text: str) -> dict[str, str]:
    return {name: value.strip('"') for name, value in re.findall(r'(?:^|,) *([A-Z0-9-]+)=("[^"]*"|[^,]*)', text)}


def _variants(lines: list[str]) -> dict[str, tuple[int, int]]:
    """The address of each, with its pixels and its bandwidth."""
    variants = {}
    rank = None
    for line in lines:
        tag, _, value = line.partition(":")
        if tag == "#EXT-X-STREAM-INF":
            attributes = _attributes(value)
            width, height = attributes.get("RESOLUTION", "0x0").lower().split("x")
            rank = int(width) * int(height), int(attributes.get("BANDWIDTH", 0))
        elif rank and not line.startswith("#"):
            variants[line] = rank
            rank = None
    return variants


def _read_segments(lines: list[str], base: Path, playlist: Playlist) -> None:
    folder = playlist.folder
    init: Segment | None = None
    next_byte = 0
    # What the tags so far say about the next segment.
    byte_range = ""
    restarts_clock = is_announced = False
    for line in lines:
        tag, _, value = line.partition(":")
        if not line.startswith("#"):
            segment = playlist.segment(folder.locate(line, base), *_start_and_length(byte_range, next_byte))
            playlist.add(segment, init, restarts_clock=restarts_clock)
            next_byte = segment.start + segment.length
            byte_range = ""
            restarts_clock = is_announced = False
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


def _read_dash(data: bytes, base: Path, playlist: Playlist) -> None:
    """Fill in `playlist` from a manifest that lies in the folder `base`."""
    if b"<!ENTITY" in data:  # no packager writes these, and they can expand without bound
        raise ValueError("it declares XML entities")
    try:
        manifest = fromstring(data)
    except ParseError as error:
        raise ValueError(str(error)) from None
    periods = manifest.findall("{*}Period")
    start = 0.0
    for period, following in zip(periods, [*periods[1:], None], strict=False):
        start = _seconds(period.get("start")) or start
        end = _seconds(manifest.get("mediaPresentationDuration") if following is None else following.get("start"))
        seconds = _seconds(period.get("duration")) or (end and end - start)
        levels = [manifest, period, *_largest_video(period, playlist)]
        if any(level.find("{*}ContentProtection") is not None for level in levels):
            raise playlist.folder.error("is encrypted; package it without encryption")
        _Representation(levels, base, playlist).add_segments(seconds)
        start += seconds or 0
        playlist.seconds += seconds or 0


def _seconds(duration: str | None) -> float | None:
    if duration is None:
        return None
    parts = _DURATION.fullmatch(duration.strip())
    if not parts:
        raise ValueError(f"{duration!r} is not a duration")
    return sum(float(part or 0) * unit for part, unit in zip(parts.groups(), (86400, 3600, 60, 1), strict=True))


def _largest_video(period: Element, playlist: Playlist) -> tuple[Element, Element]:
    """An adaptation set and its representation."""
    ranks = {}
    for group in period.iterfind("{*}AdaptationSet"):
        for one in group.iterfind("{*}Representation"):
            facts = group.attrib | one.attrib
            if facts.get("mimeType", facts.get("contentType", "")).startswith("video"):
                pixels = int(facts.get("width", 0)) * int(facts.get("height", 0))
                ranks[group, one] = pixels, int(facts.get("bandwidth", 0))
    if not ranks:
        raise playlist.folder.error("holds no video; give a manifest that lists some")
    best = max(ranks, key=lambda pair: ranks[pair])
    if len(ranks) > 1:
        playlist.notes.append(f"representation {best[1].get('id')!r} read, the largest of {len(ranks)}")
    return best


class _Representation:
    """`levels` run from the manifest down to it. Each inherits from those above."""

    def __init__(self, levels: list[Element], base: Path, playlist: Playlist) -> None:
        self._levels, self._base, self._playlist = levels, base, playlist
        self._base_url = ""
        for level in levels:
            self._base_url = self._address(level.findtext("{*}BaseURL", "").strip())

    def add_segments(self, seconds: float | None) -> None:
        lists, templates = self._inherited("SegmentList"), self._inherited("SegmentTemplate")
        init = self._initialization(lists + templates)
        segments: Iterable[Segment]
        if lists:
            urls = lists[-1].iterfind("{*}SegmentURL")
            segments = (self._segment(url.get("media", ""), url.get("mediaRange")) for url in urls)
        elif templates:
            segments = (self._playlist.segment(path) for path in self._templated(templates, seconds))
        else:
            segments = [self._segment("", None)]
        for index, segment in enumerate(segments):
            self._playlist.add(segment, init, restarts_clock=index == 0)

    def _inherited(self, tag: str) -> list[Element]:
        return [element for level in self._levels for element in level.iterfind(f"{{*}}{tag}")]

    def _initialization(self, elements: list[Element]) -> Segment | None:
        for element in reversed(elements):
            if element.get("initialization"):
                return self._segment(self._filled(element.attrib["initialization"]), None)
            child = element.find("{*}Initialization")
            if child is not None:
                return self._segment(child.get("sourceURL", ""), child.get("range"))
        return None

    def _templated(self, templates: list[Element], seconds: float | None) -> Iterator[Path]:
        facts = {name: value for template in templates for name, value in template.items()}
        ticks_a_second = int(facts.get("timescale", 1))
        origin = int(facts.get("presentationTimeOffset", 0))
        numbers = count(int(facts.get("startNumber", 1)))
        timelines = [found for template in templates for found in template.iterfind("{*}SegmentTimeline")]
        if timelines:
            end = None if seconds is None else origin + round(seconds * ticks_a_second)
            for number, time in zip(numbers, _times(timelines[-1], end), strict=False):
                yield self._path(self._filled(facts["media"], Number=number, Time=time))
            return
        ticks = int(facts["duration"])
        if seconds is None or ticks <= 0 or ticks_a_second <= 0:
            raise ValueError("it does not say how many segments there are")
        for index, number in enumerate(numbers):
            seconds_left = seconds - index * ticks / ticks_a_second
            path = self._path(self._filled(facts["media"], Number=number, Time=origin + index * ticks))
            is_doubtful = index > 0 and seconds_left < _ROUNDING_SECONDS
            if number > int(facts.get("endNumber", number)) or seconds_left <= -_ROUNDING_SECONDS:
                return
            if is_doubtful and not os.path.lexists(path):
                return
            yield path

    def _filled(self, template: str, **numbers: int) -> str:
        own = self._levels[-1]
        values = {"": "$", "RepresentationID": own.get("id", ""), "Bandwidth": own.get("bandwidth", "")} | numbers
        return _PLACEHOLDER.sub(lambda found: str(values[found[1]]).zfill(int(found[2] or 0)), template)

    def _address(self, url: str) -> str:
        """Relative to the manifest. An absolute one stays so, to be refused or found inside the folder."""
        if not url or URL_SCHEME.match(url) or url.startswith("/"):
            return url or self._base_url
        return self._base_url[: self._base_url.rfind("/") + 1] + url

    def _path(self, url: str) -> Path:
        return self._playlist.folder.locate(self._address(url), self._base)

    def _segment(self, url: str, byte_range: str | None) -> Segment:
        first, _, last = (byte_range or "0-").partition("-")
        return self._playlist.segment(self._path(url), int(first), int(last) - int(first) + 1 if last else None)


def _times(timeline: Element, end: int | None) -> Iterator[int]:
    """When each segment starts. A negative count of repeats runs until the next entry, or else to the end."""
    entries = timeline.findall("{*}S")
    time = 0
    for entry, following in zip(entries, [*entries[1:], None], strict=False):
        time = int(entry.get("t", time))
        ticks = int(entry.attrib["d"])
        repeats = int(entry.get("r", 0))
        if repeats < 0:
            until = end if following is None else int(following.attrib["t"])
            if until is None:
                raise ValueError("it does not say how many segments there are")
            repeats = math.ceil((until - time) / ticks) - 1
        for _ in range(repeats + 1):
            yield time
            time += ticks
