"""Sets of states: zonotopes cut by boxes, and the network's operations on them, rounded outward.

float64 computes an expression that is m operations deep to within m 2^-52 times the same expression on absolute
values, in any order, fused or not. Each result is widened by more than that: see `slop`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from math import inf, nextafter
from sys import float_info

import numpy as np

from formal.arithmetic import Arithmetic
from formal.network import Affine, Tensor
from formal.networks.kernel import elementary
from formal.networks.kernel.cells import Indices
from formal.networks.kernel.counting import Flags
from formal.networks.kernel.elementary import TANH_ERROR, Floats
from formal.networks.kernel.rounding import LARGEST, ErrorModel, Overflow, as_floats

TINY = 2.0**-400
"""More than underflow can lose in any operation here, even after a product with `LARGEST`."""

_UP = 1 + 2.0**-20
"""Covers float64's rounding in a bound that is made of positive terms."""

# |tanh''| = |2t(1 - t^2)| is greatest, 0.76981, at t = tanh x = 0.57735 and at its negative.
_BEND, _BEFORE_BEND, _AFTER_BEND = 0.7699, 0.577, 0.578


def slop(size: Floats, depth: int) -> Floats:
    """A bound on float64's error in sums of `depth` terms and 16 further steps, on values up to `size`."""
    if not size.max(initial=0) <= LARGEST:  # A NaN ends here too.
        raise Overflow
    return size * ((depth + 16) * 2.0**-52) + TINY


@dataclass(frozen=True)
class Form:
    """Column j holds the x with low <= x <= high and |x - centre - generators y| <= radius for some |y| <= 1.

    `generators` is (units, rank, columns), and the rest (units, columns). Within one step all forms share y.
    """

    centre: Floats
    generators: Floats
    radius: Floats
    low: Floats
    high: Floats

    @classmethod
    def box(cls, low: Floats, high: Floats) -> "Form":
        radius = (high - low) / 2 + slop(np.maximum(-low, high), 0)
        return cls((low + high) / 2, np.empty((len(low), 0, low.shape[1])), radius, low, high)

    @property
    def parts(self) -> tuple[Floats, ...]:
        return self.centre, self.generators, self.radius, self.low, self.high

    @property
    def rank(self) -> int:
        return int(self.generators.shape[1])

    @cached_property
    def spread(self) -> Floats:
        """How far the zonotope reaches from its centre, but for rounding."""
        reach: Floats = np.abs(self.generators).sum(axis=1) + self.radius
        return reach

    @cached_property
    def magnitude(self) -> Floats:
        """A bound on |x|."""
        return np.maximum(-self.low, self.high)

    @cached_property
    def size(self) -> Floats:
        """A bound on every number that an operation takes from this form, but for rounding."""
        return np.maximum(np.abs(self.centre) + self.spread, self.magnitude)

    def tightened(self) -> "Form":
        """With the box cut down to the zonotope's range. If the two miss each other, any box will do."""
        reach = self.spread + slop(self.size, self.rank)
        low, high = np.maximum(self.low, self.centre - reach), np.minimum(self.high, self.centre + reach)
        return Form(self.centre, self.generators, self.radius, low, np.maximum(low, high))


@dataclass(frozen=True)
class _Stage:
    weight: Floats
    bias: Floats
    absolute: Floats
    gross: Floats
    gross_bias: Floats
    terms: int


def _sum(x: Floats, y: Floats) -> Floats:
    """Of generators. A form that has none does not depend on y."""
    return x + y if x.shape[1] and y.shape[1] else x if x.shape[1] else y


