"""The same pictures, in every container and pixel format."""

import dataclasses
import json

import numpy as np
import pytest
from PIL import Image

from deepvque.errors import InputError
from deepvque.video import Alignment, read_pictures
from tests.clips import ffmpeg, moving_frames, write_clip, write_picture
from tests.video.pairs import one_for_one, read_pair

ACCURATE = "flags=bicubic+accurate_rnd+full_chroma_int"


def test_a_plain_pair_reports_nothing(clip, encode):
    read = read_pair(clip, encode)
    assert read.indices == one_for_one(100)
    assert (read.report.conversions, read.report.warnings, read.report.alignment) == ((), (), Alignment())
    assert read.report.alignment.describe() == []
    assert json.loads(json.dumps(dataclasses.asdict(read.report.distorted))) == {
        "name": str(encode),
        "width": 96,
        "height": 64,
        "fps": 25,
        "pix_fmt": "yuv420p",
        "damaged_frames": 0,
        "timecode": None,
        "codec": "h264",
    }


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le"])
def test_planar_yuv_is_not_copied(frames, tmp_path, pix_fmt):
    picture = next(read_pictures(write_clip(tmp_path / "a.mp4", frames[:1], pix_fmt=pix_fmt)))
    assert not picture.y.samples.flags.owndata
    assert picture.y.samples.flags.c_contiguous


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((f"a.{suffix}", "-c copy") for suffix in ("mkv", "mov", "ts", "m2ts", "avi", "h264", "flv", "nut")),
        ("late.mp4", "-c copy -output_ts_offset 7.3"),
        ("fragments.mp4", "-c copy -movflags frag_keyframe+empty_moov"),
        ("a.y4m", ""),
        ("a.webm", "-c:v libvpx-vp9 -lossless 1 -cpu-used 8"),
        ("a.hevc", "-preset ultrafast -x265-params lossless=1:log-level=none"),
        *((f"{depth}.mkv", f"-c:v ffv1 -pix_fmt yuv420p{depth}le") for depth in (10, 12, 16)),
        *((f"{name}.nut", f"-c:v rawvideo -pix_fmt {name}") for name in ("nv12", "yuv420p10be", "yuva420p")),
    ],
)
def test_the_same_samples_in_another_file_are_the_same(encode, tmp_path, name, arguments):
    read = read_pair(encode, ffmpeg("-i", encode, *arguments.split(), tmp_path / name))
    assert read.indices == one_for_one(100)
    assert read.errors.max() == 0
    assert (read.report.alignment, read.report.warnings) == (Alignment(), ())


@pytest.mark.parametrize("fps", ["24000/1001", "60"])
@pytest.mark.parametrize("suffix", ["mkv", "ts", "h264"])
def test_rounded_or_missing_timestamps_pair_by_order(frames, tmp_path, fps, suffix):
    source = write_clip(tmp_path / "a.mp4", frames, fps=fps, crf=20)
    read = read_pair(source, ffmpeg("-i", source, "-c", "copy", tmp_path / f"b.{suffix}"))
    assert (read.indices, read.report.alignment) == (one_for_one(100), Alignment())


def test_an_edit_list_hides_its_frames(encode, tmp_path):
    cut = ffmpeg("-ss", 0.4, "-i", encode, "-c", "copy", tmp_path / "cut.mp4")
    read = read_pair(ffmpeg("-i", encode, "-vf", "trim=start_frame=10", tmp_path / "cut.y4m"), cut, pair_by="order")
    assert (read.errors.max(), read.report.warnings) == (0, ())


def test_cover_art_is_passed_over(clip, frames, tmp_path):
    cover = write_picture(tmp_path / "cover.png", frames[50])
    arguments = ("-map", 0, "-map", 1, "-c", "copy", "-disposition:v:0", "attached_pic")
    assert read_pair(clip, ffmpeg("-i", cover, "-i", clip, *arguments, tmp_path / "a.mp4")).errors.max() == 0


@pytest.mark.parametrize(
    ("conversion", "pix_fmt", "noted"),
    [
        ("out_range=pc", "yuv420p", "distorted: full range mapped to limited range"),
        ("out_range=tv", "yuv422p10le", "4:2:2 chroma compared with the reference's 4:2:0"),
        ("out_range=tv", "yuv444p12le", "distorted: 12-bit"),
        ("out_color_matrix=bt709", "yuv444p", "distorted: matrix converted from bt709 to bt601"),
        ("out_color_matrix=bt2020:out_range=pc", "yuv420p", "matrix converted from bt2020 to bt601"),
        ("out_range=pc", "bgr0", "distorted: RGB converted to Y'CbCr (bt601)"),
        ("out_range=pc", "gbrp10le", "distorted: RGB converted to Y'CbCr (bt601)"),
    ],
)
def test_a_conversion_is_undone_to_within_its_rounding(frames, tmp_path, conversion, pix_fmt, noted):
    source = write_clip(tmp_path / "a.mp4", frames[:3], options={"colorspace": "smpte170m"})
    filters = f"scale={conversion}:{ACCURATE},format={pix_fmt}"
    tag = ("-color_range", "pc" if "range=pc" in conversion else "tv")
    read = read_pair(source, ffmpeg("-i", source, "-vf", filters, *tag, "-c:v", "ffv1", tmp_path / "b.mkv"))
    assert read.errors.max() < 0.6
    assert noted in read.conversions


