import re
from struct import pack

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from deepvque.errors import InputError
from tests.clips import ffmpeg, moving_frames, write_clip
from tests.video.pairs import one_for_one, read_pair


@pytest.fixture(scope="module")
def short(frames, tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("geometry") / "short.mp4", frames[:5])


def filtered(source, filters, target):
    return ffmpeg("-i", source, "-vf", filters, "-c:v", "ffv1", target)


@pytest.mark.parametrize("mirror", [[], ["-display_hflip"]], ids=["plain", "mirrored"])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_display_matrix_is_applied_as_ffmpeg_does(short, tmp_path, degrees, mirror):
    tagged = ffmpeg("-display_rotation", degrees, *mirror, "-i", short, "-c", "copy", tmp_path / "tagged.mp4")
    read = read_pair(tagged, ffmpeg("-i", tagged, tmp_path / "upright.y4m"))
    assert read.errors.max() == 0
    assert ("as its metadata asks" in read.conversions) == bool(degrees or mirror)


@pytest.mark.parametrize(("suffix", "orientation"), [*(("png", n) for n in range(2, 9)), ("jpg", 6), ("webp", 8)])
def test_exif_orientation_is_applied_as_pillow_does(frames, tmp_path, suffix, orientation):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[0x0112] = orientation
    Image.fromarray(frames[0]).save(path, exif=exif, subsampling=0, lossless=True)
    with Image.open(path) as image:
        assert read_pair(np.asarray(ImageOps.exif_transpose(image)), path).errors.max() < 0.3


@pytest.mark.parametrize(("size", "pix_fmt"), [("48:32", "yuv420p"), ("144:96", "yuv420p"), ("50:34", "yuv420p10le")])
def test_another_size_is_scaled_as_ffmpeg_does(short, tmp_path, size, pix_fmt):
    other = filtered(short, f"scale={size},format={pix_fmt}", tmp_path / "other.mkv")
    restored = filtered(other, "scale=96:64:flags=bicubic", tmp_path / "restored.mkv")
    read = read_pair(restored, other)
    assert read.errors[:, 0].max() < 0.02
    assert read.errors.max() < 1
    assert f"distorted: scaled from {size.replace(':', 'x')} to 96x64 (bicubic)" in read.conversions


def test_odd_sizes(tmp_path):
    frames = moving_frames(3, 97, 65)
    odd = write_clip(tmp_path / "odd.mkv", frames, codec="ffv1")
    assert read_pair(odd, ffmpeg("-i", odd, tmp_path / "odd.y4m")).errors.max() == 0
    assert read_pair(frames, odd).errors[:, 0].max() < 0.3
    assert read_pair(odd, filtered(odd, "scale=48:32", tmp_path / "small.mkv")).errors.max() < 9


def test_size_may_change_mid_stream_but_not_shape(frames, clip, tmp_path):
    def joined(second_half):
        parts = (write_clip(tmp_path / "part.h264", part).read_bytes() for part in (frames[:50], second_half))
        (tmp_path / "joined.h264").write_bytes(b"".join(parts))
        return tmp_path / "joined.h264"

    read = read_pair(clip, joined(frames[50:].repeat(2, 1).repeat(2, 2)))
    assert read.indices == one_for_one(100)
    assert read.errors[:50].max() == 0 < read.errors[50:].max() < 2
    with pytest.raises(InputError, match="changes shape from 96x64 to 64x64 at its frame 50"):
        read_pair(clip, joined(frames[50:, :, :64]))
    assert len(read_pair(clip, tmp_path / "joined.h264", frames=50).indices) == 50


def test_anamorphic_pairs_compare_by_their_shape_on_screen(short, tmp_path):
    squeezed = filtered(short, "scale=48:64,setsar=2", tmp_path / "squeezed.mkv")
    assert read_pair(short, squeezed).errors.max() < 6
    assert read_pair(squeezed, short).errors.max() < 1
    untagged = filtered(squeezed, "setsar=1", tmp_path / "untagged.mkv")
    read = read_pair(squeezed, untagged)
    assert read.errors.max() == 0
    assert "pixel aspect tags differ" in read.conversions
    with pytest.raises(InputError, match="a different shape"):
        read_pair(short, untagged)


