import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepvque import InputError, pool
from deepvque.scoring.pooling import RULES, frame_rate, parse_rule, pool_each, summarise
from deepvque.scoring.pooling_formulas import Trace

SETTINGS = [setting for rule in RULES.values() for setting in rule.grid()]
scores = st.just(0.0) | st.floats(0.01, 100)
traces = st.lists(scores, min_size=1, max_size=40).map(np.array)
rates = st.sampled_from([0.5, 4, 23.976, 120])


def unclipped(trace, fps, lower_is_better):
    """`pool` clips away rounding, and that would hide a formula that leaves the range."""
    prepared = Trace(trace, fps, lower_is_better=lower_is_better)
    return prepared.sign * np.array([setting.rule.formula(prepared, **setting.values) for setting in SETTINGS])


def by_definition(q, name, fps, *, k=50, p=-1, tau_ms=0, duration_ms=0, alpha=0, segments=1):
    """Each rule, frame by frame, with no thought for speed."""
    n = max(1, round((tau_ms or duration_ms) * fps / 1000))

    def moving(width):
        return [q[start : start + width].mean() for start in range(max(len(q) - width, 0) + 1)]

    def felt(t):
        ahead = np.sort(q[t : t + n + 1])
        weights = np.exp(-(np.arange(len(ahead)) ** 2) / (2 * ((2 * len(ahead) - 1) / 12) ** 2))
        return alpha * np.average(ahead, weights=weights) + (1 - alpha) * (q[max(t - n, 0) : t].min() if t else q[0])

    def power(weights=None):
        return 0 if p < 0 and 0 in q else np.average(q**p, weights=weights) ** (1 / p)

    parts = [part.mean() for part in np.array_split(q, segments) if len(part)]
    w50, w60 = moving(round(50 * fps)), moving(round(60 * fps))
    return {
        "mean": q.mean,
        "minimum": q.min,
        "median": lambda: np.median(q),
        "kth_percentile": lambda: np.percentile(q, k),
        "percentile": lambda: np.sort(q)[: -(-p * len(q) // 100)].mean(),
        "harmonic_mean": power,
        "minkowski": power,
        "exp_weighted_minkowski": lambda: power(np.exp((np.arange(1, len(q) + 1) - len(q)) / n)),
        "last_frames_mean": lambda: q[-n:].mean(),
        "worst_window": lambda: min(moving(n)),
        "hysteresis": lambda: np.mean([felt(t) for t in range(len(q))]),
        "early_dominance": lambda: parts[0],
        "late_dominance": lambda: parts[-1],
        "increasing_weights": lambda: np.average(parts, weights=range(1, len(parts) + 1)),
        "decreasing_weights": lambda: np.average(parts, weights=range(len(parts), 0, -1)),
        "cumulative_quality": lambda: 0.28 * w50[-1] + 0.426 * np.mean(w60) + 0.28 * min(w50) + 0.014 * max(w50),
    }[name]()


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("mean", 7.3333),
        ("minkowski:p=-1", 4.2857),
        ("harmonic_mean", 4.2857),
        ("minkowski:p=0.5", 6.6543),
        ("minkowski", 8.2462),
        ("exp_weighted_minkowski:p=2,tau_ms=40", 6.0114),
        ("hysteresis:tau_ms=40", 5.7340),
        ("early_dominance", 10),
        ("late_dominance", 2),
        ("increasing_weights", 6),
        ("decreasing_weights", 8.6667),
    ],
)
def test_values_worked_out_by_hand(rule, expected):
    assert pool([10, 10, 2], rule, fps=25) == pytest.approx(expected, abs=1e-4)


@given(traces, rates, st.sampled_from(list(RULES.values())))
def test_short_traces_pool_as_defined(trace, fps, rule):
    expected = [by_definition(trace, rule.name, fps, **setting.values) for setting in rule.grid()]
    assert pool_each(trace, rule.grid(), fps=fps, lower_is_better=False) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize(("count", "fps"), [(700, 120), (150, 2), (2, 25)])
def test_every_default_pools_as_defined_across_blocks_and_long_windows(name, count, fps):
    trace = np.random.default_rng(0).uniform(1, 100, count)
    assert pool(trace, name, fps=fps) == pytest.approx(by_definition(trace, name, fps, **RULES[name].default().values))