@pytest.mark.parametrize(("pix_fmt", "codec"), [("bgr24", "bmp"), ("rgb48be", "png"), ("bgra", "libwebp")])
def test_rgb_pictures_are_exact(frames, tmp_path, pix_fmt, codec):
    source = write_picture(tmp_path / "a.png", frames[0])
    copy = tmp_path / f"b.{codec.removeprefix('lib')}"
    if codec == "libwebp":
        Image.fromarray(frames[0]).save(copy, lossless=True)
    else:
        ffmpeg("-i", source, "-pix_fmt", pix_fmt, copy)
    assert read_pair(frames[0], copy).errors.max() < (0.5 if pix_fmt == "rgb48be" else 1e-9)


@pytest.mark.parametrize(
    ("size", "red"), [((64, 96), (81.481, 90.203, 240)), ((720, 1280), (62.559, 102.336, 240))], ids=["sd", "hd"]
)
def test_red_has_the_standard_levels_for_its_size(size, red):
    (picture,) = read_pictures(np.full((*size, 3), (255, 0, 0), np.uint8))
    assert [plane.levels().mean() for plane in (picture.y, picture.u, picture.v)] == pytest.approx(red, abs=0.005)


def test_untagged_yuv_takes_its_partners_matrix(frames, tmp_path):
    tagged = write_clip(tmp_path / "a.mp4", frames[:3], options={"colorspace": "bt709"})
    untagged = ffmpeg("-i", tagged, tmp_path / "a.y4m")
    for pair in ((tagged, untagged), (untagged, tagged)):
        read = read_pair(*pair)
        assert read.errors.max() == 0
        assert read.conversions.endswith("no matrix tag, so taken as bt709, as its partner is")
    assert read_pair(tagged, untagged, distorted_matrix="bt601").errors.max() > 1


def test_a_lost_range_tag_can_be_given(clip, tmp_path):
    full = ffmpeg("-i", clip, "-vf", "scale=out_range=pc", "-f", "rawvideo", tmp_path / "full.yuv")
    assert read_pair(clip, full, size="96x64").errors[:, 0].min() > 2
    read = read_pair(clip, full, size="96x64", distorted_range="full")
    assert read.errors.max() < 0.5
    assert "distorted: range set to full" in read.conversions


def test_grey_equals_colourless_rgb(frames, tmp_path):
    grey = frames[0, ..., 1]
    Image.fromarray(grey).save(tmp_path / "grey.png")
    assert read_pair(np.dstack([grey] * 3), tmp_path / "grey.png").errors.max() < 0.005


def test_a_jpeg_matches_its_rgb_decoding(frames, tmp_path):
    Image.fromarray(frames[0]).save(tmp_path / "a.jpg", subsampling=0)
    assert read_pair(np.asarray(Image.open(tmp_path / "a.jpg")), tmp_path / "a.jpg").errors.max() < 0.3


@pytest.mark.parametrize("mode", ["P", "1", "LA"])
def test_palettes_and_other_picture_modes(frames, tmp_path, mode):
    image = Image.fromarray(frames[0]).convert(mode)
    image.save(tmp_path / "a.png")
    assert read_pair(np.asarray(image.convert("RGB")), tmp_path / "a.png").errors.max() == 0


def test_colours_under_transparency_count_only_if_the_encode_shows_them(frames, tmp_path):
    rgba = np.dstack([frames[0], np.full((64, 96), 255, np.uint8)])
    rgba[:32, :, 3] = 0
    Image.fromarray(rgba).save(tmp_path / "a.png")
    rgba[:32, :, :3] = 0
    Image.fromarray(rgba).save(tmp_path / "b.png")
    read = read_pair(tmp_path / "a.png", tmp_path / "b.png")
    assert read.errors.max() == 0
    assert "shown over grey" in read.conversions
    read = read_pair(tmp_path / "a.png", frames[0])
    assert read.errors.max() == 0
    assert "reference: transparency ignored" in read.conversions
    assert read_pair(frames[0], tmp_path / "a.png").errors.max() > 5


def test_hdr(frames, tmp_path):
    pq, hlg, sdr = (
        write_clip(tmp_path / f"{transfer}.mp4", frames[:3], pix_fmt="yuv420p10le", options={"color_trc": transfer})
        for transfer in ("smpte2084", "arib-std-b67", "bt709")
    )
    for same in (pq, hlg):
        assert "calibrated for SDR" in read_pair(same, same).warnings
    with pytest.raises(InputError, match=r"is PQ and .* is HLG"):
        read_pair(pq, hlg)
    with pytest.raises(InputError, match=r"is SDR and .* is HLG.*--reference-transfer hlg"):
        read_pair(sdr, hlg)
    assert read_pair(pq, sdr, distorted_transfer="pq").errors.max() == 0


def test_film_grain_can_be_left_out(tmp_path, monkeypatch):
    monkeypatch.setenv("SVT_LOG", "0")
    settings = {"preset": "12", "svtav1-params": "film-grain=30"}
    frames = moving_frames(2, 320, 192)
    noisy = np.clip(frames + np.random.default_rng(0).normal(0, 6, frames.shape), 0, 255).astype(np.uint8)
    grainy = write_clip(tmp_path / "a.mkv", noisy // 8 + 100, codec="libsvtav1", options=settings)
    plain, bare = read_pair(noisy // 8 + 100, grainy), read_pair(noisy // 8 + 100, grainy, no_film_grain=True)
    assert bare.errors[:, 0].mean() < plain.errors[:, 0].mean()
    assert "distorted: decoded without synthetic film grain" in bare.conversions
