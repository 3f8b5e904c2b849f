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
