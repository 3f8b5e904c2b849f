"""The equations of every cell, once, for any kind of number.

A value has one row for each unit and one column for each string in a batch.
"""

from collections.abc import Sequence
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from formal.network import Affine, Network, Recurrent, Tensor
from formal.specification import Specification

V = TypeVar("V")
Indices = NDArray[np.int64]


class Algebra(Protocol[V]):
    """Floats, balls, rationals or sets of states."""

    def constant(self, values: Tensor) -> V: ...
    def prepare(self, stage: Affine, terms: int, combine: Indices | None = None) -> Any:
        """`stage`, as part of a sum of `terms` terms. `combine` adds and subtracts its outputs without rounding."""

    def affine(self, prepared: Any, x: V) -> V: ...
    def add(self, x: V, y: V, terms: int = 1) -> V:
        """Either may be rounded `terms` times, as when it joins the other's sum early."""

    def multiply(self, x: V, y: V) -> V: ...
    def mix(self, z: V, x: V, y: V) -> V:
        """z x + (1 - z) y."""

    def relu(self, x: V) -> V: ...
    def tanh(self, x: V) -> V: ...
    def sigmoid(self, x: V) -> V: ...
    def rows(self, x: V, start: int, stop: int) -> V: ...
    def columns(self, x: V, indices: Indices) -> V: ...
    def stack(self, parts: Sequence[V]) -> V: ...


def compares_outputs(specification: Specification) -> bool:
    return specification.readout == "classes" or specification.cutoff is not None


def state_size(network: Network) -> int:
    return sum(layer.units * (2 if layer.kind == "lstm" else 1) for layer in network.layers)


def _differences(outputs: int) -> Indices:
    """Row i * outputs + j gives output j less output i."""
    unit = np.eye(outputs, dtype=np.int64)
    return (unit[None, :, :] - unit[:, None, :]).reshape(-1, outputs)


def _first_states(layer: Recurrent) -> list[Tensor]:
    given = (layer.c0, layer.h0) if layer.kind == "lstm" else (layer.h0,)
    return [np.zeros((layer.units, 1)) if each is None else each[:, None] for each in given]


class Cells(Generic[V]):
    """A network in one algebra. A state is each layer's c, if it has one, and h, from the bottom up."""

    def __init__(self, network: Network, specification: Specification, algebra: Algebra[V]) -> None:
        self.algebra, self._network, self._specification = algebra, network, specification
        self.size, self.weights = state_size(network), network.weights
        self._inputs = np.array(list(specification.inputs.values()))
        self._layers = [self._prepared(layer) for layer in network.layers]
        self._hidden = [algebra.prepare(each.affine, each.affine.inputs + 1) for each in network.hidden]
        self._head = None
        if network.head and specification.readout != "zero":
            combine = _differences(network.outputs) if compares_outputs(specification) else None
            self._head = algebra.prepare(network.head, network.head.inputs + 1, combine)
        vectors = algebra.constant(network.token_vectors.T)
        if network.projection:
            vectors = algebra.affine(algebra.prepare(network.projection, network.width + 1), vectors)
        self._drives = algebra.affine(self._layers[0][0], vectors)

    def start(self) -> V:
        """The state before the first letter."""
        parts = [self.algebra.constant(each) for layer in self._network.layers for each in _first_states(layer)]
        state = self.algebra.stack(parts)
        for marker in self._specification.lead_in:
            state = self._feed(state, np.array([marker]))
        return state

    def step(self, state: V, letters: Indices) -> V:
        """`letters` has an index into the machine's alphabet for each column."""
        return self._feed(state, self._inputs[letters])

    def read(self, state: V, count: int) -> V:
        """What the readout looks at in `count` columns: the top h, the logits, or the logits' differences."""
        for marker in self._specification.lead_out:
            state = self._feed(state, np.full(count, marker))
        values = self.algebra.rows(state, self.size - self._network.layers[-1].units, self.size)
        if self._head is None:
            return values
        for stage, prepared in zip(self._network.hidden, self._hidden, strict=True):
            values = self._activate(stage.activation, self.algebra.affine(prepared, values))
        return self.algebra.affine(self._head, values)

    def _prepared(self, layer: Recurrent) -> tuple[Any, Any]:
        terms = layer.from_input.inputs + layer.units + 2
        return self.algebra.prepare(layer.from_input, terms), self.algebra.prepare(layer.from_state, terms)

    def _activate(self, name: str, x: V) -> V:
        return {"relu": self.algebra.relu, "tanh": self.algebra.tanh}[name](x)

    def _feed(self, state: V, inputs: Indices) -> V:
        algebra, at = self.algebra, 0
        parts: list[V] = []
        for layer, (from_input, from_state) in zip(self._network.layers, self._layers, strict=True):
            n = layer.units
            drive = algebra.affine(from_input, parts[-1]) if parts else algebra.columns(self._drives, inputs)
            end = at + (2 * n if layer.kind == "lstm" else n)
            h = algebra.rows(state, end - n, end)
            echo = algebra.affine(from_state, h)
            if layer.kind == "lstm":
                parts += self._lstm(algebra.add(drive, echo), algebra.rows(state, at, at + n), n)
            elif layer.kind == "gru":
                parts.append(self._gru(drive, echo, h, layer))
            else:
                parts.append(self._activate(layer.kind, algebra.add(drive, echo)))
            at = end
        return algebra.stack(parts)

    def _lstm(self, gates: V, c: V, n: int) -> list[V]:
        a = self.algebra
        i, f, g, o = (a.rows(gates, k * n, (k + 1) * n) for k in range(4))
        c = a.add(a.multiply(a.sigmoid(f), c), a.multiply(a.sigmoid(i), a.tanh(g)))
        return [c, a.multiply(a.sigmoid(o), a.tanh(c))]

    def _gru(self, drive: V, echo: V, h: V, layer: Recurrent) -> V:
        a, n = self.algebra, layer.units
        gates = a.sigmoid(a.add(a.rows(drive, 0, 2 * n), a.rows(echo, 0, 2 * n)))
        r, z = a.rows(gates, 0, n), a.rows(gates, n, 2 * n)
        reset = a.multiply(r, a.rows(echo, 2 * n, 3 * n))
        new = a.tanh(a.add(a.rows(drive, 2 * n, 3 * n), reset, layer.from_input.inputs + 1))
        return a.mix(z, h, new)
