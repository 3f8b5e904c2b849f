"""What a network says after one string, for certain."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
from flint import ctx

from formal.arithmetic import Arithmetic, FloatFormat
from formal.deadline import NEVER, Deadline
from formal.network import Network
from formal.networks.kernel.cells import V
from formal.networks.kernel.enumeration import pointwise
from formal.networks.kernel.forms import Form
from formal.networks.kernel.hulls import hulls
from formal.networks.kernel.points import Balls, is_piecewise_linear
from formal.networks.kernel.readouts import Numbers, Reader
from formal.networks.kernel.rounding import Overflow
from formal.networks.kernel.sweep import capacity, enclosing
from formal.networks.kernel.unrounded import MayRound
from formal.specification import Specification
from formal.words import Word

Said = tuple[bool | None, ...]
"""The signals, with None for one that a tie or the error model leaves open."""

_FIRST_BITS = 128
_MOST_BITS = 2**15


class Judge:
    """Keeps the network's converted weights from one string to the next."""

    def __init__(self, network: Network, specification: Specification, arithmetic: Arithmetic) -> None:
        self._problem, self._specification = (network, specification, arithmetic), specification
        self._in_format, self._linear = isinstance(arithmetic, FloatFormat), is_piecewise_linear(network)
        self._balls: dict[int, Reader[Numbers]] = {}

    def signals(self, word: Word, deadline: Deadline = NEVER) -> Said:
        """By ever finer means, until all are settled or one is certainly wrong."""
        said: Said = (None,) * (self._specification.outputs or 1)
        for attempt in self._attempts(word.length):
            with suppress(Overflow, MayRound):
                said = tuple(
                    old if new is None else new for old, new in zip(said, attempt(word, deadline), strict=True)
                )
            if None not in said or self.is_wrong(word, said):
                break
        return said

    def is_wrong(self, word: Word, said: Said) -> bool:
        expected = self._specification.expected(self._specification.language.machine.run(word))
        if expected is None or not word.length:
            return False
        return any(signal is (not wanted) for signal, wanted in zip(said, expected, strict=True))

    def _attempts(self, length: int) -> Iterator[Callable[[Word, Deadline], Said]]:
        if self._in_format:
            yield partial(self._in_sets, False)
            yield self._exactly
            yield partial(self._in_sets, True)
            return
        bits = _FIRST_BITS
        # A ball may lose some bits at each step, though the network forgets its errors.
        while bits <= min(_MOST_BITS, 2048 + 64 * length):
            yield partial(self._in_balls, bits)
            bits *= 4
        if self._linear:
            yield self._exactly

    def _in_balls(self, bits: int, word: Word, deadline: Deadline) -> Said:
        with ctx.workprec(bits):
            if bits not in self._balls:
                deadline.check()
                self._balls[bits] = Reader(*self._problem, Balls())
            return _run(self._balls[bits], word, deadline)

    def _exactly(self, word: Word, deadline: Deadline) -> Said:
        with ctx.workprec(4 * _FIRST_BITS):
            return _run(pointwise(*self._problem), word, deadline)

    @cached_property
    def _enclosing(self) -> Reader[Form]:
        return enclosing(*self._problem)

    def _in_sets(self, turning: bool, word: Word, deadline: Deadline) -> Said:
        """A zonotope that turns with the errors grows far more slowly than a box."""
        size = self._enclosing.size
        rank = size if turning and capacity(size, size) else 0
        tidy = partial(hulls, starts=np.zeros(1, np.int64), rank=rank, scales=np.ones(size))
        return _run(self._enclosing, word, deadline, tidy)


def _run(reader: Reader[V], word: Word, deadline: Deadline, tidy: Callable[[Any], V] = lambda state: state) -> Said:
    letters = {letter: np.array([index]) for index, letter in enumerate(reader.table.letters)}
    state = reader.start()
    for letter in word:
        deadline.check()
        state = reader.step(tidy(state), letters[letter])
    on, off = reader.signals(state, 1)
    return tuple(True if yes else False if no else None for yes, no in zip(on[:, 0], off[:, 0], strict=True))


def signals(
    network: Network, specification: Specification, arithmetic: Arithmetic, word: Word, deadline: Deadline = NEVER
) -> Said:
    return Judge(network, specification, arithmetic).signals(word, deadline)


def fails(
    network: Network, specification: Specification, arithmetic: Arithmetic, word: Word, deadline: Deadline = NEVER
) -> bool:
    """True only if the network is proved wrong at the end of `word`: in a format, however it rounds."""
    judge = Judge(network, specification, arithmetic)
    return judge.is_wrong(word, judge.signals(word, deadline))
