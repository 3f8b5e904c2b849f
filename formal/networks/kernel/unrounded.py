"""A piecewise-linear network in a float format, for as long as no operation can round at all.

That is so while every product is a multiple of one power of two, and no sum of their sizes needs more digits
than the format has. Then any order of summation gives the exact result, and ties are real.
"""

from fractions import Fraction
from math import inf
from typing import Any

from formal.arithmetic import FloatFormat
from formal.deadline import Deadline
from formal.network import Affine, Tensor
from formal.networks.kernel.cells import Indices
from formal.networks.kernel.points import Rationals
from formal.networks.kernel.readouts import Numbers
from formal.networks.kernel.rounding import stored

_Stage = tuple[Any, Any, float, float]


class MayRound(Exception):
    """The format may not hold some intermediate result."""


def _last_digit(values: Numbers) -> float:
    """The greatest k such that all these dyadic rationals are multiples of 2^k."""
    ratios = [(int(each.p), int(each.q)) for each in values.ravel() if each]
    return min(((p & -p).bit_length() - q.bit_length() for p, q in ratios), default=inf)


class Unrounded(Rationals):
    """One grid and one greatest sum serve the whole run, because a layer adds two affine maps in any order."""

    def __init__(self, format: FloatFormat, deadline: Deadline) -> None:
        super().__init__(deadline)
        self._format, self._digit, self._greatest = format, inf, Fraction(0)

    def constant(self, values: Tensor) -> Numbers:
        return super().constant(stored(values, self._format))

    def prepare(self, stage: Affine, terms: int, combine: Indices | None = None) -> _Stage:
        weight, bias = stored(stage.weight, self._format), stored(stage.bias, self._format)
        exact, gross = Rationals(self._deadline), Affine(abs(weight), abs(bias))
        weight_digit = min(_last_digit(exact.constant(block)) for block in self._blocks(weight))
        digits = weight_digit, _last_digit(exact.constant(bias))
        return exact.prepare(Affine(weight, bias), terms, combine), exact.prepare(gross, terms), *digits

    def affine(self, prepared: _Stage, x: Numbers) -> Numbers:
        stage, gross, weight_digit, bias_digit = prepared
        greatest = super().affine(gross, abs(x)).max()
        self._greatest = max(self._greatest, 2 * Fraction(int(greatest.p), int(greatest.q)))
        self._digit = min(self._digit, weight_digit + _last_digit(x), bias_digit)
        if self._greatest and (
            self._digit < 1 - self._format.max_exponent
            or self._greatest > min(Fraction(2) ** int(self._digit + self._format.precision), self._format.largest)
        ):
            raise MayRound
        return super().affine(stage, x)
