"""The same colours, in other primaries, curves and profiles. FFmpeg and LittleCMS make the copies."""

import io
import struct
import zlib
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms

import deepvque
from deepvque.errors import InputError
from deepvque.video import PairedVideos, Picture, Plane, read_pictures
from deepvque.video.convert.primaries import interpretations, recoloured, to_rgb
from deepvque.video.icc import profile_space
from deepvque.video.read import unpacking
from deepvque.video.tags import PRIMARIES_NAMES, Colour
from tests.clips import ffmpeg
from tests.video import profiles
from tests.video.files import formats
from tests.video.pairs import read_pair
from tests.video.profiles import SRGB_CURVE, gamma, matrix_profile

BT709 = "setparams=range=tv:colorspace=bt709:color_primaries=bt709:color_trc=bt709"
LCMS_SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
DISPLAY_P3 = matrix_profile(profiles.P3, SRGB_CURVE)
PROPHOTO = matrix_profile(profiles.PROPHOTO, gamma(1.8))


def filtered(source, filters, path):
    return ffmpeg("-i", source, "-frames:v", 3, "-vf", filters, "-c:v", "ffv1", path)


def saved(path, samples, profile=None):
    Image.fromarray(samples).save(path, icc_profile=profile)
    return path


def by_lcms(samples, source, target):
    profiles = (io.BytesIO(profile) for profile in (source, target))
    unoptimised = ImageCms.Flags.NOOPTIMIZE
    image = ImageCms.profileToProfile(Image.fromarray(samples), *profiles, outputMode="RGB", flags=unoptimised)
    return np.asarray(image)


def first_pair(reference, distorted, **options):
    with PairedVideos(reference, distorted, **options) as pairs:
        return next(iter(pairs))


@pytest.fixture(scope="module")
def source(clip, tmp_path_factory):
    return filtered(clip, BT709, tmp_path_factory.mktemp("colour") / "source.mkv")


@pytest.fixture(scope="module")
def wide(source):
    return filtered(source, "colorspace=all=bt2020:format=yuv420p10", source.with_name("wide.mkv"))


@pytest.mark.parametrize("primaries", ["bt2020", "smpte432", "smpte431", "bt470m", "film"])
def test_the_same_colours_in_other_primaries_match(source, tmp_path, primaries):
    other = filtered(source, f"colorspace=all=bt709:primaries={primaries}:format=yuv420p12", tmp_path / "a.mkv")
    assert read_pair(source, other, distorted_primaries="bt709").errors.max() > 0.7
    for pair in ((source, other), (other, source)):
        read = read_pair(*pair)
        assert read.errors.max() < 0.25
        assert "distorted: colours converted from its" in read.conversions


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_primaries_are_converted_in_light(source, tmp_path, transfer):
    p3 = filtered(
        source, f"format=yuv444p12,setparams=color_primaries=smpte432:color_trc={transfer}", tmp_path / "a.mkv"
    )
    bt2020 = filtered(p3, "zscale=primaries=bt2020:matrix=bt2020nc:agamma=0", tmp_path / "b.mkv")
    assert read_pair(bt2020, p3, distorted_primaries="bt2020").errors.max() > 1
    assert read_pair(bt2020, p3).errors.max() < 0.1


def test_a_wrong_tag_costs_and_a_flag_mends_it(source, tmp_path):
    wrong = filtered(source, "setparams=color_primaries=bt2020", tmp_path / "a.mkv")
    assert deepvque.score(source, wrong).score < 95
    assert deepvque.score(source, wrong, distorted_primaries="bt709").score == 100
    assert deepvque.score(source, wrong, reference_primaries="bt2020").score == 100


def test_untagged_video_takes_its_partners_primaries(wide, tmp_path):
    untagged = ffmpeg("-i", wide, "-strict", -1, tmp_path / "a.y4m")
    for pair in ((wide, untagged), (untagged, wide)):
        read = read_pair(*pair)
        assert read.errors.max() == 0
        assert "taken to have its partner's bt2020 primaries" in read.conversions
        assert first_pair(*pair).reference.colour == Colour("bt2020", "bt2020")


