"""From a one-cell network, a specification and an arithmetic to the few numbers that decide it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from formal.arithmetic import Arithmetic, FloatFormat
from formal.cell.floats import evaluation as floats
from formal.cell.floats.cell import RoundedCell, linear
from formal.cell.floats.signals import rounded_signal
from formal.cell.reals import evaluation as reals
from formal.cell.reals.cell import ZERO, Cell, drive
from formal.cell.zones import Bound, Count, Interval, Signal, Zones, count_of
from formal.deadline import NEVER, Deadline
from formal.errors import InputError
from formal.languages.dyck import CLOSER, LANGUAGES, OPENER
from formal.network import Affine, Network, exact
from formal.specification import OUTPUTS, Specification
from formal.words import Word


def is_one_cell_problem(network: Network, specification: Specification) -> bool:
    """Whether the arguments of this package apply: they are about two languages and three readouts."""
    about_counting = specification.language in LANGUAGES.values() and specification.readout in OUTPUTS
    return network.is_one_relu_cell and about_counting and not specification.lead_out


@dataclass(frozen=True)
class Problem:
    """Does `cell` stay in `zones`? Its words are over `OPENER` and `CLOSER`, whatever the user's tokens."""

    cell: Cell | RoundedCell
    signals: tuple[Signal, ...]
    zones: Zones
    specification: Specification

    @classmethod
    def of(cls, network: Network, specification: Specification, arithmetic: Arithmetic) -> "Problem":
        if not is_one_cell_problem(network, specification):
            raise ValueError("the network is not one ReLU cell, or the specification is not one of counting")
        specification.check_fits(network)
        cell: Cell | RoundedCell
        if isinstance(arithmetic, FloatFormat):
            cell = _rounded_cell(network, specification, arithmetic)
        else:
            cell = exact_cell(network, specification)
        signals = _signals(network, specification, arithmetic)
        return cls(cell, signals, Zones.of(signals, specification), specification)

    def count_after(self, word: Word) -> Count:
        return count_of(self.specification.language.machine.run(word))

    def ends_within(self, word: Word, interval: Interval, deadline: Deadline = NEVER) -> bool | None:
        if isinstance(self.cell, Cell):
            return reals.ends_within(self.cell, word, interval, deadline)
        return floats.state_after(self.cell, word, deadline) in interval

    def fails(self, word: Word, deadline: Deadline = NEVER) -> bool:
        """True only if the cell is certainly wrong at the last token of `word`."""
        zone = self.zones.at(self.count_after(word))
        return bool(word.blocks) and zone is not None and self.ends_within(word, zone, deadline) is False


def exact_cell(network: Network, specification: Specification) -> Cell:
    layer, alphabet = network.layers[0], specification.alphabet
    (U,), (bias,) = exact(layer.from_state.weight), exact(layer.from_state.bias)

    def driven(index: int) -> Any:
        return _input_term(network, index, lambda value: value, drive) + bias

    (h0,) = [ZERO] if layer.h0 is None else exact(layer.h0)
    for index in alphabet.lead_in:
        h0 = max(ZERO, U * h0 + driven(index))
    return Cell(driven(alphabet.index(OPENER)), driven(alphabet.index(CLOSER)), U, h0)


@np.errstate(all="ignore")
def _rounded_cell(network: Network, specification: Specification, format: FloatFormat) -> RoundedCell:
    layer, alphabet = network.layers[0], specification.alphabet
    (U,), (bias,) = exact(layer.from_state.weight), exact(layer.from_state.bias)

    def term(index: int) -> Any:
        return _input_term(network, index, format.nearest, lambda *operands: linear(format, *operands))

    (h0,) = [ZERO] if layer.h0 is None else exact(layer.h0)
    terms = term(alphabet.index(OPENER)), term(alphabet.index(CLOSER))
    cell = RoundedCell(format, *terms, *map(format.nearest, (U, bias, h0)))
    first_steps = [cell.total(cell.bias, token) for token in (OPENER, CLOSER)]
    for index in alphabet.lead_in:
        first_steps.append(format.store(cell.recurrent(cell.h0) + term(index)))
        cell = replace(cell, h0=np.maximum(first_steps[-1], 0))
    if not np.isfinite(first_steps).all():
        raise InputError(f"the cell overflows {format.name} on its first token: use a wider --arithmetic")
    return cell


def _input_term(network: Network, index: int, number: Callable[[Fraction], Any], dot: Callable[..., Any]) -> Any:
    """W_ih . x + b_ih for one token, in the arithmetic that `number` and `dot` stand for."""

    def through(stage: Affine, vector: list[Any]) -> list[Any]:
        rows = ([number(weight) for weight in exact(row)] for row in stage.weight)
        return [dot(row, vector, number(bias)) for row, bias in zip(rows, exact(stage.bias), strict=True)]

    vector = [number(entry) for entry in network.encoding(index)]
    if network.projection:
        vector = through(network.projection, vector)
    return through(network.layers[0].from_input, vector)[0]


def _signals(network: Network, specification: Specification, arithmetic: Arithmetic) -> tuple[Signal, ...]:
    if specification.readout == "zero" or network.head is None:
        threshold = specification.threshold
        if isinstance(arithmetic, FloatFormat):  # PyTorch too compares in the tensor's own format.
            threshold = Fraction(float(arithmetic.nearest(threshold)))
        return (Signal.on_below(Bound(threshold, True)),)
    outputs = zip(exact(network.head.weight), exact(network.head.bias), strict=True)
    if isinstance(arithmetic, FloatFormat):
        return tuple(rounded_signal(arithmetic, *map(arithmetic.nearest, output)) for output in outputs)
    return tuple(_exact_signal(*output) for output in outputs)


def _exact_signal(weight: Fraction, bias: Fraction) -> Signal:
    if not weight:
        return Signal.constant(bias >= 0)
    edge = Bound(-bias / weight, True)
    return Signal.on_above(edge) if weight > 0 else Signal.on_below(edge)
