import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from workbench.analysis import statistics

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)
seeds = st.lists(st.integers(-50, 150).map(float), min_size=2, max_size=6)
conditions = st.lists(seeds, min_size=1, max_size=4)


def strata(samples, prefix=""):
    return {f"{prefix}{place}": values for place, values in enumerate(samples)}


@pytest.mark.parametrize("count", range(2, 13))
def test_the_mean_has_students_interval(count):
    values = list(np.random.default_rng(count).normal(50, 10, count))
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    mean = statistics.mean(values)
    assert (mean.value, mean.low, mean.high) == pytest.approx((np.mean(values), *expected))
    assert mean.n == len(values)


def test_one_value_claims_no_interval():
    lone = {"a": [3.0], "b": [5.0]}
    assert statistics.mean([3.0]) == statistics.Estimate(3.0, None, None, 1)
    assert statistics.mean_of_means([[3.0], [4.0, 6.0]]) == statistics.Estimate(4.0, None, None, 3)
    assert statistics.interquartile_mean(lone) == statistics.Estimate(4.0, None, None, 2)
    odds = statistics.probability_of_improvement(lone, {"c": [1.0, 2.0], "d": [6.0, 7.0]})
    assert (odds.value, odds.low) == (0.5, None)


def test_huge_values_do_not_overflow():
    assert math.isfinite(statistics.mean([1e300, 3e300, 2e300]).high)


def test_the_mean_of_means_has_welchs_interval():
    a, b = [10.0, 14.0, 9.0], [50.0, 70.0, 41.0, 66.0, 58.0]
    twice = stats.ttest_ind(a, np.negative(b), equal_var=False).confidence_interval()
    mean = statistics.mean_of_means([a, b])
    assert (mean.low, mean.high) == pytest.approx(np.divide(twice, 2))


@quick
@given(conditions)
def test_the_interquartile_mean_is_the_trimmed_mean(samples):
    middle = statistics.interquartile_mean(strata(samples))
    assert middle.value == pytest.approx(stats.trim_mean(np.concatenate(samples), 0.25))


@quick
@given(st.lists(st.tuples(seeds, seeds), min_size=1, max_size=4))
def test_the_probability_of_improvement_is_mann_whitneys(pairs):
    ours, theirs = zip(*pairs, strict=True)
    shares = [sum((a > b) + (a == b) / 2 for a in x for b in y) / len(x) / len(y) for x, y in pairs]
    odds = statistics.probability_of_improvement(strata(ours), strata(theirs, "other "))
    assert odds.value == pytest.approx(np.mean(shares))
    assert 0 <= odds.low <= odds.high <= 1


def test_the_bootstrap_agrees_with_scipys():
    random = np.random.default_rng(0)
    samples = [random.normal(centre, 5, 8) for centre in (20, 30, 40)]
    expected = stats.bootstrap(
        samples,
        lambda *drawn, axis: stats.trim_mean(np.concatenate(drawn, axis), 0.25, axis),
        method="percentile",
        rng=random,
    ).confidence_interval
    middle = statistics.interquartile_mean(strata([list(each) for each in samples]))
    assert (middle.low, middle.high) == pytest.approx(tuple(expected), abs=0.3)


def test_seeds_are_never_resampled_across_conditions():
    middle = statistics.interquartile_mean({"easy": [90.0] * 4, "hard": [10.0] * 4})
    assert (middle.low, middle.high) == (50, 50)


@quick
@given(conditions)
def test_the_order_of_runs_and_conditions_changes_nothing(samples):
    backwards = {key: values[::-1] for key, values in reversed(strata(samples).items())}
    assert statistics.interquartile_mean(backwards) == statistics.interquartile_mean(
        strata(samples)
    )