def test_a_ladder_shares_a_reference_only_among_rungs_that_read_it_alike(source, wide, tmp_path):
    def form(reference, distorted):
        with PairedVideos(reference, distorted, reference_matrix="bt709") as pairs:
            next(iter(pairs))
            return pairs.reference_form

    untagged = ffmpeg("-i", source, tmp_path / "a.y4m")
    assert form(source, source) == form(source, wide)
    assert form(untagged, untagged) == form(untagged, source) != form(untagged, wide)


@pytest.mark.parametrize(
    ("primaries", "transfer"), [("smpte170m", "smpte170m"), ("bt470bg", "bt470bg"), ("bt709", "iec61966-2-1")]
)
def test_sd_hd_and_srgb_are_one(source, tmp_path, primaries, transfer):
    other = filtered(source, f"setparams=color_primaries={primaries}:color_trc={transfer}", tmp_path / "a.mkv")
    assert read_pair(source, other).errors.max() == read_pair(other, source).errors.max() == 0


def test_linear_light_is_scored_with_a_curve(source, tmp_path):
    filters = "setparams=color_trc=iec61966-2-1,format=yuv444p16,zscale=transfer=linear"
    linear = filtered(source, filters, tmp_path / "a.mkv")
    assert read_pair(source, linear).errors[:, 0].max() < 0.1
    assert np.abs(next(read_pictures(linear)).y.levels() - next(read_pictures(source)).y.levels()).mean() < 0.1
    assert read_pair(source, linear, distorted_transfer="sdr").errors[:, 0].min() > 20


def test_an_exr_is_linear_unless_its_levels_are_its_partners(frames, tmp_path):
    plain = saved(tmp_path / "a.png", frames[0])
    to_light = "format=gbrpf32le,setparams=color_trc=iec61966-2-1,zscale=transfer=linear"
    linear, as_stored = (
        ffmpeg("-i", plain, "-vf", to_light, tmp_path / "a.exr"),
        ffmpeg("-i", plain, tmp_path / "b.exr"),
    )
    for exr, partner in product((linear, as_stored), (plain, frames[0])):
        for read in read_pair(exr, partner), read_pair(partner, exr):
            assert (read.errors.max() < 0.5, read.warnings) == (True, "")
            assert ("EXR taken as stored" in read.conversions) == (exr == as_stored)
    black = saved(tmp_path / "black.png", 0 * frames[0])
    assert "pass --distorted-transfer sdr" in read_pair(black, ffmpeg("-i", black, tmp_path / "c.exr")).warnings


@pytest.mark.parametrize("suffix", ["mkv", "mp4"])
def test_tags_may_be_in_the_container_alone(wide, tmp_path, suffix):
    coded = ffmpeg("-i", wide, "-qp", 0, tmp_path / "a.mp4")
    untagged = "h264_metadata=colour_primaries=2:matrix_coefficients=2:transfer_characteristics=2"
    remux = "-i", coded, "-c", "copy", "-bsf:v", untagged, "-movflags", "write_colr"
    form = formats(ffmpeg(*remux, "-color_trc", "smpte2084", tmp_path / f"b.{suffix}"))[-1]
    assert (form.primaries, form.matrix, form.transfer) == ("bt2020", "bt2020", "pq")