@given(scores, st.integers(1, 40), rates, st.booleans())
def test_a_constant_trace_pools_to_itself(score, count, fps, flag):
    trace = np.full(count, score)
    assert unclipped(trace, fps, flag) == pytest.approx(score)
    assert (pool_each(trace, SETTINGS, fps=fps, lower_is_better=False, psnr=flag) == score).all()


@given(traces, rates, st.booleans())
def test_every_value_lies_within_the_range_of_its_trace(trace, fps, lower_is_better):
    values = unclipped(trace, fps, lower_is_better)
    assert trace.min() - 1e-9 <= values.min() <= values.max() <= trace.max() + 1e-9


@given(traces, rates)
def test_lower_is_better_mirrors_the_rules_that_look_for_the_worst(trace, fps):
    settings = [setting for setting in SETTINGS if not setting.rule.takes_powers]
    mirrored = pool_each(50 - trace, settings, fps=fps, lower_is_better=True)
    assert 50 - mirrored == pytest.approx(pool_each(trace, settings, fps=fps, lower_is_better=False), abs=1e-9)


def test_power_rules_take_the_scores_as_they_are():
    assert pool([1, 7], "minkowski", lower_is_better=True) == pytest.approx(5)
    assert pool([0, 50], "harmonic_mean") == pool([0, 50], "exp_weighted_minkowski", p=-2, fps=1) == 0
    assert pool([1, 100], "minkowski", p=1000) == pytest.approx(100 * 0.5**0.001)


def test_psnr_is_pooled_as_mse():
    assert pool([20, 40], psnr=True) == pytest.approx(-10 * math.log10((0.01 + 0.0001) / 2))
    assert pool([20, 40], "minkowski", psnr=True) == pytest.approx(-5 * math.log10((0.01**2 + 0.0001**2) / 2))
    assert pool([30, 20, 40], "percentile", psnr=True) == pytest.approx(20)
    assert pool([20, math.inf], psnr=True) == pytest.approx(20 + 10 * math.log10(2))
    assert pool([math.inf] * 3, "hysteresis", fps=1, psnr=True) == math.inf


def test_a_share_that_is_a_whole_number_of_frames_does_not_round_up():
    assert pool(np.arange(3000), "percentile", p=1.1) == 16


@pytest.mark.parametrize(
    ("trace", "rule", "options", "message"),
    [
        ([1], "average", {}, "no pooling rule is called 'average'; choose from mean, median"),
        ([1], "hysteresis:tau=5", {}, "no parameter 'tau'; it takes tau_ms, alpha"),
        ([1], "percentile:p=101", {}, "from 0 to 100, not '101'"),
        ([1], "percentile:p=5", {"p": 6}, "given twice"),
        ([1], "minkowski:p=0", {}, "away from 0"),
        ([1], "minkowski:p=two", {}, "not 'two'"),
        ([1], "late_dominance:segments=2.5", {}, "a whole number"),
        ([1], "worst_window", {}, "needs the frame rate"),
        ([1], "worst_window", {"fps": 0}, "fps must be a positive number"),
        ([1, -2], "minkowski", {}, "cannot pool negative scores, and the lowest is -2"),
        ([1, math.nan], "mean", {}, "position 1 of the trace is nan"),
        ([math.inf], "mean", {}, "is inf"),
        ([], "mean", {}, "one or more frames"),
        (["a"], "mean", {}, "a sequence of numbers"),
        ([1], "mean", {"psnr": True, "lower_is_better": True}, "PSNR cannot be"),
    ],
)
def test_what_cannot_be_pooled_is_refused_with_its_cause(trace, rule, options, message):
    with pytest.raises(InputError, match=message):
        pool(trace, rule, **options)


def test_settings_read_back_and_each_grid_holds_its_default():
    assert [parse_rule(str(setting)) for setting in SETTINGS] == SETTINGS
    assert all(rule.default() in rule.grid() for rule in RULES.values())


def test_the_summary_of_negative_scores_has_no_harmonic_mean():
    summary = summarise(np.arange(-1.0, 100))
    assert [summary[name] for name in ("harmonic_mean", "minimum", "percentile_5", "maximum")] == [None, -1, 4, 99]


def test_the_rate_of_rounded_timestamps_is_the_stated_one():
    seconds = (np.arange(30) / 30).round(3)
    assert (frame_rate(seconds, 30), frame_rate(seconds[:1], None)) == (30, 1)
    assert frame_rate(seconds, 60) == pytest.approx(30, rel=0.001)