@pytest.mark.parametrize(
    ("pad", "crop"),
    [
        ("96:96:0:16", "96:64:0:16"),
        ("128:64:16:0", "96:64:16:0"),
        ("96:72:0:0", "96:64:0:0"),
        ("128:128:16:32", "96:64:16:32"),
    ],
)
def test_black_bars_are_cropped_or_with_the_search_off_refused_with_the_crop(short, tmp_path, pad, crop):
    boxed = filtered(short, f"pad={pad}", tmp_path / "boxed.mkv")
    read = read_pair(boxed, short)
    assert (read.errors.max(), read.conversions) == (0, f"reference: black bars left out: cropped to {crop}")
    assert read_pair(short, boxed).errors.max() == 0
    with pytest.raises(InputError, match=f"a different shape.*--crop {crop}$"):
        read_pair(boxed, short, shift="0:0")
    with pytest.raises(InputError, match=f"--crop-distorted {crop}$"):
        read_pair(short, boxed, shift="0:0")
    read = read_pair(boxed, short, crop=crop)
    assert (read.errors.max(), read.conversions) == (0, f"reference: cropped to {crop}")
    assert read_pair(short, boxed, crop_distorted=crop).errors.max() == 0


def test_the_crop_is_found_for_a_smaller_encode(short, tmp_path):
    boxed = filtered(short, "pad=96:96:0:16", tmp_path / "boxed.mkv")
    small = filtered(short, "scale=48:32", tmp_path / "small.mkv")
    read = read_pair(boxed, small)
    assert "cropped to 96:64:0:16" in read.conversions
    assert (read.errors == read_pair(short, small).errors).all()


def test_a_cut_into_the_picture_gets_no_suggestion(short, tmp_path):
    with pytest.raises(InputError, match="a different shape") as refusal:
        read_pair(short, filtered(short, "crop=64:64", tmp_path / "square.mkv"))
    assert not re.search(r"--crop\S* \d", str(refusal.value))


def test_a_crop_applies_to_both_when_both_show_the_whole_frame(frames):
    spoilt = frames[:3].copy()
    spoilt[:, :16] = 0
    assert read_pair(frames[:3], spoilt, crop=(48, 32, 10, 16)).errors.max() == 0
    assert read_pair(frames[:3], spoilt.repeat(2, 1).repeat(2, 2), crop="96:40:0:24").errors.max() < 2
    with pytest.raises(InputError, match="reaches outside"):
        read_pair(frames[:3], spoilt, crop="96:64:0:2")


def test_a_size_that_may_be_a_crop_is_scaled_with_a_warning_if_the_pixels_cannot_tell(frames):
    flat = np.full_like(frames[:2], 90)
    assert "cropped or padded" in read_pair(flat, flat[:, 2:-2, 3:-3]).warnings
    assert "was cropped by 2 pixels at the top" in read_pair(frames[:2], frames[:2, 2:-2, 3:-3]).warnings
    assert not read_pair(frames[:2], frames[:2, ::2, ::2]).warnings


def box(kind, *parts):
    return pack(">I4s", sum(map(len, parts)) + 8, kind) + b"".join(parts)


def two_tiles(tile, width, height):
    """An AVIF that shows one coded picture twice, side by side."""
    flags, kinds = bytes(4), {1: b"grid", 2: b"av01", 3: b"av01"}

    def head(start):
        tiles = (pack(">3H2I", item, 0, 1, start + 8, len(tile)) for item in (2, 3))
        entries = (box(b"infe", pack(">B3x2H4sx", 2, item, 0, kind)) for item, kind in kinds.items())
        sizes = (box(b"ispe", flags, pack(">2I", across * width, height)) for across in (2, 1))
        links = pack(">IH2B", 3, 1, 1, 1), *(pack(">H3B", item, 2, 2, 3) for item in (2, 3))
        return box(b"ftyp", b"avif", flags, b"avifmif1") + box(
            b"meta",
            flags,
            box(b"hdlr", flags, flags, b"pict", bytes(13)),
            box(b"pitm", flags, pack(">H", 1)),
            box(b"iloc", flags, pack(">2B4H2I", 0x44, 0, 3, 1, 0, 1, start, 8), *tiles),
            box(b"iinf", flags, pack(">H", 3), *entries),
            box(b"iref", flags, box(b"dimg", pack(">4H", 1, 2, 2, 3))),
            box(b"iprp", box(b"ipco", *sizes, box(b"av1C", b"\x81\0\x0c\0")), box(b"ipma", flags, *links)),
        )

    return head(len(head(0)) + 8) + box(b"mdat", pack(">4B2H", 0, 0, 0, 1, 2 * width, height), tile)


def test_an_avif_is_a_picture_and_a_tile_never_passes_for_one(short, tmp_path):
    still = ffmpeg("-i", short, "-frames:v", 1, "-cpu-used", 8, tmp_path / "still.avif")
    assert read_pair(short, still).report.alignment.method == "picture"
    with av.open(still) as container:
        (tiled := tmp_path / "tiled.avif").write_bytes(two_tiles(bytes(next(container.demux())), 96, 64))
    assert read_pair(tiled, tiled).report.reference.width == 192
