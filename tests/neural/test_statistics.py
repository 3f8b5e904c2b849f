from itertools import product
from math import isnan

import numpy as np
import pytest
from scipy import stats

from neural.studies import statistics

X, NOISE = np.random.default_rng(0).normal(size=(2, 200))


def test_the_interval_of_a_mean_is_close_to_students():
    interval = stats.ttest_1samp(X, 0).confidence_interval()
    assert statistics.mean(X) == pytest.approx((X.mean(), *interval), abs=0.02)


def test_rank_correlation_with_ties():
    tied = (X + NOISE).round()
    estimate = statistics.rank_correlation(X, tied)
    assert estimate.value == pytest.approx(stats.spearmanr(X, tied).statistic)
    assert 0 < estimate.low < estimate.value < estimate.high < 1


def test_wilsons_interval():
    assert statistics.percentage(12, 35) == pytest.approx((34.29, 20.83, 50.85), abs=0.01)


def test_what_cannot_be_estimated_is_nan():
    assert all(map(isnan, [*statistics.median([]), *statistics.rank_correlation([1, 1], [1, 2])]))
    assert [isnan(each) for each in statistics.mean([3])] == [False, True, True]


@pytest.mark.parametrize("seed", range(5))
def test_the_signed_rank_test_with_ties_and_zeros_is_that_of_trying_every_sign(seed):
    values = np.random.default_rng(seed).integers(-2, 5, 12)
    moved = values[values != 0]
    ranks = stats.rankdata(np.abs(moved))
    sums = np.array(list(product([-1, 1], repeat=len(moved)))) @ ranks
    # Sums of tenths that are equal differ in their last bits, and must still tie.
    found = statistics.paired_test((values + np.arange(12)) / 10 - np.arange(12) / 10)
    assert found.p == pytest.approx((np.abs(sums) >= abs(ranks @ np.sign(moved))).mean())
    assert found.difference.value == pytest.approx(values.mean() / 10)


@pytest.mark.parametrize("size", [30, 200])
def test_the_signed_rank_test_is_scipys(size):
    found = statistics.paired_test(X[:size] - 0.3)
    assert found.p == pytest.approx(stats.wilcoxon(X[:size] - 0.3).pvalue)
    assert -1 < found.shift < 0


def test_the_sign_test_ignores_sizes():
    found = statistics.sign_test([1, 1, 1, 1, 1, 0, -100])
    assert (found.difference.value, found.shift, found.p) == pytest.approx((1, 4 / 6, 2 * 7 / 64))


def test_unpaired_samples():
    apart = statistics.unpaired_test([1, 2, 3], [4, 5, 6, 7])
    assert (apart.difference.value, apart.shift, apart.p) == pytest.approx((-3.5, -1, 2 / 35))
    interval = stats.ttest_ind(X, NOISE[:150], equal_var=False).confidence_interval()
    assert statistics.unpaired_test(X, NOISE[:150]).difference[1:] == pytest.approx(tuple(interval), abs=0.03)


def test_holms_adjustment():
    assert statistics.holm([0.04, np.nan, 0.01, 0.03, 0.9]) == pytest.approx(
        [0.09, np.nan, 0.04, 0.09, 0.9], nan_ok=True
    )


def test_tests_without_data_or_without_a_difference():
    assert all(
        isnan(x.p) for x in (statistics.paired_test([]), statistics.sign_test([]), statistics.unpaired_test([], [1]))
    )
    alike = statistics.paired_test([0, 0]), statistics.sign_test([0]), statistics.unpaired_test([1, 1], [1, 1])
    assert [x.p for x in alike] == [1, 1, 1]
