"""Single states over the reals: Arb's balls for any network, and rationals for piecewise-linear ones."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat

from formal.deadline import Deadline
from formal.network import Affine, Tensor
from formal.networks.kernel.cells import Indices
from formal.networks.kernel.counting import Flags
from formal.networks.kernel.readouts import Numbers


def _rational(value: float | Fraction) -> fmpq:
    return fmpq(*value.as_integer_ratio())


_WEIGHTS_AT_ONCE = 2**16

_ZERO = fmpq(0)
_rationals: Any = np.frompyfunc(_rational, 1, 1)
_balls = np.frompyfunc(arb, 1, 1)
_exp = np.frompyfunc(lambda x: arb(x).exp(), 1, 1)
_tanh = np.frompyfunc(arb.tanh, 1, 1)
_ball_relu = np.frompyfunc(lambda x: x if x >= 0 else arb(0) if x <= 0 else x.union(arb(0)), 1, 1)


class Balls:
    """Arrays of `arb`, at FLINT's working precision. A comparison of balls is true only where it is certain."""

    _matrix: Any = arb_mat

    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline

    def _in_time(self, blocks: Sequence[Any]) -> Iterator[Any]:
        """A wide matrix is kept as blocks of rows, since FLINT would take many seconds over the whole."""
        for index, block in enumerate(blocks):
            if index:
                self._deadline.check()
            yield block

    def _blocks(self, weight: Tensor) -> Iterator[Tensor]:
        rows = max(1, _WEIGHTS_AT_ONCE // weight.shape[1])
        return self._in_time([weight[at : at + rows] for at in range(0, len(weight), rows)])

    def constant(self, values: Tensor) -> Numbers:
        return np.asarray(_balls(self._entries(values)))

    def _entries(self, values: Tensor) -> Numbers:
        """As FLINT takes them. Arb takes a float exactly."""
        return np.asarray(_rationals(values)) if values.dtype == object or self._matrix is fmpq_mat else values

    def prepare(self, stage: Affine, terms: int, combine: Indices | None = None) -> Any:
        weight, bias = stage.weight, stage.bias[:, None]
        if combine is not None:  # In rationals, so that equal outputs tie exactly.
            weight, bias = (combine.astype(object) @ np.frompyfunc(Fraction, 1, 1)(each) for each in (weight, bias))
        return [self._matrix(self._entries(block).tolist()) for block in self._blocks(weight)], self.constant(bias)

    def affine(self, prepared: Any, x: Numbers) -> Numbers:
        (blocks, bias), columns = prepared, self._matrix(x.tolist())
        products = [np.fromiter((block * columns).entries(), object) for block in self._in_time(blocks)]
        return self.add(np.concatenate(products).reshape(-1, x.shape[1]), bias)

    def add(self, x: Numbers, y: Numbers, terms: int = 1) -> Numbers:
        return np.asarray(x + y)

    def multiply(self, x: Numbers, y: Numbers) -> Numbers:
        return np.asarray(x * y)

    def mix(self, z: Numbers, x: Numbers, y: Numbers) -> Numbers:
        return np.asarray(z * x + (1 - z) * y)

    def relu(self, x: Numbers) -> Numbers:
        return np.asarray(_ball_relu(x))

    def tanh(self, x: Numbers) -> Numbers:
        return np.asarray(_tanh(x))

    def sigmoid(self, x: Numbers) -> Numbers:
        return np.asarray((self.tanh(x / 2) + 1) / 2)

    def rows(self, x: Numbers, start: int, stop: int) -> Numbers:
        return x[start:stop]

    def columns(self, x: Numbers, indices: Indices) -> Numbers:
        return x[:, indices]

    def stack(self, parts: Sequence[Numbers]) -> Numbers:
        return np.concatenate(parts)

    def bounds(self, x: Numbers) -> tuple[Numbers, Numbers]:
        return x, x

    def at_most(self, low: Numbers, high: Numbers, limit: Fraction) -> tuple[Flags, Flags]:
        return high * limit.denominator <= limit.numerator, low * limit.denominator > limit.numerator

    def softmax_at_most(self, low: Numbers, high: Numbers, limit: Fraction) -> tuple[Flags, Flags]:
        total = _exp(low).sum(axis=1) * limit.numerator
        return total >= limit.denominator, total < limit.denominator


class Rationals(Balls):
    """Arrays of `fmpq`, for networks with no tanh or sigmoid. Only a softmax is left to Arb."""

    _matrix = fmpq_mat

    def constant(self, values: Tensor) -> Numbers:
        return np.asarray(_rationals(values))

    def relu(self, x: Numbers) -> Numbers:
        return np.where(x > 0, x, np.array(_ZERO, object))
