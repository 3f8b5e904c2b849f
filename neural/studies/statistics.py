"""Estimates with 95 % intervals, and rank tests. Resampling is seeded, and what cannot be estimated is NaN."""

from collections.abc import Callable
from math import nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

_RESAMPLES = 1000
_EXACT = 100
_TIE_DIGITS = 12
"""Rounding must not rank values that are equal."""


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


class Comparison(NamedTuple):
    """A difference with a two-sided rank test. `shift` is the rank-biserial correlation: from -1, all lower, to 1."""

    difference: Estimate = Estimate()
    shift: float = nan
    p: float = nan


def paired_test(differences: ArrayLike) -> Comparison:
    """The mean difference, and Wilcoxon's signed-rank test."""
    values = np.round(np.asarray(differences, float), _TIE_DIGITS)
    if not len(values):
        return Comparison()
    moved = values[values != 0]
    if not len(moved):
        return Comparison(mean(values), 0, 1)
    ranks = stats.rankdata(np.abs(moved))
    return Comparison(mean(values), float(ranks @ np.sign(moved) / ranks.sum()), _signed_rank_p(moved, ranks))


def _signed_rank_p(values: NDArray[np.float64], ranks: NDArray[np.float64]) -> float:
    """Exact for small samples. Frequencies often tie, and then SciPy is exact only by trying every set of signs."""
    if len(values) > _EXACT:
        return float(stats.wilcoxon(values, method="approx").pvalue)
    doubled, chances = (2 * ranks).astype(int), np.ones(1)
    for rank in doubled:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return min(1.0, 2 * float(chances[: min(doubled[values > 0].sum(), doubled[values < 0].sum()) + 1].sum()))


def sign_test(differences: ArrayLike) -> Comparison:
    """The median difference, and the sign test: whether most are positive, however skewed they are."""
    values = np.asarray(differences, float)
    above, moved = int((values > 0).sum()), int(np.count_nonzero(values))
    if not moved:
        return Comparison(median(values), 0, 1) if len(values) else Comparison()
    return Comparison(median(values), 2 * above / moved - 1, float(stats.binomtest(above, moved).pvalue))


def unpaired_test(one: ArrayLike, other: ArrayLike) -> Comparison:
    """The difference of the means, and Mann and Whitney's test."""
    x, y = (np.round(np.asarray(each, float), _TIE_DIGITS) for each in (one, other))
    if not (len(x) and len(y)):
        return Comparison()
    difference, random = Estimate(float(x.mean() - y.mean())), np.random.default_rng(0)
    if min(len(x), len(y)) > 1:
        xs, ys = (np.array([random.choice(each, len(each)).mean() for _ in range(_RESAMPLES)]) for each in (x, y))
        difference = Estimate(difference.value, *np.percentile(xs - ys, [2.5, 97.5]).tolist())
    if np.ptp([*x, *y]) == 0:
        return Comparison(difference, 0, 1)
    result = stats.mannwhitneyu(x, y)
    return Comparison(difference, float(2 * result.statistic / (len(x) * len(y)) - 1), float(result.pvalue))


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Adjusted for being tested together. A test that could not be made, which is NaN, does not count."""
    values = np.array(p_values, float)
    order = np.argsort(values)[: np.isfinite(values).sum()]
    values[order] = np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return values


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
