"""Files that the ffmpeg program cannot write, and a look at what the reader makes of one."""

import io
import struct

import av

from deepvque.video.frame import Header
from deepvque.video.options import parse_options
from deepvque.video.read.sources import read_frames


def decoded(source, **options):
    return list(read_frames(source, Header("input"), parse_options(options).distorted, 1))


def formats(source, **options):
    return [frame.format for frame in decoded(source, **options)]


def box(kind, *contents):
    return struct.pack(">I4s", 8 + sum(map(len, contents)), kind) + b"".join(contents)


def clean_aperture(width, height, right=0, down=0):
    return box(b"clap", struct.pack(">8i", width, 1, height, 1, right, 1, down, 1))


def with_box(movie, addition):
    """A copy of an MP4 that has its index last, with a box added to its last track's sample entry."""
    data = bytearray(movie.read_bytes())
    starts = [data.rindex(kind) - 4 for kind in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd")]
    entry = starts[-1] + 16
    for start in *starts, entry:
        struct.pack_into(">I", data, start, struct.unpack_from(">I", data, start)[0] + len(addition))
    data[entry + 86 : entry + 86] = addition
    (copy := movie.with_stem(f"{movie.stem}+")).write_bytes(data)
    return copy


def tiled_avif(tiles, columns, size, *properties):
    """An AVIF whose picture is a grid of these Pillow images, with these property boxes."""
    coded = []
    for tile in tiles:
        tile.save(file := io.BytesIO(), "avif", speed=10)
        with av.open(io.BytesIO(file.getvalue())) as container:
            coded.append(bytes(next(container.demux())))
    start = file.getvalue().index(b"av1C")
    own = [box(b"av1C", file.getvalue()[start + 4 : start + 8]), box(b"ispe", struct.pack(">3I", 0, *tiles[0].size))]
    shared = [box(b"ispe", struct.pack(">3I", 0, *size)), *properties]
    contents = [struct.pack(">4B2H", 0, 0, len(tiles) // columns - 1, columns - 1, *size), *coded]
    numbers = range(1, len(contents) + 1)
    kinds = [b"grid"] + [b"av01"] * len(tiles)
    essential = [0x80 * (one[4:8] != b"colr") + index for index, one in enumerate(properties, 4)]
    associations = [bytes([3, *essential])] + [bytes([0x81, 2])] * len(tiles)

    def head(offset):
        starts = [offset + sum(map(len, contents[:index])) for index in range(len(contents))]
        places = [struct.pack(">3H2I", n, 0, 1, starts[n - 1], len(contents[n - 1])) for n in numbers]
        entries = [box(b"infe", struct.pack(">I2H4sx", 2 << 24, n, 0, kinds[n - 1])) for n in numbers]
        owners = [struct.pack(">HB", n, len(associations[n - 1])) + associations[n - 1] for n in numbers]
        return box(b"ftyp", b"avif\0\0\0\0avifmif1miaf") + box(
            b"meta",
            bytes(4),
            box(b"hdlr", bytes(8), b"pict", bytes(13)),
            box(b"pitm", struct.pack(">IH", 0, 1)),
            box(b"iloc", struct.pack(">I2BH", 0, 0x44, 0, len(contents)), *places),
            box(b"iinf", struct.pack(">IH", 0, len(contents)), *entries),
            box(b"iref", bytes(4), box(b"dimg", struct.pack(f">{len(tiles) + 2}H", 1, len(tiles), *numbers[1:]))),
            box(b"iprp", box(b"ipco", *own, *shared), box(b"ipma", struct.pack(">2I", 0, len(contents)), *owners)),
        )

    return head(len(head(0)) + 8) + box(b"mdat", *contents)
