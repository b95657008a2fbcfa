"""Interlaced and telecined inputs score as the same pictures do when they are prepared by hand."""

import os
import subprocess
from functools import cache

import imageio_ffmpeg
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import deepvque
from deepvque import InputError
from deepvque.video import PairedVideos
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip
from tests.video.pairs import one_for_one, read_pair

EXACT = "-c:v ffv1"
LOSSY = "-c:v libx264 -preset veryfast -crf 20"
UNFLAGGED = "setfield=prog"
FILM_FPS = 24000 / 1001


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fields")

    @cache
    def make(source, filters="null", codec=EXACT, suffix=".mkv"):
        path = folder / f"{make.cache_info().misses}{suffix}"
        return ffmpeg("-i", source, "-vf", filters, *codec.split(), path)

    return make


@pytest.fixture(scope="module")
def pictures():
    return moving_frames(96, 128, 96, speed=3)


@pytest.fixture(scope="module")
def video(pictures, tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("fields") / "video.mkv", pictures, fps=50)


@pytest.fixture(scope="module")
def film(pictures, tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("fields") / "film.mkv", pictures[:48], fps=FILM_FPS)


@pytest.fixture(scope="module")
def interlaced(make, video):
    return make(video, "interlace=lowpass=0")


def weave(fields, top_first=True):
    """Frames from a picture for each field."""
    frames = fields[: len(fields) // 2 * 2 : 2].copy()
    frames[:, int(top_first) :: 2] = fields[1::2, int(top_first) :: 2]
    return frames


def pulled_down(pictures):
    return np.repeat(pictures, ([2, 3] * len(pictures))[: len(pictures)], axis=0)


def assert_as_by_hand(source, by_hand, encode, **options):
    read, expected = read_pair(source, encode, **options), read_pair(by_hand, encode, **options)
    assert read.indices == expected.indices
    assert np.array_equal(read.errors, expected.errors)
    return read


@pytest.mark.parametrize(
    ("scan", "flag", "deinterlacer", "said"),
    [
        ("tff", "tff", "yadif", "single rate (yadif, top"),
        ("bff", "prog", "bwdif=send_frame:bff", "single rate (bwdif, bottom"),
        ("tff", "bff", "yadif", "single rate (yadif, bottom"),
        ("tff", "tff", "w3fdif=mode=frame", "single rate (w3fdif, top"),
        ("tff", "prog", "bwdif=send_field:tff", "double rate (bwdif, top"),
        ("bff", "tff", "yadif=send_field:bff", "double rate (yadif, bottom"),
    ],
)
def test_the_encodes_own_deinterlacer_is_found(make, video, scan, flag, deinterlacer, said):
    source = make(video, f"interlace=lowpass=0:scan={scan},setfield={flag}")
    by_hand = make(source, deinterlacer)
    read = assert_as_by_hand(source, by_hand, make(by_hand, codec=LOSSY))
    assert f"reference: deinterlaced at {said} field first)" in read.conversions
    assert ("count the new frames, at 50 fps" in read.conversions) == ("double" in said)
    assert (read.warnings, read.report.reference.fps) == ("", 25)


@pytest.mark.parametrize("pix_fmt", ["yuv422p10le", "yuv411p", "gray16le", "yuva420p", "bgr0"])
@pytest.mark.parametrize("kind", ["single", "telecine"])
def test_every_pixel_format_is_converted_exactly(make, video, film, pix_fmt, kind):
    start = f"trim=end_frame=24,format={pix_fmt}"
    if kind == "single":
        source = make(video, f"{start},interlace=lowpass=0")
        by_hand = make(source, "bwdif=send_frame")
    else:
        by_hand = make(film, start)
        source = make(by_hand, "telecine")
    assert read_pair(source, by_hand).errors.max() == 0


@pytest.mark.parametrize("damage", ["scale=64:48", "gblur=1.5", "noise=alls=20:allf=t"])
def test_a_poor_encode_scores_as_by_hand(make, interlaced, damage):
    by_hand = make(interlaced, "yadif")
    encode = make(by_hand, damage, "-c:v libx264 -preset veryfast -crf 32")
    assert deepvque.score(interlaced, encode).score == pytest.approx(deepvque.score(by_hand, encode).score, abs=2)


@pytest.mark.parametrize(
    ("filters", "options"),
    [
        ("crop=64:48:16:18", {"crop": "64:48:16:18"}),
        ("trim=start=0.9,setpts=PTS-STARTPTS", {"shortest": True}),
        ("tpad=start_duration=0.9", {}),
        ("null", {"start": 11, "frames": 7}),
    ],
)
def test_crops_offsets_and_ranges_apply_to_the_new_frames(make, interlaced, filters, options):
    by_hand = make(interlaced, "bwdif=send_field")
    assert_as_by_hand(interlaced, by_hand, make(by_hand, filters, LOSSY), **options)


@pytest.mark.parametrize("lead_in", ["add", "clone"])
@pytest.mark.parametrize("mode", ["send_frame", "send_field"])
def test_a_lead_in_hides_nothing(make, video, lead_in, mode):
    source = make(video, f"trim=end_frame=30,tpad=start=100:start_mode={lead_in},interlace=lowpass=0,{UNFLAGGED}")
    by_hand = make(source, f"yadif={mode}")
    assert_as_by_hand(source, by_hand, make(by_hand, codec=LOSSY))


@pytest.mark.parametrize("where", ["", "=enable=between(n\\,20\\,34)+gte(n\\,50)"])
def test_progressive_passages_are_treated_as_the_encoder_treated_them(make, pictures, tmp_path, where):
    mixed = np.concatenate([pictures[:20], weave(pictures[20:50]), pictures[50:65], weave(pictures[65:])])
    source = make(write_clip(tmp_path / "a.mkv", mixed), "setfield=tff")
    read = read_pair(source, make(source, f"yadif{where}"))
    assert ("progressive passages are left" in read.conversions) == bool(where)
    # The frames at a passage's ends lack a neighbour.
    assert np.count_nonzero(read.errors[:, 0]) <= (6 if where else 0)


def test_combs_that_begin_late_are_converted_from_there_or_refused(make, pictures, tmp_path):
    source = write_clip(tmp_path / "a.mkv", np.concatenate([pictures[:40], weave(pictures[40:])]))
    read = read_pair(source, make(source, "bwdif=send_frame:enable=gte(n\\,40)"))
    assert "(bwdif, top field first) from frame 4" in read.conversions
    assert np.count_nonzero(read.errors[:, 0]) < 8
    with pytest.raises(InputError, match=r"combs only from about frame 4\d.*pass --fields double"):
        read_pair(source, make(source, "bwdif=send_field"))
    assert read_pair(source, make(source, "bwdif=send_field"), fields="double").errors.max() == 0


@settings(max_examples=8, deadline=None, derandomize=True)
@given(phase=st.integers(0, 4), cut=st.integers(8, 15), removed=st.integers(0, 9), top_first=st.booleans())
def test_any_phase_and_edit_gives_the_films_frames(phase, cut, removed, top_first):
    pictures = moving_frames(36, 96, 64, speed=3)[..., 1]
    fields = np.repeat(np.arange(36), [2, 3] * 18)
    kept = np.delete(fields.reshape(-1, 2)[phase:], slice(cut, cut + removed), axis=0).ravel()
    # A picture of which one field is left cannot be rebuilt, so the encode goes without it.
    film = pictures[np.flatnonzero(np.bincount(kept) > 1)]
    read = read_pair(weave(pictures[kept], top_first), film, shortest=True)
    assert "reference: telecine undone" in read.conversions
    assert read.errors.max() == 0
    assert len(read.indices) >= len(film) - 1


@pytest.mark.parametrize("ivtc", ["fieldmatch,decimate", "fieldmatch=combmatch=full,yadif=deint=interlaced,decimate"])
@pytest.mark.parametrize("cut", [21, 23, 24])
def test_ffmpegs_own_inverse_telecine_matches_across_an_edit(make, film, cut, ivtc):
    source = make(film, f"telecine,select=lt(n\\,{cut})+gte(n\\,37),setpts=N/FRAME_RATE/TB,setfield=tff")
    assert read_pair(source, make(source, ivtc)).errors.max() == 0


def test_a_frame_that_the_encode_lost_still_counts(pictures):
    film = pictures[:40].copy()
    source = weave(pulled_down(film))
    film[21] = film[20]
    assert np.flatnonzero(read_pair(source, film).errors[:, 0]).tolist() == [21]


def test_fields_in_the_wrong_order_are_a_fault(make, interlaced):
    assert deepvque.score(interlaced, make(interlaced, "bwdif=send_field:bff")).score < 90


def test_film_with_its_fields_one_frame_apart(pictures):
    read = read_pair(weave(np.repeat(pictures[:31], 2, axis=0)[1:]), pictures[:30])
    assert "fields matched into whole pictures" in read.conversions
    assert read.errors[1:].max() == 0


def test_soft_telecine(make, film, tmp_path):
    """MPEG-2 stores the film's frames, and flags those to be shown for three fields."""
    plain = make(film, codec="-c:v mpeg2video -q:v 2", suffix=".m2v")
    data = np.fromfile(plain, np.uint8)
    starts = np.flatnonzero((data[:-8] == 0) & (data[1:-7] == 0) & (data[2:-6] == 1))
    sequences, extensions = starts[data[starts + 3] == 0xB3], starts[data[starts + 3] == 0xB5]
    data[sequences + 7] = data[sequences + 7] & 0xF0 | 4  # 29.97 fps
    data[extensions[data[extensions + 4] >> 4 == 1] + 5] &= 0xF7  # not a progressive sequence
    flags = extensions[data[extensions + 4] >> 4 == 8] + 7
    data[flags] |= np.resize(np.uint8([0x82, 0x00, 0x02, 0x80]), len(flags))  # top field first, repeat it
    data.tofile(tmp_path / "soft.m2v")
    soft = ffmpeg("-fflags", "+genpts", "-i", tmp_path / "soft.m2v", "-c", "copy", tmp_path / "soft.mkv")
    read = read_pair(soft, plain)
    assert "reference: soft telecine undone" in read.conversions
    assert (read.indices, read.errors.max(), read.report.alignment.method) == (one_for_one(48), 0, "order")


@pytest.mark.parametrize(
    "filters", ["null", "gblur=2", "scale=64:48", "scale=128:48,scale=128:96", "tmix=2", "fps=40", "fps=100"]
)
def test_progressive_pictures_are_left_alone_whatever_their_flag(make, video, filters):
    flagged = make(video, "setfield=tff")
    read = read_pair(flagged, make(flagged, filters, LOSSY), shortest=True)
    assert "field" not in read.conversions + read.warnings


def test_needless_deinterlacing_is_a_fault_unless_the_flag_asked_for_it(make, video):
    flagged = make(video, "setfield=tff")
    encode = make(flagged, "yadif")
    assert read_pair(flagged, encode).errors.max() == 0
    assert read_pair(video, encode).errors[:, 0].min() > 0


@pytest.mark.parametrize("filters", ["null", "gblur=2", "scale=64:48"])
def test_an_encode_that_was_not_deinterlaced_is_compared_as_stored(make, interlaced, filters):
    read = read_pair(interlaced, make(interlaced, f"{filters},{UNFLAGGED}", LOSSY))
    assert "field" not in read.conversions
    assert ("matches no deinterlacing" in read.warnings) == (filters != "null")


@pytest.mark.parametrize("combed", [False, True])
def test_a_copy_with_another_flag_scores_100(make, video, interlaced, combed):
    source = make(interlaced if combed else video, "trim=end_frame=16")
    copies = [make(source, f"setfield={flag}") for flag in ("tff", "bff", "prog")]
    for one, other in zip(copies, copies[1:] + copies[:1], strict=True):
        result = deepvque.score(one, other)
        assert (result.score, list(result.conversions), list(result.warnings)) == (100, [], [])


def test_an_interlaced_encode_is_scored_as_a_player_shows_it(make, video, film, interlaced):
    read = read_pair(video, interlaced)
    assert "distorted: deinterlaced at double rate (bwdif" in read.conversions
    assert np.array_equal(read.errors, read_pair(video, make(interlaced, "bwdif=send_field")).errors)
    assert read_pair(film, make(film, "telecine,setfield=tff")).errors.max() == 0

    unflagged = make(film, f"telecine,{UNFLAGGED}")
    read = read_pair(film, unflagged)
    assert "telecine" not in read.conversions
    assert "not marked interlaced" in read.warnings
    assert read_pair(film, unflagged, fields="telecine").errors.max() == 0


def test_progress_counts_the_new_frames(interlaced, video):
    with PairedVideos(interlaced, video) as pairs:
        next(iter(pairs))
        assert pairs.expected_frames == 96


def test_the_option_decides(make, interlaced, video):
    encode = make(interlaced, "yadif")
    assert read_pair(interlaced, encode, fields="stored").errors.min() > 0
    assert read_pair(interlaced, encode, fields="single").errors.max() == 0
    assert read_pair(interlaced, interlaced, fields="double").indices == one_for_one(96)
    assert "reference: deinterlaced at single rate" in read_pair(video, video, fields="single").conversions


def test_a_ladder_gives_each_encode_its_own_conversion(make, interlaced):
    interlaced = make(interlaced, "trim=end_frame=12")
    encodes = [make(interlaced, filters, LOSSY) for filters in ("yadif", "null", "bwdif=send_field", "bwdif=0")]
    rungs = deepvque.score_ladder(interlaced, encodes, threads=3)
    assert [rung.result.score for rung in rungs] == [
        deepvque.score(interlaced, one, threads=1).score for one in encodes
    ]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_two_pipes_from_one_process(make, video, tmp_path):
    source = make(video, "trim=end_frame=40,scale=320:240,tpad=start=60,interlace=lowpass=0")
    pipes = tmp_path / "a.y4m", tmp_path / "b.y4m"
    for pipe in pipes:
        os.mkfifo(pipe)
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-v", "error", "-y", "-i", source]
    with subprocess.Popen([*command, pipes[0], "-vf", "bwdif=send_field", pipes[1]]):
        assert read_pair(*pipes).errors.max() == 0


def test_a_change_of_size_and_a_truncation_come_in_their_turn(pictures):
    def source():
        yield from weave(pictures[:60])
        yield from weave(pictures[60:, ::2, ::2])
        yield np.zeros((2, 2))

    assert len(read_pair(source(), pictures, frames=96).indices) == 96
    with pytest.raises(InputError, match="frame 48 of the reference"):
        read_pair(source(), np.concatenate([pictures, pictures]))


def test_noise_and_stripes_are_not_combs(pictures):
    striped = add_noise(pictures[:30], 8)
    striped[:, ::2] //= 2
    read = read_pair(striped, (striped // 2 + np.roll(striped, 1, axis=1) // 2))
    assert "field" not in read.conversions + read.warnings
