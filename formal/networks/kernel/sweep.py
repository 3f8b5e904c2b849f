"""Sets that hold the state after every string of one length, and the two moves that keep that true."""

from itertools import pairwise

import numpy as np

from formal.arithmetic import Arithmetic
from formal.deadline import Deadline
from formal.network import Network
from formal.networks.kernel.cells import Indices
from formal.networks.kernel.counting import Flags, ranks
from formal.networks.kernel.forms import Form, Forms
from formal.networks.kernel.hulls import halves, hulls
from formal.networks.kernel.readouts import Reader
from formal.specification import Specification

EVERY_LENGTH = 2**62
"""The length that is proved when no longer string matters."""

_NUMBERS = 2**24
_NUMBERS_AT_ONCE = 2**16
_PRODUCTS_AT_ONCE = 2**29


class TooLarge(Exception):
    """The next length needs more memory than a sweep may take."""


def enclosing(network: Network, specification: Specification, arithmetic: Arithmetic) -> Reader[Form]:
    return Reader(network, specification, arithmetic, Forms(arithmetic))


def capacity(size: int, rank: int) -> int:
    """The most sets that one length may have."""
    return _NUMBERS // (size * (size + rank + 4 if rank else 4) + 16)


class Sweep:
    """For each string of this length that matters, some column has its configuration and holds its state."""

    def __init__(self, reader: Reader[Form], rank: int, halvings: Indices) -> None:
        self._reader, self._rank, self._scales = reader, min(rank, reader.size), np.ldexp(1.0, -halvings)
        in_cache = max(32 if rank else 128, _NUMBERS_AT_ONCE // (reader.size * (self._rank + 4)))
        self._chunk = min(in_cache, 1 + _PRODUCTS_AT_ONCE // (reader.weights * (self._rank + 1)))
        self.sets, self.configurations = reader.start(), reader.table.start()
        self.parents = self.letters = np.zeros(1, np.int64)

    def extend(self, deadline: Deadline) -> Flags:
        """Add every letter to every set. Tells which of the new sets are certainly read right."""
        reader = self._reader
        self.parents, self.letters, self.configurations = reader.table.successors(self.configurations)
        if len(self.parents) > capacity(reader.size, self._rank):
            raise TooLarge
        images, right = [], np.zeros(len(self.parents), bool)
        for at in range(0, len(right), self._chunk):
            deadline.check()
            run = slice(at, at + self._chunk)
            images.append(reader.step(reader.algebra.columns(self.sets, self.parents[run]), self.letters[run]))
            right[run] = reader.is_right(images[-1], self.configurations[:, run])
        if images:
            self.sets = _side_by_side(images)
        return right

    def merge(self, labels: Indices, deadline: Deadline) -> Indices:
        """Join the sets that have one configuration and one label. Tells where each set went."""
        owners = ranks(*self.configurations, labels)
        order = np.argsort(owners, kind="stable")
        starts = np.flatnonzero(np.diff(owners[order], prepend=-1, append=-1))
        cuts = np.unique(starts[:-1] // self._chunk, return_index=True)[1]
        merged = []
        for first, last in pairwise([*cuts, len(starts) - 1]):
            deadline.check()
            members = self._reader.algebra.columns(self.sets, order[starts[first] : starts[last]])
            merged.append(hulls(members, starts[first:last] - starts[first], self._rank, self._scales))
        self.sets, self.configurations = _side_by_side(merged), self.configurations[:, order[starts[:-1]]]
        return owners

    def split(self, chosen: Indices) -> Indices:
        """Cut these zonotopes in two. Tells where each set came from."""
        columns, count = self._reader.algebra.columns, self.configurations.shape[1]
        cut = np.isin(np.arange(count), chosen) & bool(self._rank)
        whole, halved = np.flatnonzero(~cut), np.flatnonzero(cut)
        origins = np.concatenate([whole, halved, halved])
        if len(halved):
            self.sets = _side_by_side([columns(self.sets, whole), *halves(columns(self.sets, halved))])
            self.configurations = self.configurations[:, origins]
        return origins


def _side_by_side(forms: list[Form]) -> Form:
    return Form(*(np.concatenate(each, axis=-1) for each in zip(*(form.parts for form in forms), strict=True)))
