"""The benchmark's networks. No weights are kept with the code: each is trained from its seed."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

KINDS = ("lstm", "gru", "tanh", "relu")
SHAPES = ((2, 1), (3, 1), (4, 1), (6, 1), (8, 1), (3, 2), (4, 2), (16, 1), (32, 1), (64, 1), (16, 2))
"""Units a layer, and layers."""
TASKS = (("dyck1", "open"), ("semi-dyck1", "open"), ("dyck1", "open"), ("semi-dyck1", "accept"), ("dyck1", "open"))


class Entry(NamedTuple):
    kind: str
    units: int
    layers: int
    language: str
    readout: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.layers}x{self.units}-{self.language}-{self.readout}"

    def path(self, folder: Path) -> Path:
        return folder / f"{self.name}.safetensors"

    @property
    def is_small(self) -> bool:
        return self.units * self.layers <= 8


ZOO = [
    Entry(kind, *shape, *TASKS[seed % len(TASKS)], seed) for seed, (shape, kind) in enumerate(product(SHAPES, KINDS))
]
LARGE = Entry("lstm", 200, 2, "dyck1", "open", len(ZOO))
