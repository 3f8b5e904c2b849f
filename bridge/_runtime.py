"""A `Network` put back into PyTorch's own modules, to see what PyTorch does with a string."""

from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch import nn

from formal.arithmetic import FloatFormat
from formal.deadline import NEVER, Deadline
from formal.network import Affine, Network, Recurrent, Tensor, exact
from formal.specification import Specification
from formal.words import Word

_CHUNK = 4096


class Runtime:
    """On the CPU, at batch size 1, with the weights rounded to `format`."""

    def __init__(self, network: Network, format: FloatFormat) -> None:
        self._network, self._format = network, format
        self._dtype = getattr(torch, format.name)
        with torch.random.fork_rng(devices=[]):  # Building a module draws from the caller's generator.
            self._layers = [self._module(layer) for layer in network.layers]

    def is_wrong(self, word: Word, specification: Specification, deadline: Deadline = NEVER) -> bool:
        """Whether the readout disagrees with the machine at the last token."""
        alphabet = specification.alphabet
        indices = {token: alphabet.index(token) for token in specification.language.machine.alphabet}
        with torch.autocast("cpu", enabled=False):  # The caller may be inside a training loop.
            state, logits = self.run(chain(alphabet.lead_in, map(indices.__getitem__, word)), deadline)
        if specification.readout == "zero":
            signals = [bool((state <= self._tensor(np.array(specification.threshold))).all())]
        else:
            signals = (logits >= 0).tolist()
        return specification.expected(specification.language.machine.run(word)) not in (None, tuple(signals))

    @torch.no_grad()
    def run(self, inputs: Iterable[int], deadline: Deadline = NEVER) -> tuple[torch.Tensor, torch.Tensor]:
        """The top layer's state and the logits after the last of some inputs."""
        network, inputs = self._network, iter(inputs)
        table = self._tensor(np.eye(network.width) if network.embedding is None else network.embedding)
        states = [self._first_state(layer) for layer in network.layers]
        while chunk := list(islice(inputs, _CHUNK)):
            deadline.check()
            values = self._apply(network.projection, table[chunk, None])
            for index, module in enumerate(self._layers):
                values, states[index] = module(values, states[index])
        return values[-1, 0], self._apply(network.head, values)[-1, 0]

    def _tensor(self, values: Tensor) -> torch.Tensor:
        stored = self._network.stored_as is self._format and values.dtype != object
        rounded = values if stored else np.array([self._format.nearest(x) for x in exact(values)])
        return torch.tensor(rounded, device="cpu").reshape(values.shape).to(self._dtype)

    def _apply(self, stage: Affine | None, values: torch.Tensor) -> torch.Tensor:
        if stage is None:
            return values
        return nn.functional.linear(values, self._tensor(stage.weight), self._tensor(stage.bias))

    def _module(self, layer: Recurrent) -> nn.Module:
        build: Any = {"gru": nn.GRU, "lstm": nn.LSTM}.get(layer.kind, nn.RNN)
        options = {"nonlinearity": layer.kind} if build is nn.RNN else {}
        module: nn.Module = build(layer.from_input.inputs, layer.units, dtype=self._dtype, device="cpu", **options)
        weights: dict[str, torch.Tensor] = {}
        for name, stage in (("ih", layer.from_input), ("hh", layer.from_state)):
            weights |= {
                f"weight_{name}_l0": self._tensor(stage.weight),
                f"bias_{name}_l0": self._tensor(stage.bias),
            }
        module.load_state_dict(weights)
        return module

    def _first_state(self, layer: Recurrent) -> Any:
        h0, c0 = (self._tensor(np.zeros(layer.units) if x is None else x)[None, None] for x in (layer.h0, layer.c0))
        return (h0, c0) if layer.kind == "lstm" else h0
