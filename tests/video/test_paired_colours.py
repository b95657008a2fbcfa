"""What paired pictures settle about colour, and CMYK."""

import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from tests.clips import ffmpeg
from tests.video import profiles
from tests.video.pairs import read_pair
from tests.video.test_colour import BT709, LCMS_SRGB, by_lcms, saved

LEAD_IN = "tpad=start=8:color=black"


def filtered(source, filters, path, codec=("-c:v", "ffv1")):
    return ffmpeg("-i", source, "-frames:v", 12, "-vf", filters, *codec, path)


@pytest.fixture(scope="module")
def vivid(frames, tmp_path_factory):
    """After a black lead-in."""
    folder = tmp_path_factory.mktemp("vivid")
    grey = frames[:4].mean(axis=3, keepdims=True)
    rgb = np.clip(grey + 5 * (frames[:4] - grey), 8, 247).astype(np.uint8)
    (folder / "a.rgb").write_bytes(bytes(2 * rgb.size) + rgb.tobytes())
    raw = "-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "96x64", "-i", folder / "a.rgb"
    return ffmpeg(
        *raw, "-vf", f"scale=out_color_matrix=bt709,format=yuv444p12,{BT709}", "-c:v", "ffv1", folder / "a.mkv"
    )


@pytest.mark.parametrize(
    ("filters", "reading"),
    [
        ("colorspace=all=bt2020", "decoded as bt709 and coded as bt709,"),
        ("zscale=primaries=bt2020:matrix=bt2020nc", "decoded as gamma 2.4 and coded as gamma 2.4,"),
        ("zscale=primaries=smpte431", "keeping the tint of its white"),
        ("zscale=primaries=smpte428", "from its xyz primaries"),
        ("colorspace=all=bt709:trc=gamma28", "decoded as gamma 2.8 and coded as bt709,"),
        ("format=yuv444p16,zscale=transfer=linear", "decoded as linear and coded as gamma 2.4,"),
    ],
)
def test_each_programs_conversion_is_undone(vivid, tmp_path, filters, reading):
    other = filtered(vivid, filters, tmp_path / "a.mkv")
    read = read_pair(vivid, other)
    assert read.errors.max() < 0.3
    assert reading in read.conversions
    assert read_pair(other, vivid).errors.max() < 0.3


def test_hlg_from_zscale(vivid, tmp_path):
    p3 = filtered(vivid, "setparams=color_primaries=smpte432:color_trc=arib-std-b67", tmp_path / "a.mkv")
    assert read_pair(filtered(p3, "zscale=primaries=bt2020", tmp_path / "b.mkv"), p3).errors.max() < 0.1


def test_a_bt709_profile_is_a_label_or_a_conversion(frames, tmp_path):
    profile = profiles.matrix_profile(profiles.SRGB, profiles.BT709_CURVE)
    assert (
        read_pair(saved(tmp_path / "plain.png", frames[0]), saved(tmp_path / "a.png", frames[0], profile)).errors.max()
        == 0
    )
    converted = saved(tmp_path / "b.png", by_lcms(frames[0], LCMS_SRGB, profile), profile)
    assert read_pair(saved(tmp_path / "plain.png", frames[0]), converted).errors.max() < 0.3


def test_the_black_that_a_press_prints_is_black(tmp_path):
    Image.new("CMYK", (16, 16), (0, 0, 0, 255)).save(tmp_path / "a.tif", icc_profile=profiles.press_profile())
    assert read_pair(np.zeros((16, 16, 3), np.uint8), tmp_path / "a.tif").errors.max() < 2


@pytest.mark.parametrize("suffix", ["tif", "jpg"])
def test_cmyk_is_read_as_littlecms_reads_it(frames, tmp_path, suffix):
    path, profile = tmp_path / f"a.{suffix}", profiles.ink_profile()
    inks = np.dstack([255 - frames[0], frames[50, ..., 0] // 2])
    Image.frombytes("CMYK", (96, 64), inks.tobytes()).save(path, icc_profile=profile)
    with Image.open(path) as image:
        shown = np.asarray(
            ImageCms.profileToProfile(image, io.BytesIO(profile), io.BytesIO(LCMS_SRGB), outputMode="RGB")
        )
    for pair in ((shown, path), (path, shown)):
        read = read_pair(*pair)
        assert read.errors.max() < 0.7
        assert read.warnings == ""
    assert read_pair(path, path).errors.max() == 0


@pytest.mark.parametrize(
    ("filters", "remedy"),
    [
        ("scale=out_range=pc,setparams=range=tv", "pass --distorted-range full"),
        ("scale=out_range=pc,setparams=range=tv,lutyuv=y='clip(val,16,235)'", "pass --distorted-range full"),
        ("setparams=range=pc", "pass --distorted-range limited or --reference-range full"),
    ],
)
def test_a_wrong_range_tag_is_named(clip, tmp_path, filters, remedy):
    source = filtered(clip, LEAD_IN, tmp_path / "a.mkv")
    wrong = filtered(source, filters, tmp_path / "b.mp4", ("-crf", 24))
    assert read_pair(source, wrong).warnings.endswith(remedy)
    assert read_pair(source, wrong, distorted_range=remedy.split()[2]).warnings == ""


@pytest.mark.parametrize(
    "filters", ["eq=contrast=1.164", "eq=contrast=0.859", "eq=brightness=0.03", "gblur=3", "scale=out_range=pc"]
)
def test_other_changes_of_level_are_not_taken_for_a_wrong_range(clip, tmp_path, filters):
    other = filtered(clip, filters, tmp_path / "a.mp4", ("-crf", 24))
    assert "range" not in read_pair(clip, other, shortest=True).warnings.replace(str(tmp_path), "")
