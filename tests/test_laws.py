"""What any quality score should get right. The limits are for bright, colourful clips, real or generated."""

from itertools import pairwise

import pytest

import deepvque
from eval.accuracy.laws import CEILINGS, MAX_CHANGE_WHEN_DOUBLED, MAX_CHANGE_WHEN_SHIFTED, MAX_GAIN, Trial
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


def test_2160p_is_told_apart_from_its_1080p_round_trip(tmp_path):
    trial = Trial(write_clip(tmp_path / "clip.mp4", moving_frames(1, 3840, 2160)), tmp_path)
    assert trial.filtered_score("scale=1920:1080") < 99


def test_a_longer_freeze_and_a_lower_frame_rate_score_lower():
    frames = moving_frames(24)
    frozen = ([frames[5 if 5 < i <= 5 + length else i] for i in range(24)] for length in (1, 2, 4, 8, 16))
    assert falls([deepvque.score(frames, clip).score for clip in frozen])
    assert falls([deepvque.score(frames, [frames[i - i % n] for i in range(24)]).score for n in (2, 3, 4, 6)])
