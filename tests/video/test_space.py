"""Shifts, crops, padding and bars, found from the pixels."""

import os
import threading
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

import deepvque
from deepvque.errors import InputError
from deepvque.video import Alignment
from deepvque.video.align import lookahead
from tests.clips import add_noise, ffmpeg, moving_frames, texture, write_clip
from tests.video.pairs import one_for_one, read_pair

OF_THE_LIMITS = "default-0.1"  # two limits are in its points, each of which is about two of the default's
MARK_LEVELS = 0.01  # what lost picture adds to a frame's mean error

steps = st.integers(-16, 16)
margins = st.integers(0, 8)
fills = st.sampled_from(["constant", "edge"])


@pytest.fixture(scope="module")
def scene():
    return moving_frames(6, 192, 144)


@pytest.fixture(scope="module")
def source(scene, tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("space") / "source.mp4", scene)


def padded(frames, top=0, bottom=0, left=0, right=0, fill="constant"):
    return np.pad(frames, [(0, 0)] * (frames.ndim - 3) + [(top, bottom), (left, right), (0, 0)], fill)


def moved(frames, right, down, fill="constant"):
    height, width = frames.shape[-3:-1]
    return padded(frames, 16, 16, 16, 16, fill)[..., 16 - down :, 16 - right :, :][..., :height, :width, :]


def filtered(source, filters, name):
    return ffmpeg("-i", source, "-vf", filters, "-c:v", "ffv1", source.with_name(f"{name}.mkv"))


def score(reference, distorted, **options):
    return deepvque.score(reference, distorted, threads=1, **options).score


def is_untouched(read):
    return "aligned" not in read.conversions + read.warnings and "bars" not in read.conversions


@given(right=steps, down=steps, fill=fills, noise=st.integers(0, 8), is_picture=st.booleans())
def test_any_shift_is_put_back(scene, right, down, fill, noise, is_picture):
    reference = scene[0] if is_picture else scene
    copy = add_noise(reference, noise)
    read = read_pair(reference, moved(copy, right, down, fill))
    assert read.errors.mean() < read_pair(reference, copy).errors.mean() * 1.05 + MARK_LEVELS
    assert read.report.alignment == Alignment()
    assert ("was moved" in read.warnings) == bool(right or down)


@given(top=margins, bottom=margins, left=margins, right=margins, fill=st.none() | fills)
def test_any_crop_or_padding_is_undone(scene, top, bottom, left, right, fill):
    assume(top or bottom or left or right)
    cropped = scene[:2, top : 144 - bottom, left : 192 - right]
    read = read_pair(scene[:2], padded(scene[:2], top, bottom, left, right, fill) if fill else cropped)
    assert read.errors.max() < MARK_LEVELS
    assert (read.errors.max() == 0) == bool(fill)


@given(right=steps, down=steps, offset=st.integers(-25, 18))
def test_in_a_pan_place_and_time_are_told_apart(frames, right, down, offset):
    assume(max(abs(right), abs(down)) <= 12 and (right, down) != (-2 * offset, -offset))
    reference, distorted = frames[max(offset, 0) : 80], frames[max(-offset, 0) : 80]
    read, unmoved = (read_pair(reference, each, shortest=True) for each in (moved(distorted, right, down), distorted))
    assert read.indices == unmoved.indices
    assert is_untouched(read) == (right == down == 0)


@pytest.mark.parametrize(
    "fault",
    [
        "format=yuv444p,pad=iw+3:ih+5:3:5,crop=192:144:0:0",
        "pad=iw+2:ih+2:0:2,crop=192:144:1:1:exact=1",
        "pad=iw+16:ih:16:0,crop=192:144:0:0",
        "crop=176:136:4:2",
    ],
)
def test_a_lossless_copy_that_moved_or_lost_picture_scores_just_under_100(source, fault):
    assert 98 < score(source, filtered(source, fault, "faulty")) < 99.95


