import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import deepvque
from tests.clips import add_noise, moving_frames, write_clip

FRAMES = moving_frames(6, 192, 128)
NOISY = add_noise(FRAMES, 8)


def with_clock(frames, area):
    width, height, left, top = area
    stamped = frames.copy()
    box = stamped[:, top : top + height, left : left + width]
    box[:] = np.random.default_rng(0).integers(0, 256, box.shape)
    return stamped


@settings(max_examples=6)
@given(area=st.tuples(st.integers(1, 96), st.integers(1, 64), st.integers(0, 96), st.integers(0, 64)))
def test_nothing_within_the_area_counts(area):
    clean, stamped = (deepvque.score(FRAMES, frames, ignore=area) for frames in (NOISY, with_clock(NOISY, area)))
    assert stamped.score == clean.score
    assert deepvque.score(with_clock(FRAMES, area), FRAMES, ignore=area).score == 100


@pytest.mark.parametrize("model", ["default", "paper"])
def test_a_large_area_does_not_flatter_the_rest(model):
    half_spoilt = FRAMES.copy()
    half_spoilt[:, :, :96] = NOISY[:, :, :96]
    whole, half = (deepvque.score(FRAMES, frames, model=model) for frames in (NOISY, half_spoilt))
    rest = deepvque.score(FRAMES, half_spoilt, model=model, ignore="96:128:96:0")
    assert abs(rest.score - whole.score) < abs(rest.score - half.score)


def test_other_metrics_are_of_the_rest():
    names = "psnr_y", "ssim", "ssim_y"
    rest = deepvque.score(FRAMES, NOISY, metrics=names, ignore="96:128:96:0").metrics
    cropped = deepvque.score(FRAMES, NOISY, metrics=names, crop="96:128:0:0").metrics
    assert rest["psnr_y"] == pytest.approx(cropped["psnr_y"])
    assert rest == pytest.approx(cropped, abs=0.005)


def test_a_running_clock_hides_no_freeze():
    frames = moving_frames(40, 96, 64)
    frozen = frames.copy()
    frozen[10:25] = frozen[9]
    area = 48, 32, 0, 0
    found = deepvque.score(frames, with_clock(frozen, area), ignore=area).interruptions
    assert [(one.kind, one.frame) for one in found] == [("freeze", 10)]


def test_areas_count_pixels_of_the_whole_reference_and_may_be_several(command, tmp_path):
    stamped = with_clock(with_clock(FRAMES, (20, 20, 150, 90)), (30, 30, 10, 10))
    pair = write_clip(tmp_path / "a.mkv", FRAMES), write_clip(tmp_path / "b.mkv", stamped, pix_fmt="yuv420p")
    flags = "--ignore=32:32:144:84", "--ignore=42:42:4:4", "--crop=160:96:24:24"
    result = json.loads(command("score", *pair, *flags, "--json=-")[1])
    assert result["score"] == 100
    assert "left out of both: 32:32:144:84 and 42:42:4:4 (9.8% of the picture)" in result["conversions"]
    assert json.loads(command("score", *pair, *flags[1:], "--json=-")[1])["score"] < 100


def test_a_heatmap_finds_nothing_there():
    area = 64, 64, 64, 32
    found = deepvque.heatmap(FRAMES, with_clock(FRAMES, area), ignore=[area])
    assert (found.distortion.max(), found.regions) == (0, ())


@pytest.mark.parametrize(
    ("area", "words"), [("9:9", "WIDTH:HEIGHT"), ("64:64:160:0", "reaches outside"), ("192:128:0:0", "over 90%")]
)
def test_a_bad_area_is_refused(area, words):
    with pytest.raises(deepvque.InputError, match=words):
        deepvque.score(FRAMES, NOISY, ignore=area)
