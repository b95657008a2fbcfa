"""The picture that a file says to show."""

import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps, ImageSequence, PngImagePlugin

from deepvque.errors import InputError
from deepvque.video.read.sources import bitrate
from tests.clips import ffmpeg, moving_frames, write_clip
from tests.video.files import box, clean_aperture, decoded, formats, tiled_avif, with_box
from tests.video.pairs import Pipe, one_for_one, read_pair

EXACT = "-c:v", "libx264", "-qp", 0, "-preset", "ultrafast"
X265 = "-c:v", "libx265", "-preset", "ultrafast", "-x265-params"


@pytest.fixture
def short(frames, tmp_path):
    return write_clip(tmp_path / "short.mov", frames[:8])


@pytest.fixture
def cut_outs(frames):
    """Pictures whose left third is clear."""
    alpha = np.full(frames.shape[1:3], 255, np.uint8)
    alpha[:, :32] = 0
    return np.stack([np.dstack([frame, alpha]) for frame in frames[:6]])


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv422p10le"])
@pytest.mark.parametrize(("aperture", "degrees"), [((88, 56), 0), ((91, 59), 0), ((60, 50, -9, 5), 90)])
def test_a_container_crop_is_applied_as_ffmpeg_applies_it(short, tmp_path, pix_fmt, aperture, degrees):
    coded = ffmpeg("-i", short, "-pix_fmt", pix_fmt, *EXACT, tmp_path / "coded.mov")
    master = with_box(
        ffmpeg("-display_rotation", degrees, "-i", coded, "-c", "copy", tmp_path / "a.mov"), clean_aperture(*aperture)
    )
    shown = ffmpeg("-i", master, *EXACT, tmp_path / "shown.mp4")
    matroska = ffmpeg("-i", master, "-c", "copy", "-metadata", f"title={'long' * 500}", tmp_path / "a.mkv")
    index_first = ffmpeg("-i", master, "-c", "copy", "-movflags", "faststart", tmp_path / "first.mov")
    for source in master, matroska, *(Pipe(file.read_bytes()) for file in (master, matroska, index_first)):
        read = read_pair(source, shown)
        assert (len(read.indices), read.errors[:, : 1 if degrees else 3].max()) == (8, 0)  # ffmpeg turns 4:2:2 as 4:4:4
        assert "reference: cropped from 96x64 to" in read.conversions


@pytest.mark.parametrize("aperture", [(96, 64), (200, 64), (90, 60, 20, 0), (-4, 60)])
def test_an_aperture_that_is_whole_or_impossible_crops_nothing(short, aperture):
    assert read_pair(short, with_box(short, clean_aperture(*aperture))).conversions == ""


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_the_default_track_is_read_with_its_own_crop(short, tmp_path, suffix):
    other = ffmpeg("-i", short, "-vf", "negate", *EXACT, tmp_path / "other.mp4")
    cropped = with_box(short, clean_aperture(80, 48))
    inputs = "-i", other, "-i", cropped, "-map", 0, "-map", 1, "-c", "copy"
    for default, (shown, marks) in enumerate([(other, ("default", 0)), (cropped, (0, "default"))], 1):
        both = ffmpeg(*inputs, "-disposition:0", marks[0], "-disposition:1", marks[1], tmp_path / f"a.{suffix}")
        read = read_pair(shown, both)
        assert read.errors.max() == 0
        assert f"video track {default} of 2 read, the default one" in read.conversions
        assert bitrate(both) == pytest.approx(bitrate(shown))


@pytest.mark.parametrize("count", [1, 6])
def test_an_avif_is_its_animation_with_its_alpha(cut_outs, tmp_path, count):
    first, *rest = map(Image.fromarray, cut_outs[:count])
    first.save(path := tmp_path / "a.avif", save_all=True, append_images=rest, duration=50, speed=10, quality=90)
    with Image.open(path) as image:
        shown = [np.asarray(frame.convert("RGBA")) for frame in ImageSequence.Iterator(image)]
    for source in path, Pipe(path.read_bytes()):
        ours = decoded(source)
        assert len(ours) == count
        for frame, rgba in zip(ours, shown, strict=True):
            assert frame.format.has_alpha
            assert np.array_equal(frame.planes[-1].samples[:, :96], rgba[..., 3])
    assert [frame.timestamp for frame in ours] == (pytest.approx(np.arange(6) / 20) if rest else [None])