def test_primaries_may_change_mid_stream(source, wide, tmp_path):
    parts = [ffmpeg("-i", part, "-qp", 0, tmp_path / f"{index}.h264") for index, part in enumerate((source, wide))]
    (tmp_path / "both.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    (tmp_path / "plain.h264").write_bytes(parts[0].read_bytes() * 2)
    assert read_pair(tmp_path / "both.h264", tmp_path / "plain.h264").errors.max() < 0.25
    assert read_pair(tmp_path / "plain.h264", tmp_path / "both.h264").errors.max() < 0.25


def test_a_matrix_derived_from_the_primaries(source, tmp_path):
    p3 = filtered(source, "format=yuv444p12,setparams=color_primaries=smpte432", tmp_path / "a.mkv")
    read = read_pair(p3, filtered(p3, "zscale=matrix=12", tmp_path / "b.mkv"))
    assert read.errors.max() < 0.03
    assert "matrix converted from p3 to bt709" in read.conversions


def test_dolby_vision_5_is_compared_only_with_itself(source, wide, monkeypatch):
    def unpacked(self, decoded, unpack=unpacking.Unpacker.__call__):
        frame = unpack(self, decoded)
        is_wide = frame.format.bits == 10
        return replace(frame, format=replace(frame.format, transfer="dolby-vision-5")) if is_wide else frame

    monkeypatch.setattr(unpacking.Unpacker, "__call__", unpacked)
    read = read_pair(wide, wide)
    assert read.errors.max() == 0
    assert "HDR (Dolby Vision profile 5) is scored on its coded values" in read.warnings
    for options in ({}, {"distorted_transfer": "sdr"}):
        with pytest.raises(InputError, match=r"is SDR and .* is Dolby Vision profile 5, [^-]*$"):
            read_pair(source, wide, **options)


@given(
    st.sampled_from(PRIMARIES_NAMES[:-1]),
    st.sampled_from([(1, 1), (1, 2), (2, 2), (1, 4)]),
    st.tuples(st.integers(16, 40), st.integers(16, 40)),
    st.integers(0, 100),
)
def test_nothing_is_clipped_or_blurred_on_the_way_there_and_back(primaries, block, shape, seed):
    own, narrow = Colour("bt2020", primaries), Colour("bt709")
    rng, chroma_shape = np.random.default_rng(seed), -(-np.array(shape) // block)
    y, u, v = rng.integers(16, 236, chroma_shape, np.uint8), *rng.integers(70, 186, (2, *chroma_shape), np.uint8)
    y = y.repeat(block[0], axis=0).repeat(block[1], axis=1)[: shape[0]]
    picture = Picture(Plane(y, shape[1]), Plane(u, u.shape[1]), Plane(v, v.shape[1]), colour=own)
    there = recoloured(picture, interpretations(own, narrow)[0].convert, narrow)
    back = recoloured(there, interpretations(narrow, own)[0].convert, own)
    for before, after in zip(picture.planes, back.planes, strict=True):
        assert np.abs(before.levels() - after.levels()).max() < 0.5


@pytest.mark.parametrize(
    "profile",
    [
        DISPLAY_P3,
        PROPHOTO,
        matrix_profile(profiles.ADOBE, gamma(2.2)),
        matrix_profile(profiles.ADOBE, profiles.parametric(0, 2), profiles.sampled(np.linspace(0, 1, 50) ** 2.5)),
        matrix_profile(profiles.SRGB[::-1], profiles.parametric(4, 2.2, 0.95, 0.05, 0.1, 0.07, 0, 0.002)),
        matrix_profile(profiles.P3, gamma(1)),
        *map(profiles.table_profile, ("mft1", "mft2", "mAB")),
    ],
    ids=["p3", "prophoto", "adobe", "three curves", "swapped", "linear", "mft1", "mft2", "mAB"],
)
def test_a_profile_is_read_as_littlecms_reads_it(frames, tmp_path, profile):
    tagged = saved(tmp_path / "a.png", frames[0], profile)
    plain = saved(tmp_path / "b.png", by_lcms(frames[0], profile, LCMS_SRGB))
    assert read_pair(plain, tagged, distorted_primaries="bt709").errors.max() > 1
    for pair in ((plain, tagged), (tagged, plain)):
        read = read_pair(*pair)
        assert read.errors.max() < 0.5
        assert "no colour profile, so taken as sRGB" in read.conversions
    assert read_pair(tagged, tagged).errors.max() == 0


@pytest.mark.parametrize("suffix", ["jpg", "webp", "tif"])
def test_other_picture_formats_have_profiles_too(frames, tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    options = {"jpg": {"quality": 100, "subsampling": 0}, "webp": {"lossless": True}, "tif": {}}[suffix]
    Image.fromarray(by_lcms(frames[0], LCMS_SRGB, PROPHOTO)).save(path, icc_profile=PROPHOTO, **options)
    assert read_pair(frames[0], path, reference_primaries="bt709").errors.max() < 0.8


def test_an_array_takes_its_partners_profile(frames, tmp_path):
    tagged = saved(tmp_path / "a.png", frames[0], PROPHOTO)
    assert read_pair(tagged, frames[0]).errors.max() == read_pair(frames[0], tagged).errors.max() == 0


def test_a_grey_profile(frames, tmp_path):
    grey, profile = frames[0, ..., 1].copy(), profiles.grey_profile(gamma(1.8))
    tagged, plain = (
        saved(tmp_path / "a.png", grey, profile),
        saved(tmp_path / "b.png", by_lcms(grey, profile, LCMS_SRGB)),
    )
    assert read_pair(plain, tagged).errors.max() < 0.3
    assert read_pair(tagged, plain).errors.max() < 0.3


@pytest.mark.parametrize(
    "profile",
    [LCMS_SRGB, matrix_profile(profiles.SRGB, profiles.sampled(profiles.srgb_light(np.linspace(0, 1, 42))))],
    ids=["exact", "coarse"],
)
def test_an_srgb_profile_changes_nothing(frames, tmp_path, profile):
    read = read_pair(saved(tmp_path / "a.png", frames[0], profile), frames[0])
    assert read.errors.max() == 0
    assert read.report.conversions == read_pair(frames[0], frames[0]).report.conversions


def test_a_p3_profile_and_a_p3_tag_are_one(frames, tmp_path):
    tagged = saved(tmp_path / "a.png", frames[0], DISPLAY_P3)
    assert read_pair(tagged, frames[0], distorted_primaries="p3").errors.max() == 0


def test_colours_outside_srgb_differ_from_their_clipped_copy(tmp_path):
    red = np.full((16, 16, 3), (255, 0, 0), np.uint8)
    assert np.array_equal(by_lcms(red, DISPLAY_P3, LCMS_SRGB), red)
    assert read_pair(red, saved(tmp_path / "a.png", red, DISPLAY_P3), reference_primaries="bt709").errors.max() > 20


def test_16_bits_keep_their_precision(tmp_path):
    codes = np.linspace(0.3, 0.32, 64 * 16).reshape(16, 64)
    png = saved(tmp_path / "a.png", np.rint(codes * 65535).astype(np.uint16)).read_bytes()
    chunk = b"iCCP" + b"name\0\0" + zlib.compress(PROPHOTO)
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(png[:33] + chunk + png[33:])
    expected = 16 + 219 * (1.055 * codes ** (461 / 256 / 2.4) - 0.055)
    pair = first_pair(codes, tmp_path / "a.png", reference_primaries="bt709")
    assert np.abs(pair.distorted.y.levels() - expected).max() < 0.03


def test_transparency_is_the_same_grey_under_any_profile(frames, tmp_path):
    alpha = np.full((64, 96), 255, np.uint8)
    alpha[:32] = 0
    plain = saved(tmp_path / "a.png", np.dstack([frames[0], alpha]))
    wide = saved(tmp_path / "b.png", np.dstack([by_lcms(frames[0], LCMS_SRGB, PROPHOTO), alpha]), PROPHOTO)
    assert read_pair(plain, wide).errors.max() < 0.3


@pytest.mark.parametrize(
    "profile",
    [b"junk" * 50, DISPLAY_P3[:300], matrix_profile(profiles.P3, profiles.sampled([1, 0])), profiles.ink_profile()],
    ids=["junk", "cut", "falling", "cmyk"],
)
def test_an_unusable_profile_is_ignored_as_players_ignore_it(frames, tmp_path, profile):
    read = read_pair(frames[0], saved(tmp_path / "a.tif", frames[0], profile))
    assert read.errors.max() == 0
    assert "a.tif has an ICC profile that is damaged or does not fit it" in read.warnings


@settings(max_examples=150)
@given(st.sampled_from([DISPLAY_P3, PROPHOTO, profiles.table_profile("mAB")]), st.integers(0, 10**6))
def test_a_damaged_profile_is_unusable_or_gives_finite_colours(profile, seed):
    data, rng = bytearray(profile), np.random.default_rng(seed)
    for _ in range(3):
        data[rng.integers(128, len(data))] = rng.integers(256)
    if space := profile_space(bytes(data)):
        codes = 4 * profiles.lattice(5).T.astype(np.float32, order="C") - 1.5
        assert np.isfinite(space.to_xyz @ space.decode(codes)).all()


@pytest.mark.parametrize("matrix", ["bt709", "bt2020", "fcc"])
def test_rgb_comes_from_the_real_matrix(frames, tmp_path, matrix):
    png = saved(tmp_path / "a.png", frames[0])
    (picture,) = read_pictures(filtered(png, f"scale=out_color_matrix={matrix},format=yuv444p", tmp_path / "a.mkv"))
    assert np.abs(to_rgb(picture) * 255 - frames[0]).max() < 2


def test_rgb_is_srgb(source, wide):
    assert np.abs(to_rgb(next(read_pictures(source))) - to_rgb(next(read_pictures(wide)))).mean() < 0.5 / 255