@pytest.mark.parametrize(
    ("fault", "warning"),
    [
        ("scale=96:72,pad=96:80", "padded by 8 pixels at the bottom"),
        ("scale=96:72,pad=104:80,fillborders=0:8:0:8:smear", "padded by 8 pixels at the bottom, 8 pixels at the right"),
        ("scale=96:72,crop=96:64:0:0", "cropped by 16 pixels at the bottom"),
        ("crop=184:138:4:0,scale=92:69", "cropped by 6 pixels at the bottom, 4 pixels at the left"),
        ("pad=200:144:4:0,scale=100:72", "padded by 2 pixels at the left, 2 pixels at the right"),
        ("pad=196:144:4:0,crop=192:144:0:0,scale=96:72", "moved 4 pixels right"),
    ],
)
def test_a_smaller_rung_scores_as_it_does_without_the_fault(source, fault, warning):
    result = deepvque.score(source, filtered(source, fault, "faulty"), model=OF_THE_LIMITS)
    assert result.score == pytest.approx(
        score(source, filtered(source, "scale=96:72", "right"), model=OF_THE_LIMITS), abs=2
    )
    assert warning in result.warnings[0]


def test_a_rung_that_was_stretched_to_whole_blocks_is_scaled_back(source):
    read = read_pair(source, filtered(source, "scale=192:152,setsar=1", "stretched"))
    assert read.errors.max() < 2
    assert "stretched" in read.warnings


def test_scenery_that_a_shift_brings_into_view_is_no_damage(scene):
    assert 98 < score(scene[:, :, :176], scene[:, :, 16:]) < 100


@pytest.mark.parametrize("colour", [(255, 255, 255), (0, 135, 0), (60, 60, 60)])
@pytest.mark.parametrize("rows", [4, 16])
def test_padding_of_another_colour_is_damage(scene, colour, rows):
    distorted = padded(scene, bottom=rows)
    assert score(scene, distorted) == 100
    distorted[:, -rows:] = colour
    assert score(scene, distorted) < 95


@pytest.mark.parametrize("rows", [6, 40])
@pytest.mark.parametrize("side", ["reference", "distorted"])
@pytest.mark.parametrize("first", [0, 90])
def test_a_subtitle_in_a_bar_is_damage_whenever_it_comes(frames, rows, side, first):
    boxed = padded(frames, rows, rows)
    boxed[first : first + 5, -4:-1, 30:60] = 255
    read = read_pair(*((boxed, frames) if side == "reference" else (frames, boxed)))
    assert np.flatnonzero(read.errors[:, 0]).tolist() == list(range(first, first + 5))
    assert read.errors[first, 0] > 1


@pytest.mark.parametrize("side", ["reference", "distorted"])
def test_a_subtitle_in_a_bar_says_nothing_about_time(side):
    quiet = moving_frames(30, 96, 64) // 8 + 100
    boxed = padded(quiet, 20, 20)
    boxed[20:, -16:-4, 28:68] = 255
    read = read_pair(*((boxed, quiet) if side == "reference" else (quiet, boxed)))
    assert (read.warnings, list(read.report.shown.source_frame)) == ("", list(range(30)))


def test_lost_picture_says_nothing_about_time(frames):
    framed = frames[:40].copy()
    framed[30:33] = 250
    framed[:, :, :4] = framed[:, :, -4:] = 60
    read = read_pair(framed, framed[:, :, 6:-6])
    assert "cropped by 6 pixels" in read.warnings
    assert "resembles" not in read.warnings
    assert -1 not in read.report.shown.source_frame


def test_bars_that_were_cropped_with_a_little_picture(scene):
    read = read_pair(padded(scene, 24, 24), scene[:, 4:-4])
    assert 0 < read.errors.max() < MARK_LEVELS
    assert "cropped by 4 pixels at the top, 4 pixels at the bottom" in read.warnings


def test_bars_that_were_scaled_with_the_picture_do_not_bleed_into_the_score(source):
    boxed = filtered(source, "pad=192:216:0:38,scale=128:144", "boxed")
    right = filtered(source, "scale=128:96", "right")
    assert score(source, boxed, model=OF_THE_LIMITS) == pytest.approx(score(source, right, model=OF_THE_LIMITS), abs=2)


@given(seed=st.integers(0, 999), width=st.integers(16, 40), height=st.integers(16, 40), extra=st.integers(0, 4))
def test_tiny_unrelated_pictures_are_scored_or_refused(seed, width, height, extra):
    with suppress(InputError):
        read = read_pair(moving_frames(2, width, height, seed), moving_frames(2, width, height + extra, seed + 1))
        assert read.errors.min() > 0


def test_dark_scenery_is_not_taken_for_bars(scene):
    night = scene.copy()
    night[:, :30] = night[:, -30:] = night[:, :, :40] = night[:, :, -40:] = 0
    read = read_pair(night, padded(night, bottom=8))
    assert read.errors.max() == 0
    assert "reference: black bars" not in read.conversions


