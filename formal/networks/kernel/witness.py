"""What a network says after one string, for certain."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
from flint import ctx

from formal.arithmetic import Arithmetic, FloatFormat
from formal.deadline import Deadline
from formal.network import Network
from formal.networks.kernel.cells import V, state_size
from formal.networks.kernel.enumeration import pointwise
from formal.networks.kernel.forms import Form
from formal.networks.kernel.hulls import with_errors_as_generators
from formal.networks.kernel.points import Balls
from formal.networks.kernel.readouts import Numbers, Reader
from formal.networks.kernel.rounding import Overflow
from formal.networks.kernel.sweep import enclosing
from formal.networks.kernel.unrounded import MayRound
from formal.specification import Specification
from formal.verdicts import Said, is_wrong
from formal.words import Word

_FIRST_BITS = 128
_MOST_BITS = 2**15
_GENERATOR_ENTRIES = 2**20

_SLOW_IN_BALLS = 2**20
"""With more weights, making balls of them takes seconds, so boxes are tried first."""

_PRODUCTS_A_TOKEN = 2**32
"""With more, one step of a zonotope would take seconds."""


class Judge:
    """Keeps the network's converted weights from one string to the next."""

    def __init__(
        self, network: Network, specification: Specification, arithmetic: Arithmetic, deadline: Deadline
    ) -> None:
        self._problem, self._deadline = (network, specification, arithmetic), deadline
        self._network, self._specification, self._arithmetic = self._problem
        self._balls: dict[int, Reader[Numbers]] = {}

    def signals(self, word: Word) -> Said:
        """By ever finer means, until all are settled or one is certainly wrong."""
        said: Said = (None,) * (self._specification.outputs or 1)
        for attempt in self._attempts(word.length):
            with suppress(Overflow, MayRound):
                said = tuple(old if new is None else new for old, new in zip(said, attempt(word), strict=True))
            if None not in said or self.is_wrong(word, said):
                break
        return said

    def is_wrong(self, word: Word, said: Said) -> bool:
        expected = self._specification.expected(self._specification.language.machine.run(word))
        return bool(word.length) and is_wrong(said, expected)

    def _attempts(self, length: int) -> Iterator[Callable[[Word], Said]]:
        if isinstance(self._arithmetic, FloatFormat):
            yield self._in_boxes
            yield self._exactly
            if self._network.weights * state_size(self._network) <= _PRODUCTS_A_TOKEN:
                yield self._in_zonotopes
            return
        if self._network.weights > _SLOW_IN_BALLS:
            yield self._in_boxes
        bits = _FIRST_BITS
        # A ball may lose some bits at each step, though the network forgets its errors.
        while bits <= min(_MOST_BITS, 2048 + 64 * length):
            yield partial(self._in_balls, bits)
            bits *= 4
        if self._network.is_piecewise_linear:
            yield self._exactly

    def _in_balls(self, bits: int, word: Word) -> Said:
        with ctx.workprec(bits):
            if bits not in self._balls:
                self._deadline.check()
                self._balls[bits] = Reader(*self._problem, Balls(self._deadline))
            return _run(self._balls[bits], word, self._deadline)

    def _exactly(self, word: Word) -> Said:
        with ctx.workprec(4 * _FIRST_BITS):
            return _run(pointwise(*self._problem, self._deadline), word, self._deadline)

    @cached_property
    def enclosing(self) -> Reader[Form]:
        return enclosing(*self._problem)

    def _in_boxes(self, word: Word) -> Said:
        return _run(self.enclosing, word, self._deadline)

    def _in_zonotopes(self, word: Word) -> Said:
        """Errors that are followed through the network can cancel and decay. In a box they only add up."""
        size = self.enclosing.size
        most = min(16 * size + 64, _GENERATOR_ENTRIES // size)
        return _run(self.enclosing, word, self._deadline, partial(with_errors_as_generators, most=most))


def _run(reader: Reader[V], word: Word, deadline: Deadline, tidy: Callable[[Any], V] = lambda state: state) -> Said:
    letters = {letter: np.array([index]) for index, letter in enumerate(reader.table.letters)}
    state = reader.start()
    for letter in word:
        deadline.check()
        state = reader.step(tidy(state), letters[letter])
    on, off = reader.signals(state, 1)
    return tuple(True if yes else False if no else None for yes, no in zip(on[:, 0], off[:, 0], strict=True))
