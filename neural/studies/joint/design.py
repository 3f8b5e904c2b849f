"""What the experiment varies. Every model learns Dyck-1 under the readout open, as in the counting study."""

from dataclasses import dataclass
from typing import NamedTuple

from neural.studies.frequency.design import KINDS
from neural.training.recipe import Recipe
from neural.weights import Architecture

PROBES, PROBE_LENGTH = 64, 100
"""Every model's spectrum is taken on the same random prefixes of Dyck-1."""

PREDICTORS = ("dominant_frequency", "centroid", "entropy", "label_distance")

_ONE_CELL_FACTOR = 8
"""One ReLU cell is trained and verified in a small part of the others' time, and often does not converge."""


@dataclass(frozen=True)
class Settings:
    """`seed` draws the data and the probes, and is the first run's seed. `timeout` is for each verdict."""

    runs: int = 64
    units: int = 4
    epochs: int = 4
    strings: int = 10_000
    timeout: float = 3.0
    seed: int = 0
    device: str = "cpu"


QUICK = Settings(runs=8, epochs=3, strings=2_000, timeout=0.3)


class Population(NamedTuple):
    recipe: Recipe
    runs: int
    runs_a_job: int


def populations(settings: Settings) -> dict[str, Population]:
    """Each cell type in one layer, and the counting study's one ReLU cell with its own recipe."""
    found = {"one-cell": Population(Recipe(epochs=settings.epochs), _ONE_CELL_FACTOR * settings.runs, 256)}
    for cell, kind in KINDS.items():
        recipe = Recipe(Architecture(kind, settings.units), epochs=settings.epochs, learning_rate=0.02, batch_size=32)
        found[cell] = Population(recipe, settings.runs, 32)
    return found
