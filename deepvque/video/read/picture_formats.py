"""Pictures that FFmpeg reads only in part, or not at all: HEIC and AVIF, animated WebP, and CMYK with a profile."""

import io
import math
import struct
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from statistics import mean, median

import av
import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import INKS, Format, Frame, Header, Orientation, check_size
from deepvque.video.icc import profile_space
from deepvque.video.picture import Plane
from deepvque.video.read.bytestream import ByteStream
from deepvque.video.read.containers import Box, aperture_margins, is_cut_short, mp4_file, names_alpha
from deepvque.video.read.demuxing import truncated
from deepvque.video.read.showing import with_alpha_track, without_margins

_VERSION_AND_FLAGS_BYTES = 4
# By quarter turns anticlockwise.
_TURNS = Orientation(), Orientation(True, False, True), Orientation(False, True, True), Orientation(True, True, False)

_DecodeInStep = Callable[[Sequence[av.VideoStream]], list[Iterator[Frame]]]

_EXIF_ORIENTATION_TAG = 0x0112
_EXIF_ORIENTATIONS = {
    2: Orientation(False, True, False),
    3: Orientation(False, True, True),
    4: Orientation(False, False, True),
    5: Orientation(True, False, False),
    6: Orientation(True, True, False),
    7: Orientation(True, True, True),
    8: Orientation(True, False, True),
}


def heif_picture(stream: ByteStream, videos: Sequence[av.VideoStream], decode: _DecodeInStep, header: Header) -> Frame:
    """A HEIC or AVIF picture. FFmpeg decodes each tile, and the alpha, as a stream, and does not put them together."""
    items = _Items(mp4_file(stream).find(b"meta"))
    shown = [items.primary, *items.alphas_of(items.primary)[:1]]
    streams = {video.id: video for video in reversed(videos)}
    coded = list(dict.fromkeys(tile for item in shown for tile in items.tiles_of(item)))
    if not streams.keys() >= set(coded):
        raise InputError(f"{header.name} is composed in a way that is not read here; convert it to PNG")
    frames = {}
    for item, decoded in zip(coded, decode([streams[item] for item in coded]), strict=True):
        for frame in decoded:
            frames[item] = frame
        if item not in frames:
            raise InputError(f"{header.name} fails to decode; use an undamaged copy")
    picture, *alphas = (_joined([frames[tile] for tile in items.tiles_of(item)], items, item, header) for item in shown)
    if alphas:
        (picture,) = with_alpha_track(iter([picture]), iter(alphas), header.name)
    margins = aperture_margins(items.property(items.primary, b"clap"), picture.format.width, picture.format.height)
    return without_margins(picture, margins, header)


class _Items:
    """The numbered pictures in a `meta` box, their properties, and how they refer to each other."""

    def __init__(self, meta: Box) -> None:
        contents = meta._replace(start=meta.start + _VERSION_AND_FLAGS_BYTES)
        self.primary = int.from_bytes(contents.find(b"pitm").read()[_VERSION_AND_FLAGS_BYTES:])
        self._references: dict[tuple[bytes, int], list[int]] = {}
        references = contents.find(b"iref")
        id_bytes = 2 if references.read().startswith(b"\0") else 4
        for box in references.children(_VERSION_AND_FLAGS_BYTES):
            fields = io.BytesIO(box.read())
            item = int.from_bytes(fields.read(id_bytes))
            count = int.from_bytes(fields.read(2))
            self._references[box.kind, item] = [int.from_bytes(fields.read(id_bytes)) for _ in range(count)]
        self._properties: dict[int, list[Box]] = defaultdict(list)
        boxes = dict(enumerate(contents.find(b"iprp", b"ipco").children(), 1))
        associations = contents.find(b"iprp", b"ipma").read()
        id_bytes = 2 if associations.startswith(b"\0") else 4
        index_bytes = 2 if int.from_bytes(associations[3:4]) & 1 else 1
        fields = io.BytesIO(associations[_VERSION_AND_FLAGS_BYTES:])
        for _ in range(int.from_bytes(fields.read(4))):
            item = int.from_bytes(fields.read(id_bytes))
            if not item:  # the box has ended
                break
            for _ in range(int.from_bytes(fields.read(1))):
                index = int.from_bytes(fields.read(index_bytes)) % (1 << 8 * index_bytes - 1)  # the top bit is a flag
                if index in boxes:
                    self._properties[item].append(boxes[index])

    def tiles_of(self, item: int) -> list[int]:
        """Row by row. A picture in one piece is its own tile."""
        return self._references.get((b"dimg", item)) or [item]

    def alphas_of(self, item: int) -> list[int]:
        auxiliary = [
            other for (kind, other), targets in self._references.items() if kind == b"auxl" and item in targets
        ]
        return [other for other in auxiliary if names_alpha(self.property(other, b"auxC"))]

    def property(self, item: int, kind: bytes, prefixes: tuple[bytes, ...] = (b"",)) -> bytes:
        contents = (box.read() for box in self._properties[item] if box.kind == kind)
        return next((content for content in contents if content.startswith(prefixes)), b"")