class Forms:
    """The algebra. Each result holds the exact one, and every one that the format's error model allows."""

    def __init__(self, arithmetic: Arithmetic) -> None:
        self._arithmetic, self._model = arithmetic, ErrorModel.of(arithmetic)

    def constant(self, values: Tensor) -> Form:
        near = as_floats(values, self._arithmetic)
        error = slop(np.abs(near), 0)
        return Form.box(near - error, near + error)

    def prepare(self, stage: Affine, terms: int, combine: Indices | None = None) -> _Stage:
        weight, bias = as_floats(stage.weight, self._arithmetic), as_floats(stage.bias, self._arithmetic)[:, None]
        gross, gross_bias = np.abs(weight), np.abs(bias)
        if combine is not None:
            weight, bias = combine @ weight, combine @ bias
            gross, gross_bias = abs(combine) @ gross, abs(combine) @ gross_bias
        return _Stage(weight, bias, gross if combine is None else np.abs(weight), gross, gross_bias, terms)

    def affine(self, prepared: _Stage, x: Form) -> Form:
        weight, bias, absolute = prepared.weight, prepared.bias, prepared.absolute
        units, rank, count = x.generators.shape
        generators = (weight @ x.generators.reshape(units, rank * count)).reshape(len(weight), rank, count)
        middle, half = weight @ ((x.low + x.high) / 2) + bias, absolute @ ((x.high - x.low) / 2)
        error = slop(prepared.gross @ x.size + prepared.gross_bias, units + rank)
        if self._model.unit:
            error += self._rounding(prepared.gross @ x.magnitude + prepared.gross_bias, prepared.terms)
        exact = Form(weight @ x.centre + bias, generators, absolute @ x.radius, middle - half, middle + half)
        return _widened(exact, error).tightened()

    def add(self, x: Form, y: Form, terms: int = 1) -> Form:
        generators = _sum(x.generators, y.generators)
        exact = Form(x.centre + y.centre, generators, x.radius + y.radius, x.low + y.low, x.high + y.high)
        error = slop(x.size + y.size, exact.rank) + self._rounding(x.magnitude + y.magnitude, terms)
        return _widened(exact, error).tightened()

    def multiply(self, x: Form, y: Form) -> Form:
        return _widened(_product(x, y), self._rounding(x.magnitude * y.magnitude, 1)).tightened()

    def mix(self, z: Form, x: Form, y: Form) -> Form:
        """The rounding allowed covers both z x + (1 - z) y and y + z (x - y)."""
        gap, rest = x.centre - y.centre, 1 - z.centre
        generators = _sum(x.generators * z.centre[:, None], y.generators * rest[:, None])
        generators = _sum(generators, z.generators * gap[:, None])
        apart = np.abs(_sum(x.generators, -y.generators)).sum(axis=1) + x.radius + y.radius
        radius = np.abs(z.centre) * x.radius + np.abs(rest) * y.radius + np.abs(gap) * z.radius + z.spread * apart
        corners = [b + w * (a - b) for w in (z.low, z.high) for a in (x.low, x.high) for b in (y.low, y.high)]
        exact = Form(
            y.centre + z.centre * gap, generators, radius, reduce(np.minimum, corners), reduce(np.maximum, corners)
        )
        error = slop((1 + z.size) * (x.size + y.size), 2 * exact.rank)
        error += self._rounding((1 + z.magnitude) * (x.magnitude + y.magnitude), 3)
        return _widened(exact, error).tightened()

    def relu(self, x: Form) -> Form:
        low, high = np.maximum(x.low, 0), np.maximum(x.high, 0)
        slope = np.where(x.low >= 0, 1.0, high / np.maximum(x.high - x.low, TINY))
        most = np.maximum(low - slope * x.low, high - slope * x.high)
        return _along(x, slope, np.zeros_like(most), most, low, high)

    def tanh(self, x: Form) -> Form:
        t = _tanh(x)
        return _widened(t, slop(t.radius + 1, 0) + self._model.activation) if self._model.unit else t

    def sigmoid(self, x: Form) -> Form:
        t = _tanh(Form(*(part / 2 for part in x.parts)))
        exact = Form(t.centre / 2 + 0.5, t.generators / 2, t.radius / 2, t.low / 2 + 0.5, t.high / 2 + 0.5)
        return _widened(exact, slop(np.abs(t.centre) + t.radius + 1, 0) + self._model.activation)

    def rows(self, x: Form, start: int, stop: int) -> Form:
        return Form(*(part[start:stop] for part in x.parts))

    def columns(self, x: Form, indices: Indices) -> Form:
        return Form(*(part.take(indices, axis=-1) for part in x.parts))

    def stack(self, parts: Sequence[Form]) -> Form:
        return Form(*(np.concatenate(each) for each in zip(*(form.parts for form in parts), strict=True)))

    def bounds(self, x: Form) -> tuple[Floats, Floats]:
        return x.low, x.high

    def at_most(self, low: Floats, high: Floats, limit: Fraction) -> tuple[Flags, Flags]:
        below = _float_below(limit)  # No float lies above it and at or under the limit.
        return high <= below, low > below

    def softmax_at_most(self, low: Floats, high: Floats, limit: Fraction) -> tuple[Flags, Flags]:
        least, most = elementary.exp_bounds(low, high)
        return least.sum(axis=1) >= -_float_below(-1 / limit), most.sum(axis=1) < _float_below(1 / limit)

    def _rounding(self, magnitude: Floats, terms: int) -> Floats | float:
        if not self._model.unit:
            return 0.0
        relative, absolute = self._model.of_sum(terms)
        error = (magnitude * relative + absolute) * _UP
        if not (magnitude + error).max(initial=0) * _UP <= self._model.largest:
            raise Overflow
        return error


