"""Estimates with 95 % intervals. Resampling is seeded, and what cannot be estimated is NaN."""

from collections.abc import Callable
from math import nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

_RESAMPLES = 1000


class Estimate(NamedTuple):
    value: float = nan
    low: float = nan
    high: float = nan

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def percentage(hits: int, trials: int) -> Estimate:
    """With Wilson's interval."""
    if not trials:
        return Estimate()
    return Estimate(
        100 * hits / trials, *(100 * x for x in stats.binomtest(hits, trials).proportion_ci(0.95, "wilson"))
    )


def mean(values: ArrayLike) -> Estimate:
    return _bootstrap(np.mean, values)


def median(values: ArrayLike) -> Estimate:
    return _bootstrap(np.median, values)


def rank_correlation(one: ArrayLike, other: ArrayLike) -> Estimate:
    """Spearman's."""
    return _bootstrap(_spearman, one, other)


def _spearman(*samples: ArrayLike, axis: int) -> Any:
    x, y = (ranks - ranks.mean(axis, keepdims=True) for ranks in stats.rankdata(samples, axis=-1))
    with np.errstate(invalid="ignore"):
        return (x * y).sum(axis) / np.sqrt((x * x).sum(axis) * (y * y).sum(axis))


def _bootstrap(statistic: Callable[..., Any], *samples: ArrayLike) -> Estimate:
    """The percentile interval. Samples are paired."""
    data = np.array(samples, float)
    size = data.shape[1]
    if not size:
        return Estimate()
    value = float(statistic(*data, axis=-1))
    if size == 1:
        return Estimate(value)
    random = np.random.default_rng(0)
    draws = [statistic(*data[:, random.integers(size, size=(100, size))], axis=-1) for _ in range(_RESAMPLES // 100)]
    return Estimate(value, *np.percentile(draws, [2.5, 97.5]).tolist())
