"""The choice of CRFs and of samples, on made-up curves."""

import math
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import deepvque
from deepvque.encoding import sampling
from deepvque.encoding.homing import Homing, best

SLOPE = math.log(2) / 6


def homed(excess_at, steps, first=23):
    homing = Homing(1, 51, steps, SLOPE, tolerance=0.03)
    tried = {}
    crf = first
    while crf is not None:
        assert crf not in tried
        assert 1 <= crf <= 51
        assert crf * steps == pytest.approx(round(crf * steps))
        tried[crf] = excess_at(crf)
        crf = homing.next_crf(tried, len(tried))
    return tried


@settings(max_examples=200)
@given(st.floats(5, 45), st.floats(0.5, 2), st.floats(2, 30), st.sampled_from([1, 4, 10]))
def test_five_trials_find_the_limit_of_a_curve_that_bends(limit, steepness, allowed, steps):
    def excess_at(crf):
        odds = allowed / (100 - allowed) * math.exp(steepness * SLOPE * (crf - limit))
        return math.log(100 * odds / (1 + odds) / allowed)

    tried = homed(excess_at, steps)
    assert len(tried) <= 5
    assert tried[best(tried)] > -0.12 or best(tried) + 1 / steps >= limit


@given(st.randoms(use_true_random=False), st.sampled_from([1, 10]))
def test_any_scores_end_in_a_pass_or_at_the_lowest_crf(random, steps):
    tried = homed(lambda crf: random.uniform(-1, 3), steps)
    assert len(tried) <= 8
    assert best(tried) is not None or min(tried) == 1


@pytest.mark.parametrize(("excess", "last"), [(0.1, 1), (3, 1), (-0.2, 51), (-3, 51)])
def test_a_plateau_is_crossed_to_its_end(excess, last):
    tried = homed(lambda crf: excess, 10)
    assert list(tried)[-1] == last
    assert len(tried) <= 5


@given(st.integers(1, 500_000), st.sampled_from([1, 12, 23.976, 30, 60, 240]))
def test_samples_lie_apart_and_all_over_the_source(frames, fps):
    plan = sampling.plan_samples(frames, fps)
    for stretches in plan.few, plan.many:
        assert all(one.stop <= other.start for one, other in pairwise(stretches))
        assert sum(map(len, stretches)) <= frames / 2
        if stretches:
            assert 0 <= stretches[0].start < frames / 4
            assert 3 * frames / 4 < stretches[-1].stop <= frames
    assert not plan.many or set(plan.few) < set(plan.many)


@pytest.mark.parametrize("fps", [24, 30, 60])
def test_five_trials_encode_under_half_of_five_minutes(fps):
    plan = sampling.plan_samples(300 * fps, fps)
    assert 0 < sum(map(len, plan.many)) + 4 * sum(map(len, plan.few)) < 150 * fps


def test_samples_of_a_loop_differ():
    plan = sampling.plan_samples(sampling.SAMPLES * 200, 25)
    assert len({stretch.start % 200 for stretch in plan.many}) > sampling.SAMPLES / 2


def test_bad_samples_count_for_more_and_long_ones_too():
    model = deepvque.load_model("default")
    assert 11 < sampling.pooled_loss(model, [2, 20], [2, 2]) < sampling.pooled_loss(model, [2, 20], [2, 6]) < 20


def test_a_samples_keyframe_is_spread_as_in_a_whole_encode():
    assert sampling.frame_bytes_of([20_000, *[100] * 47]) == pytest.approx(200)
