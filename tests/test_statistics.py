import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

from deepvque.stats.agreement import Agreement, agreement, agreement_by_group, fit_logistic
from deepvque.stats.correlation import ranks
from deepvque.stats.significance import bootstrap_srocc

seeds = st.integers(0, 2**32 - 1)


def logistic(x, start, rise, centre, width):
    return start + rise * special.expit((x - centre) / width)


def noisy_study(seed, count=60):
    random = np.random.default_rng(seed)
    predicted = random.uniform(20, 50, count).round()
    return predicted, (logistic(predicted, 1, 4, 35, 4) + random.normal(0, 0.4, count)).round(1)


@given(seeds)
def test_ranks_are_scipys_also_within_a_resample(seed):
    random = np.random.default_rng(seed)
    values = random.choice([-np.inf, 0, 1, 2.5, 3, np.inf], (3, 9))
    np.testing.assert_equal(ranks(values), stats.rankdata(values, axis=-1))
    counts = random.multinomial(9, np.full(9, 1 / 9))
    (resampled,) = ranks(values[0], counts[None])
    np.testing.assert_equal(resampled.repeat(counts), stats.rankdata(values[0].repeat(counts)))
    np.testing.assert_equal(ranks(np.array([2, np.nan, 1])), [2, np.nan, 1])


def test_rank_correlations_by_hand():
    result = agreement([1, 2, 3, 4, 5], [1, 3, 2, 4, 5])
    assert (result.srocc, result.krocc) == pytest.approx((0.9, 0.8))


@given(seeds)
def test_agreement_matches_scipy_given_the_true_curve_to_start_from(seed):
    x, y = noisy_study(seed)
    with warnings.catch_warnings(action="ignore"):
        mapped = logistic(x, *optimize.curve_fit(logistic, x, y, [1, 4, 35, 4])[0])
    result = agreement(x, y)
    assert result.srocc == pytest.approx(stats.spearmanr(x, y).statistic)
    assert result.plcc == pytest.approx(stats.pearsonr(mapped, y).statistic, abs=1e-5)
    assert result.rmse == pytest.approx(np.sqrt(np.mean((mapped - y) ** 2)), abs=1e-5)


@given(seeds, st.sampled_from([1e-9, 1, 1e9]))
def test_units_do_not_matter_and_a_backwards_metric_stays_negative(seed, scale):
    x, y = noisy_study(seed)
    right, backwards = agreement(x, y), agreement((100 - x) * scale, y)
    assert (backwards.srocc, backwards.krocc, backwards.plcc) == pytest.approx(
        (-right.srocc, -right.krocc, -right.plcc), abs=1e-5
    )


@given(seeds, st.integers(5, 40))
def test_the_logistic_is_never_worse_than_a_line_even_on_wild_data(seed, count):
    random = np.random.default_rng(seed)
    x, y = random.standard_cauchy(count), random.normal(size=count)
    assert abs(agreement(x, y).plcc) >= abs(stats.pearsonr(x, y).statistic) - 1e-4


@pytest.mark.parametrize("curve", [lambda x: x, np.exp, lambda x: -np.exp(-x), lambda x: logistic(x, 1, 4, 2.5, 0.1)])
def test_curves_of_the_logistic_family_and_its_limits_are_fitted(curve):
    x = np.linspace(0, 3, 30)
    assert fit_logistic(x, curve(x))(x) == pytest.approx(curve(x), abs=0.01)


@pytest.mark.parametrize(
    ("x", "y"), [([], []), ([1], [2]), ([1] * 6, range(6)), (range(6), [0.1] * 6), ([1, 2, np.nan], [1, 2, 3])]
)
def test_undefined_values_are_none(x, y):
    assert agreement(x, y) == Agreement(None, None, None, None)


def test_four_points_are_ranked_but_not_fitted():
    assert agreement([1, 2, 3, 4], [1, 2, 4, 8]) == Agreement(1, 1, None, None)


def test_an_infinite_psnr_ranks_first_and_maps_to_the_asymptote():
    x = np.array([20, 25, 30, 35, 40, np.inf])
    result = agreement(x, logistic(x, 1, 4, 30, 5))
    assert (result.srocc, result.rmse) == pytest.approx((1, 0), abs=1e-4)


@pytest.mark.parametrize(("content_count", "resampled", "units"), [(6, "contents", 6), (2, "videos", 60)])
def test_the_bootstrap_matches_a_plain_loop(content_count, resampled, units):
    good, human = noisy_study(0)
    worse = good + np.random.default_rng(1).normal(0, 3, 60)
    contents = [str(index % content_count) for index in range(60)]
    result = bootstrap_srocc({"good": good, "worse": worse}, human, contents, resamples=100, seed=7)

    counts = np.random.default_rng(7).multinomial(units, np.full(units, 1 / units), 100)
    drawn = [np.repeat(np.arange(60), row[np.arange(60) % units]) for row in counts]
    a, b = (np.array([stats.spearmanr(x[rows], human[rows]).statistic for rows in drawn]) for x in (good, worse))
    estimate, difference = result.srocc["good"], result.differences["good", "worse"]
    assert result.resampled == resampled
    assert estimate.value == pytest.approx(stats.spearmanr(good, human).statistic)
    assert (estimate.low, estimate.high) == pytest.approx(np.percentile(a, [2.5, 97.5]))
    assert (difference.low, difference.high) == pytest.approx(np.percentile(a - b, [2.5, 97.5]))
    assert difference.p_value == pytest.approx(2 * (np.sum(a <= b) + 1) / 101)
    assert result.differences["worse", "good"].low == pytest.approx(-difference.high)


def test_equal_rankings_do_not_differ_and_a_constant_metric_is_undefined():
    x, human = noisy_study(0)
    result = bootstrap_srocc({"x": x, "cubed": x**3, "flat": 0 * x}, human, list("abcdef") * 10, seed=0)
    assert (result.differences["x", "cubed"].value, result.differences["x", "cubed"].p_value) == (0, 1)
    assert result.srocc["flat"] is result.differences["x", "flat"] is None


def test_a_group_of_two_has_no_correlation():
    values = np.arange(5.0)
    found = agreement_by_group(values, values, {"two": np.arange(2), "three": np.arange(2, 5)})
    assert (found["two"].srocc, found["three"].srocc) == (None, pytest.approx(1))
