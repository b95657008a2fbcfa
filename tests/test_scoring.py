import csv
import io
import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import deepvque
from deepvque.scoring.measuring import thread_count
from tests.clips import add_noise, moving_frames

both_models = pytest.mark.parametrize("model", ["default", "paper"])
FRAMES = moving_frames(11)


@both_models
def test_identical_input_scores_exactly_100_on_every_frame(model):
    result = deepvque.score(FRAMES, FRAMES.copy(), model=model)
    assert (result.score, result.ms_ssim, result.feature_distance, result.frames) == (100, 1, 0, 11)
    assert result.per_frame["score"].tolist() == [100] * 11


@both_models
def test_more_noise_scores_lower_down_to_the_bottom(model):
    scores = [
        deepvque.score(FRAMES[:4], add_noise(FRAMES[:4], s), model=model).score for s in (0.5, 2, 8, 32, 128, 512)
    ]
    assert all(100 > better > worse > 0 for better, worse in pairwise(scores))
    assert scores[-1] < 25


@both_models
@pytest.mark.parametrize("shape", [(1, 16, 16), (3, 17, 400), (2, 144, 176), (1, 401, 19)])
def test_flat_black_inverted_and_tiny_input_scores_finitely(model, shape):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    black, white = np.zeros_like(noise), np.full_like(noise, 255)
    for pair in (black, white), (black, noise), (noise, black), (noise, 255 - noise):
        result = deepvque.score(*pair, model=model, channels_first=False)
        assert 0 <= result.score < 60
        assert all(np.isfinite(column).all() for column in result.per_frame.values())


def test_a_picture_under_the_minimum_size_is_refused():
    with pytest.raises(deepvque.InputError, match="16"):
        deepvque.score(FRAMES[:, :15], FRAMES[:, :15])


@both_models
@settings(max_examples=8)
@given(frame=st.sampled_from([0, 7, 8]), row=st.sampled_from([0, 70, -1]), column=st.sampled_from([0, 90, -1]))
def test_every_pixel_and_frame_counts(model, frame, row, column):
    reference = FRAMES[:9, :139, :171]
    distorted = reference.copy()
    distorted[frame, row, column] ^= 128
    result = deepvque.score(reference, distorted, model=model)
    assert result.per_frame["feature_distance"][frame] > 0
    assert result.score < 100


@both_models
def test_threads_and_the_way_frames_arrive_change_nothing(model):
    distorted = add_noise(FRAMES, 6)
    expected = deepvque.score(FRAMES, distorted, model=model, threads=1)
    for threads in (2, 7):
        result = deepvque.score(iter(FRAMES), list(distorted), model=model, threads=threads)
        assert result.to_csv() == expected.to_csv()
        assert result.score == expected.score


@both_models
def test_a_picture_scores_as_a_static_video_of_it(model):
    still, noisy = FRAMES[0], add_noise(FRAMES[0], 9)
    video = deepvque.score([still] * 11, [noisy] * 11, model=model)
    assert deepvque.score(still, noisy, model=model).score == pytest.approx(video.score, abs=1e-4)


def test_a_last_frame_scores_as_it_does_when_more_follow():
    noisy = add_noise(FRAMES[:12], 12)
    cut, whole = (deepvque.score(FRAMES[:count], noisy[:count]).per_frame["score"] for count in (9, 12))
    assert cut == pytest.approx(whole[:9])


@pytest.mark.parametrize("model", ["default-0.1", "paper"])
def test_a_lone_last_frame_scores_like_its_neighbours(model):
    result = deepvque.score(FRAMES[:9], add_noise(FRAMES[:9], 12), model=model)
    assert result.per_frame["frame"].tolist() == list(range(9))
    assert np.ptp(result.per_frame["score"]) < 2


def test_rounding_alone_costs_about_a_point():
    exact = FRAMES[:4] / 255 * 0.9
    assert 98.5 <= deepvque.score(exact, np.rint(exact * 255).astype(np.uint8)).score < 100


def test_the_worst_moment_and_the_writers_agree():
    distorted = add_noise(FRAMES, 2)
    distorted[6] = add_noise(FRAMES[6], 30)
    result = deepvque.score(FRAMES, distorted, fps=25)
    assert (result.worst.frame, result.worst.time) == (6, pytest.approx(0.24))
    written = json.loads(result.to_json(), parse_constant=pytest.fail)
    assert (written["score"], written["model"]["name"]) == (result.score, "default")
    assert {len(column) for column in written["per_frame"].values()} == {11}
    assert [float(row["score"]) for row in csv.DictReader(io.StringIO(result.to_csv()))] == written["per_frame"][
        "score"
    ]


def test_farther_always_scores_higher():
    reference, distorted = FRAMES[:2], add_noise(FRAMES[:2], 8)
    scores = [deepvque.score(reference, distorted, viewing_distance=d).score for d in (1, 1.5, 2.9, 3, 3.1, 6, 12)]
    assert all(near < far for near, far in pairwise(scores))
    assert scores[3] == deepvque.score(reference, distorted).score


@pytest.mark.parametrize(("model", "distance"), [("paper", 6), ("default", 0), ("default", float("nan"))])
def test_a_viewing_distance_that_the_model_cannot_honour_is_refused(model, distance):
    with pytest.raises(deepvque.InputError, match="viewing distance"):
        deepvque.score(FRAMES, FRAMES, model=model, viewing_distance=distance)


@pytest.mark.parametrize(
    ("quota", "cores"), [("max 100000", 64), ("250000 100000", 3), ("9900000 100000", 64), (None, 64)]
)
def test_every_core_is_used_up_to_a_containers_share(tmp_path, monkeypatch, quota, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("deepvque.scoring.measuring._CPU_QUOTA", tmp_path / "cpu.max")
    if quota:
        (tmp_path / "cpu.max").write_text(quota)
    assert thread_count(None) == cores
