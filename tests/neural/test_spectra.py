import cmath
from math import isnan, log, pi

import numpy as np
import pytest

from neural.spectra import MEASURES, Spectrum

STEPS = np.arange(100)


def wave(k):
    return np.cos(2 * pi * k * STEPS / 100)


@pytest.mark.parametrize("length", [4, 5, 17, 100])
def test_amplitudes_are_those_of_the_defining_sum(length):
    signal, terms = np.random.default_rng(length).random(length), range(1, length // 2 + 1)
    sums = [sum(x * cmath.exp(-2j * pi * k * n / length) for n, x in enumerate(signal)) for k in terms]
    spectrum = Spectrum.of(signal)
    assert spectrum.amplitudes == pytest.approx(np.abs(sums))
    assert spectrum.frequencies == pytest.approx([2 * pi * k / length for k in terms])


@pytest.mark.parametrize("k", [1, 7, 50])
def test_a_sinusoid_on_a_large_constant(k):
    expected = {"dominant_frequency": 2 * pi * k / 100, "centroid": 2 * pi * k / 100, "entropy": 0}
    assert Spectrum.of(0.9 + 0.01 * wave(k)).medians() == pytest.approx(expected, abs=1e-9)


def test_the_centroid_and_the_entropy_weigh_by_power():
    spectrum = Spectrum.of(wave(5) + 2 * wave(20))
    assert spectrum.dominant_frequency == pytest.approx(2 * pi * 0.2)
    assert spectrum.centroid == pytest.approx(2 * pi * (0.2 * 0.05 + 0.8 * 0.2))
    assert spectrum.entropy == pytest.approx(-(0.2 * log(0.2) + 0.8 * log(0.8)) / log(50))


def test_impulses_have_equal_amplitudes_and_the_lowest_wins():
    spectrum = Spectrum.of(np.eye(100))
    assert spectrum.dominant_frequency == pytest.approx(np.full(100, 2 * pi / 100))
    assert spectrum.entropy == pytest.approx(np.ones(100))


@pytest.mark.parametrize(
    "signal", [np.zeros(100), np.full(100, 0.1), 1 - 6e-8 * (STEPS % 2), [0, 1, np.nan, 1], [0, 1, np.inf, 1]]
)
def test_a_flat_or_broken_signal_has_no_measures(signal):
    spectrum = Spectrum.of(signal)
    assert spectrum.flat
    assert [isnan(each) for each in (*spectrum.measures().values(), *spectrum.medians().values())] == [True] * 6


def test_medians_leave_flat_signals_out():
    spectrum = Spectrum.of([wave(2), wave(3), np.ones(100), 1e200 * wave(30)])
    assert spectrum.flat.tolist() == [False, False, True, False]
    assert [spectrum.medians()[name] for name in MEASURES] == pytest.approx([0.06 * pi, 0.06 * pi, 0], abs=1e-9)


def test_too_short_a_signal_is_refused():
    with pytest.raises(ValueError, match="at least 4 steps"):
        Spectrum.of([0, 1, 0])
