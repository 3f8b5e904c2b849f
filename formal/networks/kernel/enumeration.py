"""Every distinct state, one by one. It is slow, but it settles exact ties, which no outward rounding can."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import ctx

from formal.arithmetic import Arithmetic, FloatFormat
from formal.deadline import NEVER, Deadline
from formal.network import Network
from formal.networks.kernel.cells import Indices
from formal.networks.kernel.counting import Flags
from formal.networks.kernel.plans import parse_number
from formal.networks.kernel.points import Balls, Rationals
from formal.networks.kernel.readouts import Numbers, Reader
from formal.networks.kernel.unrounded import MayRound, Unrounded
from formal.specification import Specification

MOST_BITS = 2**13

_MEMORY_BITS = 2**30
_PRODUCTS_AT_ONCE = 2**15


def pointwise(
    network: Network, specification: Specification, arithmetic: Arithmetic, deadline: Deadline
) -> Reader[Numbers]:
    """The most exact way to follow single states. Raises `MayRound` where a format has none."""
    if not isinstance(arithmetic, FloatFormat):
        return Reader(
            network, specification, arithmetic, (Rationals if network.is_piecewise_linear else Balls)(deadline)
        )
    if not network.is_piecewise_linear:
        raise MayRound
    return Reader(network, specification, arithmetic, Unrounded(arithmetic, deadline))


@dataclass(frozen=True)
class Batch:
    """Some strings of one length: the distinct state that each extends, its last letter, and if it is read right."""

    parents: Indices
    letters: Indices
    right: Flags
    kept: Indices
    ends_length: bool


def batches(
    network: Network, specification: Specification, arithmetic: Arithmetic, bits: int, deadline: Deadline
) -> Iterator[Batch]:
    """Length by length, until no string matters, memory is short or a format may round."""
    with suppress(MayRound):
        with ctx.workprec(bits):
            reader = pointwise(network, specification, arithmetic, deadline)
            states, configurations = reader.start(), reader.table.start()
        exact, chunk = isinstance(reader.algebra, Rationals), 1 + _PRODUCTS_AT_ONCE // (reader.size + 8) ** 2
        while True:
            parents, letters, configurations = reader.table.successors(configurations)
            each_bits = max(value.height_bits() for value in states.ravel()) * 2 if exact else bits
            if not 0 < len(parents) * reader.size * (each_bits + 1024) <= _MEMORY_BITS:
                return
            seen: dict[object, int] = {}
            images = []
            for at in range(0, len(parents), chunk):
                deadline.check()
                run = slice(at, at + chunk)
                with ctx.workprec(bits):
                    image = reader.step(states[:, parents[run]], letters[run])
                    right = reader.is_right(image, configurations[:, run])
                keys = map(_key, image.T, configurations[:, run].T) if exact else range(at, at + len(right))
                kept = np.flatnonzero([seen.setdefault(key, n) == n for n, key in enumerate(keys, at)])
                images.append(image[:, kept])
                yield Batch(parents[run], letters[run], right, kept, at + chunk >= len(parents))
            states, configurations = np.hstack(images), configurations[:, list(seen.values())]


def _key(state: Numbers, configuration: Indices) -> object:
    return tuple((int(value.p), int(value.q)) for value in state), configuration.tobytes()


@dataclass(frozen=True)
class Enumeration:
    """The evidence for a bound that was found so: its length, and the precision of the balls."""

    length: int
    bits: int

    def proved_length(
        self, network: Network, specification: Specification, arithmetic: Arithmetic, deadline: Deadline = NEVER
    ) -> int:
        """The network is right on every string up to this length."""
        length = 0
        for batch in batches(network, specification, arithmetic, self.bits, deadline):
            if not batch.right.all():
                break
            length += batch.ends_length
            if length >= self.length:
                break
        return length

    def to_json(self) -> dict[str, Any]:
        return {"length": str(self.length), "bits": str(self.bits)}

    @classmethod
    def from_json(cls, data: object) -> "Enumeration":
        if not isinstance(data, dict) or set(data) != {"length", "bits"}:
            raise ValueError("an enumeration has a length and bits")
        if not 2 <= (bits := parse_number(data["bits"])) <= MOST_BITS:
            raise ValueError(f"an enumeration has from 2 to {MOST_BITS} bits")
        return cls(parse_number(data["length"]), bits)