def _joined(tiles: list[Frame], items: _Items, item: int, header: Header) -> Frame:
    if items.tiles_of(item) == [item]:
        return tiles[0]
    width, height = struct.unpack_from(">4x2I", items.property(item, b"ispe").ljust(12, b"\0"))
    check_size(header.name, width, height)
    form = tiles[0].format
    columns = math.ceil(width / form.width)
    rows = math.ceil(height / form.height)
    kinds = {(tile.format.width, tile.format.height, tile.format.pix_fmt) for tile in tiles}
    if columns * rows != len(tiles) or len(kinds) > 1:
        raise InputError(f"{header.name} is stored in tiles that do not make a grid; convert it to PNG")
    planes = []
    for index, plane in enumerate(tiles[0].planes):
        pieces = [tile.planes[index].samples[:, : plane.width] for tile in tiles]
        whole = np.block([pieces[row * columns : (row + 1) * columns] for row in range(rows)])
        whole = whole[: math.ceil(height * plane.height / form.height), : math.ceil(width * plane.width / form.width)]
        planes.append(Plane(np.ascontiguousarray(whole), whole.shape[1]))
    profile = items.property(item, b"colr", (b"prof", b"rICC"))[4:] or form.icc_profile
    form = replace(form, width=width, height=height, icc_profile=profile, orientation=_orientation(items, item))
    header.note(f"joined from {columns}x{rows} tiles")
    return Frame(tuple(planes), form, damaged=any(tile.damaged for tile in tiles))


def _orientation(items: _Items, item: int) -> Orientation:
    """A picture is turned first, and mirrored then."""
    turned = _TURNS[int.from_bytes(items.property(item, b"irot")[:1]) % 4]
    mirror = items.property(item, b"imir")
    if not mirror:
        return turned
    return turned._replace(flip_x=not turned.flip_x) if mirror[0] & 1 else turned._replace(flip_y=not turned.flip_y)


def webp_frames(stream: ByteStream, header: Header) -> Generator[Frame]:
    """Of an animated WebP, which Pillow reads and this FFmpeg does not."""
    from PIL.WebPImagePlugin import WebPImageFile

    data = _whole(stream, header.name)
    width, height = (int.from_bytes(data[start : start + 3], "little") + 1 for start in (24, 27))
    check_size(header.name, width, height)
    durations_ms = _durations_ms(data)
    header.frames = len(durations_ms)
    header.is_picture_format = len(durations_ms) == 1
    is_timed = len(durations_ms) > 1 and median(durations_ms) > 0
    if is_timed:
        # Durations are rounded to milliseconds, and an encoder merges equal frames into a longer one.
        usual_ms = sorted(filter(None, durations_ms))[len(durations_ms) // 4]
        header.fps = 1000 / mean(ms for ms in durations_ms if abs(ms - usual_ms) <= 1)
    index = elapsed_ms = 0
    try:
        image = WebPImageFile(io.BytesIO(data))
        form = Format(
            width,
            height,
            "rgba" if image.mode == "RGBA" else "rgb24",
            "rgb",
            8,
            has_alpha=image.mode == "RGBA",
            icc_profile=image.info.get("icc_profile") or None,
            orientation=_EXIF_ORIENTATIONS.get(image.getexif().get(_EXIF_ORIENTATION_TAG, 1), Orientation()),
        )
        for index, duration_ms in enumerate(durations_ms):
            image.seek(index)
            planes = tuple(Plane(np.asarray(band), width) for band in image.split())
            yield Frame(planes, form, elapsed_ms / 1000 if is_timed else None, duration_ms / 1000)
            elapsed_ms += duration_ms
    except (OSError, EOFError, SyntaxError):
        raise InputError(f"{header.name} fails to decode near frame {index}; use an undamaged copy") from None


def webp_bits_and_seconds(stream: ByteStream, name: str) -> tuple[int, float]:
    data = _whole(stream, name)
    return 8 * len(data), sum(_durations_ms(data)) / 1000


def _whole(stream: ByteStream, name: str) -> bytes:
    data = b"".join(iter(stream.read, b""))
    if is_cut_short(stream, "webp"):
        raise truncated(name)
    return data


def _durations_ms(data: bytes) -> list[int]:
    """Pillow tells a frame's duration only after decoding it, which is too late for the rate."""
    durations = []
    position = 12  # after RIFF's own header
    while position < int.from_bytes(data[4:8], "little") + 8 <= len(data):
        length = int.from_bytes(data[position + 4 : position + 8], "little")
        if data[position : position + 4] == b"ANMF":
            durations.append(int.from_bytes(data[position + 20 : position + 23], "little"))
        position += 8 + length + length % 2
    return durations


def with_inks(frame: Frame, packet: av.Packet) -> Frame:
    """A frame with a CMYK profile, as the inks that its packet holds. FFmpeg mixes the black one into the others.

    It stays as it is if the profile is damaged, or the packet holds no inks.
    """
    from PIL import Image

    form = frame.format
    if not profile_space(form.icc_profile):
        return frame
    try:
        with Image.open(io.BytesIO(bytes(packet)), formats=("JPEG", "TIFF")) as image:
            if (image.mode, image.size) != ("CMYK", (form.width, form.height)):
                return frame
            planes = tuple(Plane(np.asarray(ink), form.width) for ink in image.split())
    except (OSError, Image.DecompressionBombError):
        return frame
    inks = replace(form, pix_fmt=INKS, family="rgb", bits=8, has_alpha=False, range=None, matrix=None)
    return replace(frame, planes=planes, format=inks)