def _float_below(value: Fraction) -> float:
    """The greatest float at or under `value`, which may be minus infinity."""
    near = float(min(max(value, -Fraction(float_info.max)), Fraction(float_info.max)))
    return near if near <= value else nextafter(near, -inf)


def _widened(x: Form, error: Floats | float) -> Form:
    """The roundings of these three sums are among those that the operation's `slop` paid for."""
    return Form(x.centre, x.generators, x.radius + error, x.low - error, x.high + error)


def _product(x: Form, y: Form) -> Form:
    generators = _sum(x.generators * y.centre[:, None], y.generators * x.centre[:, None])
    radius = np.abs(x.centre) * y.radius + np.abs(y.centre) * x.radius + x.spread * y.spread
    corners = [a * b for a in (x.low, x.high) for b in (y.low, y.high)]
    exact = Form(x.centre * y.centre, generators, radius, reduce(np.minimum, corners), reduce(np.maximum, corners))
    return _widened(exact, slop(x.size * y.size, x.rank + y.rank))


def _along(x: Form, slope: Floats, least: Floats, most: Floats, low: Floats, high: Floats) -> Form:
    """f(x), given that least <= f(x) - slope x <= most and low <= f(x) <= high. The box is taken as it is."""
    radius = slope * x.radius + (most - least) / 2
    useful = radius < (high - low) / 2
    error = slop(slope * x.size + np.maximum(-low, high) + np.where(useful, np.abs(least) + np.abs(most), 0), x.rank)
    centre = np.where(useful, slope * x.centre + (least + most) / 2, (low + high) / 2)
    radius = np.where(useful, radius, (high - low) / 2) + 2 * error
    return Form(centre, x.generators * (slope * useful)[:, None], radius, low, high)


def _tanh(x: Form) -> Form:
    """A function leaves its chord over a width w by at most w^2 / 8 times its second derivative, on one side."""
    first, last = elementary.tanh(x.low), elementary.tanh(x.high)
    width = x.high - x.low
    slope = np.clip((last - first) / np.maximum(width, TINY), 0, 1)
    ends = first - slope * x.low, last - slope * x.high
    concave = 2 * first * (1 - first * first), 2 * last * (1 - last * last)
    down = np.where((first < _AFTER_BEND) & (last > _BEFORE_BEND), _BEND, np.maximum(np.maximum(*concave), 0))
    up = np.where((first < -_BEFORE_BEND) & (last > -_AFTER_BEND), _BEND, np.maximum(-np.minimum(*concave), 0))
    sag = width * width / 8
    least = np.minimum(*ends) - sag * (up + 8 * TANH_ERROR) - TANH_ERROR
    most = np.maximum(*ends) + sag * (down + 8 * TANH_ERROR) + TANH_ERROR
    return _along(x, slope, least, most, np.maximum(first - TANH_ERROR, -1), np.minimum(last + TANH_ERROR, 1))
