"""The kernel's enumeration as an engine: it passes the ties at which sets of states raise an alarm."""

from collections.abc import Generator
from functools import partial
from itertools import accumulate
from math import lcm

import numpy as np

from formal.network import Network, exact
from formal.networks.kernel.enumeration import MOST_BITS, Batch, Enumeration, batches
from formal.networks.ledger import Work
from formal.networks.search.runner import Links, Runner, traced
from formal.verdicts import Basis

_DENOMINATOR_BITS = 2**15
"""Weights with a longer common denominator make one exact step take seconds."""


def enumerating(runner: Runner) -> Work:
    network = runner.ledger.task.network
    if network.is_piecewise_linear and _has_long_fractions(network):
        return
    bits = 128
    while bits <= MOST_BITS and (yield from _enumerate(runner, bits)):
        bits *= 4


def _has_long_fractions(network: Network) -> bool:
    typed = (layer.from_state.weight for layer in network.layers if layer.from_state.weight.dtype == object)
    denominators = {entry.denominator for weight in typed for entry in exact(weight)}
    return any(each.bit_length() > _DENOMINATOR_BITS for each in accumulate(denominators, lcm))


def _enumerate(runner: Runner, bits: int) -> Generator[float, None, bool]:
    """Tells whether more precision might get further."""
    ledger, task = runner.ledger, runner.ledger.task
    links: Links = []
    level: list[Batch] = []
    linear = task.network.is_piecewise_linear
    yield 1e-6 * runner.size**2
    for batch in batches(task.network, task.specification, task.arithmetic, bits, task.deadline):
        if not batch.right.all():
            letters = traced([*links, (batch.parents, batch.letters)], int(batch.right.argmin()))
            return not ledger.offer(runner.word(letters), 0.0) and ledger.undecided != len(letters)
        level.append(batch)
        if batch.ends_length:
            parents, letters = np.hstack([(each.parents[each.kept], each.letters[each.kept]) for each in level])
            links.append((parents, letters))
            level.clear()
            ledger.prove(len(links), partial(_basis, linear, len(links), bits))
        yield 2e-4 + len(batch.right) * (1e-5 * runner.size + 5e-8 * runner.size**2) * (bits / 128)
    return False


def _basis(linear: bool, length: int, bits: int) -> Basis:
    method = "following every distinct state exactly" if linear else "following every string in ball arithmetic"
    return Basis(method, evidence=Enumeration(length, bits))
