"""A HEIC or AVIF picture. FFmpeg decodes each tile, and the alpha, as a stream, and does not put them together."""

import io
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import av
import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import Frame, Header, Orientation, check_size
from deepvque.video.picture import Plane
from deepvque.video.read.boxes import Box, mp4_file
from deepvque.video.read.bytestream import ByteStream
from deepvque.video.read.showing import with_alpha_track, without_margins
from deepvque.video.read.tracks import aperture_margins, names_alpha

_VERSION_AND_FLAGS_BYTES = 4
# By quarter turns anticlockwise.
_TURNS = Orientation(), Orientation(True, False, True), Orientation(False, True, True), Orientation(True, True, False)

Decode = Callable[[Sequence[av.VideoStream]], list[Iterator[Frame]]]


def heif_picture(stream: ByteStream, videos: Sequence[av.VideoStream], decode: Decode, header: Header) -> Frame:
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
        contents = replace(meta, start=meta.start + _VERSION_AND_FLAGS_BYTES)
        self.primary = int.from_bytes(contents.find(b"pitm").read()[_VERSION_AND_FLAGS_BYTES:])
        self._references: dict[tuple[bytes, int], list[int]] = {}
        references = contents.find(b"iref")
        id_bytes = 2 if references.read().startswith(b"\0") else 4
        for box in references.children(_VERSION_AND_FLAGS_BYTES):
            fields = io.BytesIO(box.read())
            item, count = int.from_bytes(fields.read(id_bytes)), int.from_bytes(fields.read(2))
            self._references[box.kind, item] = [int.from_bytes(fields.read(id_bytes)) for _ in range(count)]
        self._properties: dict[int, list[Box]] = defaultdict(list)
        boxes = dict(enumerate(contents.find(b"iprp", b"ipco").children(), 1))
        associations = contents.find(b"iprp", b"ipma").read()
        id_bytes = 2 if associations.startswith(b"\0") else 4
        index_bytes = 2 if int.from_bytes(associations[3:4]) & 1 else 1
        fields = io.BytesIO(associations[_VERSION_AND_FLAGS_BYTES + 4 :])  # after their count
        while item := int.from_bytes(fields.read(id_bytes)):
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
    columns, rows = -(-width // form.width), -(-height // form.height)
    kinds = {(tile.format.width, tile.format.height, tile.format.pix_fmt) for tile in tiles}
    if columns * rows != len(tiles) or len(kinds) > 1:
        raise InputError(f"{header.name} is stored in tiles that do not make a grid; convert it to PNG")
    planes = []
    for index, plane in enumerate(tiles[0].planes):
        pieces = [tile.planes[index].samples[:, : plane.width] for tile in tiles]
        whole = np.block([pieces[row * columns : (row + 1) * columns] for row in range(rows)])
        whole = whole[: -(-height * plane.height // form.height), : -(-width * plane.width // form.width)]
        planes.append(Plane(np.ascontiguousarray(whole), whole.shape[1]))
    profile = items.property(item, b"colr", (b"prof", b"rICC"))[4:] or form.icc_profile
    form = replace(form, width=width, height=height, icc_profile=profile, orientation=_orientation(items, item))
    header.note(f"joined from {columns}x{rows} tiles")
    return Frame(tuple(planes), form, damaged=any(tile.damaged for tile in tiles))


def _orientation(items: _Items, item: int) -> Orientation:
    """A picture is turned first, and mirrored then."""
    turned, mirror = _TURNS[int.from_bytes(items.property(item, b"irot")[:1]) % 4], items.property(item, b"imir")
    if not mirror:
        return turned
    return turned._replace(flip_x=not turned.flip_x) if mirror[0] & 1 else turned._replace(flip_y=not turned.flip_y)