@pytest.mark.parametrize("codec", ["libvpx", "libvpx-vp9"])
def test_webm_has_its_alpha(cut_outs, tmp_path, codec):
    cut_outs.tofile(raw := tmp_path / "a.rgba")
    arguments = "-pix_fmt", "yuva420p", "-c:v", codec, "-auto-alt-ref", 0, "-deadline", "realtime"
    webm = ffmpeg("-f", "rawvideo", "-s", "96x64", "-pix_fmt", "rgba", "-i", raw, *arguments, tmp_path / "a.webm")
    read = read_pair(ffmpeg("-c:v", codec, "-i", webm, "-c:v", "ffv1", tmp_path / "shown.mkv"), webm)
    assert read.errors.max() == 0
    assert "distorted: shown over grey where transparent" in read.conversions


@pytest.mark.parametrize(("turns", "mirror"), [(0, None), (1, None), (2, 0), (3, 1), (1, 0), (3, None)])
def test_tiles_are_joined_and_turned(turns, mirror):
    picture = Image.fromarray(moving_frames(1, 192, 128)[0])
    tiles = [picture.crop((left, top, left + 64, top + 64)) for top in (0, 64) for left in (0, 64, 128)]
    turning = [box(b"irot", bytes([turns]))] + ([] if mirror is None else [box(b"imir", bytes([mirror]))])
    data = tiled_avif(tiles, 3, (150, 100), *turning)
    read = read_pair(np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")), Pipe(data))
    assert read.errors.max() < 1
    assert "joined from 3x2 tiles" in read.conversions


def test_a_grid_has_its_profile_and_is_checked():
    tiles = [Image.fromarray(frame) for frame in moving_frames(2, 64, 64)]
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    data = tiled_avif(tiles, 2, (128, 64), box(b"colr", b"prof", profile))
    assert formats(io.BytesIO(data))[0].icc_profile == profile
    for faulty, message in (data[:-100], "is truncated"), (tiled_avif(tiles, 2, (200, 64)), "do not make a grid"):
        with pytest.raises(InputError, match=message):
            decoded(io.BytesIO(faulty))


@pytest.mark.parametrize(
    ("order", "suffix", "pix_fmt", "tagging"),
    [
        ("tff", "ts", "yuv420p", "null"),
        ("bff", "mp4", "yuv422p10le", "setdar=16/9"),
        ("tff", "hevc", "yuv420p", "null"),
    ],
)
def test_hevc_fields_are_woven(short, tmp_path, order, suffix, pix_fmt, tagging):
    marked = f"format={pix_fmt},setdar=16/9,setfield={order}"
    source = ffmpeg("-i", short, "-vf", marked, "-flags", "+ildct", *EXACT, tmp_path / "a.mp4")
    parameters = f"lossless=1:interlace={order}:log-level=none"
    fields = ffmpeg("-i", source, "-vf", f"separatefields,{tagging}", *X265, parameters, tmp_path / f"b.{suffix}")
    read = read_pair(source, fields)
    assert (read.indices, read.errors.max(), read.report.distorted.fps) == (one_for_one(8), 0, 25)
    assert "distorted: pairs of field pictures woven into frames" in read.conversions
    ours, theirs = formats(fields)[0], formats(source)[0]
    assert (ours.top_field_first, ours.pixel_aspect) == (order == "tff", theirs.pixel_aspect)


@pytest.mark.parametrize(
    ("size", "fps"), [((96, 64), 25), ((96, 64), 50), ((160, 64), 25), ((64, 128), 25), ((96, 64), 12)]
)
def test_whole_frames_marked_as_fields_are_told_from_fields(tmp_path, size, fps):
    source = write_clip(tmp_path / "a.mp4", moving_frames(6, *size, speed=0.3), fps=fps)
    for splitting in "null", "setfield=tff,separatefields":
        coded = ffmpeg(
            "-i", source, "-vf", splitting, *X265, "lossless=1:interlace=tff:log-level=none", tmp_path / "b.mp4"
        )
        assert [(form.width, form.height) for form in formats(coded)] == [size] * 6


def test_wide_film_frames_are_not_taken_for_fields_where_pixels_cannot_tell(tmp_path):
    source = write_clip(tmp_path / "a.mp4", np.full((6, 68, 160, 3), 90, np.uint8))
    coded = ffmpeg("-i", source, *X265, "interlace=tff:log-level=none", tmp_path / "b.mp4")
    assert [form.height for form in formats(coded)] == [68] * 6


@pytest.mark.parametrize("comment_bytes", [10, 3000, 200_000])
def test_a_png_is_its_animation_whatever_comes_before_it(frames, tmp_path, comment_bytes):
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", "x" * comment_bytes)
    first, *rest = map(Image.fromarray, frames[:4])
    for count in 1, 4:
        first.save(tmp_path / "a.png", save_all=True, append_images=rest[: count - 1], duration=40, pnginfo=text)
        for source in tmp_path / "a.png", Pipe((tmp_path / "a.png").read_bytes()):
            assert read_pair(frames[:count], source).errors.tolist() == [[0, 0, 0]] * count


def test_a_lost_field_spoils_one_frame(short, tmp_path):
    parameters = "lossless=1:interlace=tff:keyint=1:log-level=none"
    whole = ffmpeg("-i", short, "-vf", "setfield=tff,separatefields", *X265, parameters, tmp_path / "a.mp4")
    for lost in "6\\,6", "7\\,7", "7\\,8":
        lossy = ffmpeg("-i", whole, "-c", "copy", "-bsf:v", f"noise=drop=between(n\\,{lost})", tmp_path / "b.mp4")
        ours = decoded(lossy)
        assert [frame.damaged for frame in ours[:4]] == [False, False, False, True]
        assert [frame.timestamp for frame in ours] == pytest.approx(np.arange(8) / 25)


@pytest.mark.parametrize(("profile", "compatibility", "is_refused"), [(5, 0, True), (8, 1, False), (10, 0, True)])
def test_dolby_vision_5_compares_only_with_itself(short, tmp_path, profile, compatibility, is_refused):
    plain = ffmpeg("-i", short, "-pix_fmt", "yuv420p10le", *X265, "log-level=none", tmp_path / "a.mp4")
    record = bytes([1, 0, profile << 1, 0b1101, compatibility << 4]) + bytes(19)
    marked = with_box(plain, box(b"dvcC" if profile < 8 else b"dvvC", record))
    for dolby in marked, ffmpeg("-i", marked, "-c", "copy", tmp_path / "a.mkv"):
        assert read_pair(dolby, marked).errors.max() == 0
        if is_refused:
            with pytest.raises(InputError, match=r"(?i)dolby.vision"):
                read_pair(plain, dolby)
        else:
            assert read_pair(plain, dolby).errors.max() == 0


def dolby_rpu(rpu_profile, full_range):
    """The NAL unit of a frame's Dolby Vision metadata, with curves that change nothing."""
    header = f"000010 00000010010 {rpu_profile:04b} 0000 1 0 00 000011000 01 {full_range} 011 011 00101 0 000 0 1 0 0"
    bits = header + "111" + f"1{0:010b}{1023:010b}" * 3 + "11" + f"110 1{0:023b} 010{0:023b}" * 3
    bits = bits.replace(" ", "")
    payload = int(bits + "0" * (-len(bits) % 8), 2).to_bytes(-(-len(bits) // 8)) + b"CRC!\x80"
    return b"\0\0\0\x01\x7c\x01\x19" + re.sub(b"\0\0(?=[\0-\x03])", b"\0\0\x03", payload)


@pytest.mark.parametrize(("rpu", "transfer"), [((0, 1), "dolby-vision-5"), ((1, 0), "sdr"), ((1, 1), "sdr")])
def test_dolby_vision_5_is_known_without_a_container(short, tmp_path, rpu, transfer):
    bare = ffmpeg("-i", short, "-frames", 1, "-pix_fmt", "yuv420p10le", *X265, "log-level=none", tmp_path / "a.hevc")
    bare.write_bytes(bare.read_bytes() + dolby_rpu(*rpu))
    assert formats(bare)[0].transfer == transfer


def test_a_photo_is_its_first_picture_without_its_gain_map(frames):
    photo = Image.fromarray(frames[0])
    photo.save(file := io.BytesIO(), "mpo", save_all=True, append_images=[photo.convert("L").resize((48, 32))])
    assert [form.width for form in formats(Pipe(file.getvalue()))] == [96]
    assert [form.width for form in formats(Pipe(file.getvalue() * 3))] == [96] * 3


def test_animated_webp(frames, cut_outs, tmp_path):
    source = write_clip(tmp_path / "a.mkv", frames[:12], fps=60, codec="ffv1", pix_fmt="bgr0")
    webp = ffmpeg("-i", source, "-c:v", "libwebp_anim", "-lossless", 1, "-pix_fmt", "bgra", tmp_path / "a.webp")
    for distorted in webp, Pipe(webp.read_bytes()):
        read = read_pair(source, distorted)
        assert (read.indices, read.errors.max(), read.warnings) == (one_for_one(12), 0, "")
        assert read.report.distorted.fps == pytest.approx(60, rel=0.01)
    assert bitrate(webp) == pytest.approx(webp.stat().st_size * 8 * 5, rel=0.02)
    with pytest.raises(InputError, match="is truncated"):
        decoded(Pipe(webp.read_bytes()[:-50]))

    first, *rest = map(Image.fromarray, cut_outs[:3])
    first.save(webp, save_all=True, append_images=rest, duration=[40, 200, 40], lossless=True, icc_profile=b"profile")
    ours = decoded(webp)
    assert [(frame.timestamp, frame.duration) for frame in ours] == [(0, 0.04), (0.04, 0.2), (0.24, 0.04)]
    assert np.array_equal(ours[2].planes[3].samples, cut_outs[2, ..., 3])
    assert ours[0].format.icc_profile == b"profile"
    first.save(webp, save_all=True, append_images=rest)  # without durations
    assert [frame.timestamp for frame in decoded(webp)] == [None] * 3


@pytest.mark.parametrize("orientation", range(1, 9))
def test_animated_webp_is_turned_as_a_still_one_is(frames, tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    first, second = map(Image.fromarray, frames[:2])
    first.save(tmp_path / "a.webp", exif=exif, save_all=True, append_images=[second])
    first.save(tmp_path / "a.jpg", exif=exif)
    assert formats(tmp_path / "a.webp")[0].orientation == formats(tmp_path / "a.jpg")[0].orientation


@pytest.fixture(scope="module")
def headers(tmp_path_factory):
    """Files whose structure is read here and not by FFmpeg alone, each with the part that holds it."""
    folder, frames = tmp_path_factory.mktemp("headers"), moving_frames(2, 64, 64)
    movie = with_box(write_clip(folder / "a.mov", frames, crf=40), clean_aperture(48, 48)).read_bytes()
    matroska = ffmpeg("-i", folder / "a+.mov", "-c", "copy", folder / "a.mkv").read_bytes()
    first, second = map(Image.fromarray, frames)
    first.save(webp := io.BytesIO(), "webp", save_all=True, append_images=[second], duration=40)
    grid = tiled_avif([first, second], 2, (128, 64), box(b"irot", b"\x01"))
    return [(movie, movie.index(b"moov"), 700), (matroska, 0, 500), (webp.getvalue(), 0, 80), (grid, 0, 380)]


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 3), st.floats(0, 1), st.sampled_from([0, 1, 0x7F, 0xFF]), st.booleans())
def test_a_damaged_header_is_read_or_refused(headers, which, where, value, is_piped):
    data, start, length = headers[which]
    position = min(start + int(where * length), len(data) - 1)
    data = data[:position] + bytes([value]) + data[position + 1 :]
    try:
        ours = decoded(Pipe(data) if is_piped else io.BytesIO(data))
    except InputError:
        return
    assert all((one.planes[0].width, one.planes[0].height) == (one.format.width, one.format.height) for one in ours)
