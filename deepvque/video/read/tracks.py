"""Which of a file's video tracks is shown, and what its container says about showing it."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import av
from av.container import InputContainer
from av.stream import Disposition

from deepvque.errors import InputError
from deepvque.video.frame import Margins
from deepvque.video.read.boxes import SEGMENT, Box, matroska_file, mp4_file
from deepvque.video.read.bytestream import ByteStream

_TEXT_DEMUXERS = {"tty", "bin", "xbin", "adf", "idf"}
_DOLBY_VISION_BOXES = (b"dvcC", b"dvvC", b"dvwC")
_SAMPLE_ENTRY_BYTES = 78  # of fixed fields, before a video sample entry's own boxes
# Matroska's IDs.
_TRACKS, _TRACK_TYPE, _VIDEO = b"\x16\x54\xae\x6b", b"\x83", b"\xe0"
_PIXEL_CROPS = b"\x54\xcc", b"\x54\xbb", b"\x54\xdd", b"\x54\xaa"  # left, top, right, bottom
_MAPPING, _MAPPING_TYPE, _MAPPING_DATA = b"\x41\xe4", b"\x41\xe7", b"\x41\xed"


@dataclass(frozen=True)
class Track:
    video: av.VideoStream
    alpha: av.VideoStream | None = None
    margins: Margins = Margins()  # noqa: RUF009
    is_dolby_vision_5: bool = False
    note: str | None = None  # on the choice, if there was one


def shown_track(container: InputContainer, stream: ByteStream, name: str) -> Track:
    """The default track, else the first; but never cover art, nor a poster beside moving pictures."""
    videos = [video for video in container.streams.video if not video.disposition & Disposition.attached_pic]
    if not videos or container.format.name in _TEXT_DEMUXERS:
        raise InputError(f"{name} holds no video; give a video or picture file")
    moving = [video for video in videos if video.frames != 1]
    video = next(
        (video for video in moving or videos if video.disposition & Disposition.default), (moving or videos)[0]
    )
    track = Track(video)
    if container.format.name.startswith("mov"):
        track = _from_mp4(track, moving, stream)
    elif container.format.name.startswith("matroska"):
        track = _from_matroska(track, videos.index(video), stream)
    choices = [one for one in moving if one is not track.alpha]
    if len(choices) > 1:
        kind = "default" if video.disposition & Disposition.default else "first"
        track = replace(track, note=f"video track {choices.index(video) + 1} of {len(choices)} read, the {kind} one")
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
        number = int.from_bytes(header[20:24] if header.startswith(b"\x01") else header[12:16])
        is_auxiliary = bool(header) and int.from_bytes(trak.find(b"tref", b"auxl").read()[:4]) == track.video.id
        if not header or not (number == track.video.id or is_auxiliary):
            continue
        entry = next(trak.find(b"mdia", b"minf", b"stbl", b"stsd").children(skipped_bytes=8), None)
        if entry is None:
            continue
        for box in entry.children(_SAMPLE_ENTRY_BYTES):
            if is_auxiliary:
                if box.kind == b"auxi" and names_alpha(box.read()):
                    track = replace(track, alpha=next((video for video in moving if video.id == number), None))
            elif box.kind == b"clap":
                width, height = struct.unpack_from(">2H", entry.read(), 24)
                track = replace(track, margins=aperture_margins(box.read(), width, height))
            elif box.kind in _DOLBY_VISION_BOXES:
                track = replace(track, is_dolby_vision_5=_is_profile_5(box.read()))
    return track


def _from_matroska(track: Track, position: int, stream: ByteStream) -> Track:
    for number, entry in enumerate(_matroska_videos(stream)):
        if number != position:
            continue
        video = entry.find(_VIDEO)
        track = replace(track, margins=Margins(*(int.from_bytes(video.find(side).read()) for side in _PIXEL_CROPS)))
        for mapping in entry.children():
            if mapping.kind == _MAPPING and mapping.find(_MAPPING_TYPE).read() in _DOLBY_VISION_BOXES:
                track = replace(track, is_dolby_vision_5=_is_profile_5(mapping.find(_MAPPING_DATA).read()))
    return track


def _matroska_videos(stream: ByteStream) -> Iterator[Box]:
    for entry in matroska_file(stream).find(SEGMENT, _TRACKS).children():
        if int.from_bytes(entry.find(_TRACK_TYPE).read()) == 1:
            yield entry


def _is_profile_5(configuration: bytes) -> bool:
    """Profiles 10 (AV1) and 20 (stereo) use profile 5's colours where they are compatible with nothing else."""
    profile, compatibility = int.from_bytes(configuration[2:3]) >> 1, int.from_bytes(configuration[4:5]) >> 4
    return profile == 5 or (profile in (10, 20) and compatibility == 0)
