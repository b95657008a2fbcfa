"""What any quality score should get right. The limits are for bright, colourful clips, real or generated."""

from itertools import pairwise

import numpy as np
import pytest

import deepvque
from eval.accuracy import blind_spots
from eval.accuracy.laws import (
    CEILING_THROUGH_90_LINES,
    CEILINGS,
    MAX_CHANGE_WHEN_DOUBLED,
    MAX_CHANGE_WHEN_SHIFTED,
    MAX_GAIN,
    Trial,
)
from tests.clips import moving_frames, write_clip

REAL = ["bigbuckbunny_1080p", "ferris_720p", "davis_rollercoaster"]
# The usual test clip is dull, and as rough as gravel all over, which hides noise and banding as no footage does.
LIKE_FOOTAGE = {"slope": 1.8, "mean": 150, "saturation": 20}


@pytest.fixture(scope="module", params=["generated", *REAL])
def trial(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("laws")
    if request.param == "generated":
        return Trial(write_clip(folder / "clip.mp4", moving_frames(8, 640, 360, **LIKE_FOOTAGE)), folder)
    return Trial(request.getfixturevalue("shared_data") / "sources" / f"{request.param}.mp4", folder)


def falls(scores):
    return all(better > worse for better, worse in pairwise([100, *scores]))


@pytest.mark.parametrize("fault", CEILINGS)
def test_a_gross_fault_scores_under_its_ceiling(trial, fault):
    filters, ceiling = CEILINGS[fault]
    assert trial.filtered_score(filters) <= ceiling


def test_enhancing_an_encode_gains_nothing(trial):
    assert trial.gain_from_enhancing([(32, 1)]) <= MAX_GAIN


def test_enhancing_an_upscaled_encode_gains_nothing(trial):
    assert trial.gain_from_enhancing([(23, 2)]) <= MAX_GAIN


def test_the_pixel_count_hardly_matters(trial):
    assert trial.change_when_doubled() <= MAX_CHANGE_WHEN_DOUBLED


def test_shifting_a_codecs_blocks_against_the_cells_hardly_matters(trial):
    assert trial.change_when_shifted() <= MAX_CHANGE_WHEN_SHIFTED


def test_scores_fall_along_a_crf_ladder(trial):
    assert falls([trial.score(trial.encoded(crf)) for crf in (2, 6, 14, 23, 33, 43, 48, 51)])


def test_scores_fall_along_a_resolution_ladder(trial):
    assert falls([trial.score(trial.encoded(8, scale)) for scale in (1, 2 / 3, 1 / 2, 1 / 3, 1 / 6)])


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    return Trial(write_clip(folder / "clip.mp4", moving_frames(48, 480, 272, **LIKE_FOOTAGE)), folder, 48).footage()


@pytest.mark.parametrize("period", [1, 3, 4, 8])
def test_steps_of_brightness_cost_alike_at_every_phase(footage, period):
    scores = footage.flicker_scores(period)
    assert max(scores) <= blind_spots.FLICKER_CEILING
    assert np.ptp(scores) <= blind_spots.MAX_SPREAD


@pytest.mark.parametrize("frame", [0, 4, 7, 10, 47])
def test_a_ruined_frame_is_the_worst_and_frames_two_away_are_clean(footage, frame):
    scores = footage.scores_around_ruin(frame)
    assert scores.argmin() == frame
    assert (scores[abs(np.arange(48) - frame) >= 2] == 100).all()


@pytest.mark.parametrize(("lines", "plane"), [(1080, 0), (1080, 2), (2160, 0)])
def test_fine_lines_cost_alike_in_any_rows(trial, lines, plane):
    scores = trial.footage(lines).line_scores(plane, places=4)
    assert max(scores) < blind_spots.LINES_CEILING
    assert np.ptp(scores) <= blind_spots.MAX_SPREAD


def test_key_frame_pulsing_costs_points(trial):
    assert trial.footage().cost_of_pulsing() > 1


def test_other_grain_of_the_same_look_beats_none(trial):
    assert trial.footage(720).gain_from_other_grain() > 0


@pytest.mark.parametrize(("lines", "lowest", "highest"), [(1080, 24, 54), (720, 90, 200), (360, 160, 190)])
def test_a_banded_gradient_scores_well_under_a_dithered_one(tmp_path, lines, lowest, highest):
    smooth = blind_spots.gradient(lines, lowest, highest)
    banded, dithered = blind_spots.banded_and_dithered(smooth, tmp_path)
    assert banded <= dithered - blind_spots.LEAST_COST_OF_BANDING
    at_8_bits, at_10_bits = blind_spots.encoded_at_depths(smooth, tmp_path)
    assert at_10_bits > at_8_bits


def test_banding_shows_in_the_heatmap(tmp_path):
    smooth = blind_spots.gradient(360, 60, 100)
    source = blind_spots.write_planes(tmp_path / "source.y4m", smooth, bits=10)
    banded = blind_spots.write_planes(tmp_path / "banded.y4m", [np.rint(smooth[0] / 2) * 2, *smooth[1:]])
    found = deepvque.heatmap(source, banded)
    assert np.mean(found.distortion) > found.colour_limit / 5


def test_720p_through_90_lines_is_bad(tmp_path):
    trial = Trial(write_clip(tmp_path / "clip.mp4", moving_frames(4, 1280, 720, **LIKE_FOOTAGE)), tmp_path)
    assert trial.score_through_90_lines() <= CEILING_THROUGH_90_LINES


def test_2160p_is_told_apart_from_its_1080p_round_trip(tmp_path):
    trial = Trial(write_clip(tmp_path / "clip.mp4", moving_frames(1, 3840, 2160)), tmp_path)
    assert trial.filtered_score("scale=1920:1080") < 99


def test_a_longer_freeze_and_a_lower_frame_rate_score_lower():
    frames = moving_frames(24)
    frozen = ([frames[5 if 5 < i <= 5 + length else i] for i in range(24)] for length in (1, 2, 4, 8, 16))
    assert falls([deepvque.score(frames, clip).score for clip in frozen])
    assert falls([deepvque.score(frames, [frames[i - i % n] for i in range(24)]).score for n in (2, 3, 4, 6)])


def test_motion_hides_little_of_lost_colour():
    clips = (moving_frames(4, 480, 270, speed=speed, **LIKE_FOOTAGE) for speed in (0, 4))
    still, panning = (
        deepvque.score(clip, clip.mean(-1, keepdims=True).repeat(3, -1).astype(np.uint8)) for clip in clips
    )
    assert panning.score - still.score < 20


def test_a_green_column_at_the_edge_does_not_ruin_the_picture():
    frames = moving_frames(4, 1280, 720, speed=1, **LIKE_FOOTAGE)
    edged = frames.copy()
    edged[:, :, :2] = 0, 135, 0
    assert 85 < deepvque.score(frames, edged, shift=(0, 0)).score < 98
