"""A ReLU network as one list of gates in exact rationals, whatever its layers, head and marker tokens."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from flint import fmpq

from formal.deadline import NEVER, Deadline
from formal.network import Affine, Network, Tensor
from formal.specification import Specification

MAX_WEIGHTS, MAX_UNITS = 50_000, 300

ZERO, ONE = fmpq(0), fmpq(1)

Vector = list[Any]
"""Entry 0 is 1 for a point and 0 for a direction. The units follow, and then, in an invariant, the counters."""

Form = dict[int, Any]
"""A linear form by its coefficients: 0 is the constant, j is entry j, and -j is unit j one token earlier."""


def value(form: Form, vector: Vector) -> Any:
    total = ZERO
    for index, weight in form.items():
        total += weight * vector[index]
    return total


def combined(*terms: tuple[Any, Form]) -> Form:
    """The sum of factor * form, without zero coefficients."""
    total: Form = {}
    for factor, form in terms:
        for index, weight in form.items():
            total[index] = total.get(index, ZERO) + factor * weight
    return {index: weight for index, weight in total.items() if weight}


def negated(form: Form) -> Form:
    return {index: -weight for index, weight in form.items()}


def shifted(form: Form, amount: Any) -> Form:
    return {**form, 0: form.get(0, ZERO) + amount}


@dataclass(frozen=True)
class Circuit:
    """On a letter, unit j = 1, 2, ... becomes max(0, gates[letter][j - 1]), in this order.

    An MLP head, and the step on an end marker, are units that no later token reads. `start` is the vector
    after a start marker. Under the readout `zero`, the one output is >= 0 exactly if the signal is on.
    """

    names: tuple[str, ...]
    gates: dict[str, list[Form]]
    outputs: list[Form]
    start: Vector

    @property
    def units(self) -> int:
        return len(self.names)

    def remembering(self, vector: Vector) -> Vector:
        """A copy to compute a step in, which keeps the old units at the negative indices."""
        return vector + vector[self.units : 0 : -1]


def circuit_of(network: Network, specification: Specification, deadline: Deadline = NEVER) -> Circuit | None:
    """None for a network that is not all ReLU, or too large for exact arithmetic."""
    stages = [stage for layer in network.layers for stage in (layer.from_input, layer.from_state)]
    stages += [stage.affine for stage in network.hidden]
    if not network.is_piecewise_linear or sum(stage.weight.size for stage in stages) > MAX_WEIGHTS:
        return None
    if sum(layer.units for layer in network.layers) + sum(each.affine.outputs for each in network.hidden) > MAX_UNITS:
        return None
    if specification.readout == "zero" and specification.threshold and network.layers[-1].units > 1:
        return None  # "Every unit is below a threshold" is not the sign of one sum.
    labels = [f"l{depth}.h" for depth in range(len(network.layers))] if network.layers[1:] else ["h"]
    names = [f"{h}[{unit}]" for h, layer in zip(labels, network.layers, strict=True) for unit in range(layer.units)]
    recurrent = len(names)
    start = [ONE, *(x for layer in network.layers for x in _numbers(layer.h0) or [ZERO] * layer.units)]
    earlier = range(-1, -recurrent - 1, -1)
    for token in specification.lead_in:
        start += start[:0:-1]
        for unit, gate in enumerate(_step(network, token, earlier, 1), 1):
            start[unit] = max(ZERO, value(gate, start))
        del start[recurrent + 1 :]
    observers: list[Form] = []
    for token in specification.lead_out:
        observers += _step(network, token, range(1, recurrent + 1), recurrent + 1)
        names += [f"end.{name}" for name in names]
    read = _entries(len(names) - network.layers[-1].units + 1, network.layers[-1].units)
    if specification.readout == "zero" or network.head is None:
        threshold = fmpq(*specification.threshold.as_integer_ratio())
        outputs = [combined((threshold, {0: ONE}), *((-ONE, unit) for unit in read))]
    else:
        for depth, stage in enumerate(network.hidden):
            observers += _applied(stage.affine, read)
            read = _entries(len(names) + 1, stage.affine.outputs)
            names += [f"mlp{depth}[{unit}]" for unit in range(len(read))]
        outputs = _applied(network.head, read)
    gates = {}
    for letter, token in specification.inputs.items():
        deadline.check()
        gates[letter] = _step(network, token, earlier, 1) + observers
    return Circuit(tuple(names), gates, outputs, start + [ZERO] * len(observers))


def _step(network: Network, token: int, sources: Sequence[int], first: int) -> list[Form]:
    """The recurrent layers' gates on one token. They read their state at `sources`, and are numbered from `first`."""
    below: list[Form] = [{0: fmpq(*entry.as_integer_ratio())} for entry in network.encoding(token)]
    if network.projection:
        below = _applied(network.projection, below)
    gates: list[Form] = []
    for layer in network.layers:
        done = len(gates)
        state = [{index: ONE} for index in sources[done : done + layer.units]]
        pairs = zip(_applied(layer.from_input, below), _applied(layer.from_state, state), strict=True)
        gates += [combined((ONE, driven), (ONE, kept)) for driven, kept in pairs]
        below = _entries(first + done, layer.units)
    return gates


def _entries(first: int, count: int) -> list[Form]:
    return [{index: ONE} for index in range(first, first + count)]


def _applied(stage: Affine, inputs: Iterable[Form]) -> list[Form]:
    forms = [{0: ONE}, *inputs]
    rows = zip(_numbers(stage.bias), stage.weight, strict=True)
    return [combined(*zip([bias, *_numbers(row)], forms, strict=True)) for bias, row in rows]


def _numbers(tensor: Tensor | None) -> Vector:
    return [] if tensor is None else [fmpq(*entry.as_integer_ratio()) for entry in tensor.tolist()]