@pytest.mark.parametrize("fault", [lambda clip: moved(clip, 3, -2), lambda clip: padded(clip, 4, 30)])
@pytest.mark.parametrize(("ours", "theirs"), [(250, 250), (60, 75)])
def test_the_search_outlasts_a_black_lead_in_and_a_fade(frames, fault, ours, theirs):
    fade = (frames[:60] * np.linspace(0.02, 1, 60)[:, None, None, None]).astype(np.uint8)
    reference, distorted = (np.concatenate([np.zeros_like(frames[[0] * count]), fade]) for count in (ours, theirs))
    read = read_pair(reference, fault(distorted))
    assert read.report.alignment.offset == theirs - ours
    assert read.errors.max() < MARK_LEVELS


def test_a_shift_is_found_at_another_rate_and_after_a_given_offset(frames, clip, tmp_path):
    slower = write_clip(tmp_path / "slower.mp4", moved(frames[::2], 4, -2), fps=12.5)
    assert "moved 4 pixels right and 2 pixels up" in read_pair(clip, slower).warnings
    assert read_pair(frames, moved(frames[60:], 4, -2), offset=-60).errors.max() < MARK_LEVELS


@given(
    seed=st.integers(0, 99),
    blur=st.sampled_from([0, 1, 3, 10]),
    noise=st.sampled_from([0, 5, 60]),
    period=st.sampled_from([None, 2, 5, 8, 16]),
    is_striped=st.booleans(),
)
def test_an_aligned_picture_stays_put(seed, blur, noise, period, is_striped):
    picture = texture(96, 128, seed)
    if period:
        picture = picture[np.ix_(np.arange(96) % period, np.arange(128) % period)]
    if is_striped:
        picture = picture[[0] * 96]
    distorted = add_noise(gaussian_filter(picture, (blur, blur, 0)), noise, seed)
    assert is_untouched(read_pair(picture.astype(np.uint8), distorted))


@pytest.mark.parametrize(
    "filters",
    ["tmix=6", "framerate=30", "scale=64:48:flags=neighbor", "scale=64:48:flags=fast_bilinear"],
)
def test_mixed_frames_and_crude_scalers_move_nothing(tmp_path, filters):
    reference = write_clip(tmp_path / "pan.mp4", moving_frames(24, 192, 144, speed=3))
    late = filtered(reference, f"{filters},trim=start_frame=7,setpts=PTS-STARTPTS", "late")
    assert is_untouched(read_pair(reference, late, shortest=True))


def test_a_picture_of_which_only_half_moved_stays_put(scene):
    distorted = scene.copy()
    distorted[:, :90] = moved(scene, 4, 0, "edge")[:, :90]
    assert is_untouched(read_pair(scene, distorted))


def test_a_given_shift_replaces_the_search(scene):
    distorted = moved(scene, 5, -3)
    assert read_pair(scene, distorted, shift="5:-3").errors.max() < MARK_LEVELS
    assert read_pair(scene, distorted, shift="0:0", offset=0).errors[:, 0].min() > 5
    with pytest.raises(InputError, match="--shift 100:0 is over half"):
        read_pair(scene, distorted, shift="100:0")


def test_a_shift_is_found_inside_a_given_crop(scene):
    assert read_pair(scene, moved(scene, 3, 2), crop="128:96:32:24").errors.max() < MARK_LEVELS


def test_each_rung_of_a_ladder_is_aligned_by_itself(scene):
    reference = padded(scene, 24, 24)
    rungs = [add_noise(scene, 4), add_noise(reference, 4), moved(add_noise(reference, 4), 3, 0)]
    scores = [rung.result.score for rung in deepvque.score_ladder(reference, rungs)]
    assert scores == [score(reference, rung) for rung in rungs]


def test_one_process_may_write_both_pipes_and_frames_may_wait_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(lookahead, "MEMORY_BYTES", 0)
    frames, pipes = moving_frames(60, 320, 240)[..., :1], (tmp_path / "a.yuv", tmp_path / "b.yuv")
    for pipe in pipes:
        os.mkfifo(pipe)

    def write():
        with pipes[0].open("wb") as one, pipes[1].open("wb") as other:
            for frame in frames:
                one.write(frame.tobytes())
                other.write(moved(frame, 2, 5).tobytes())

    threading.Thread(target=write, daemon=True).start()
    read = read_pair(*pipes, size="320x240", pix_fmt="gray")
    assert read.indices == one_for_one(60)
    assert read.errors.max() < MARK_LEVELS
