"""Sweeps with ever more sets, until one meets the search."""

from collections.abc import Generator
from contextlib import suppress
from functools import partial

import numpy as np

from formal.networks.bounds.clusters import clusters
from formal.networks.kernel.cells import Indices
from formal.networks.kernel.counting import ranks
from formal.networks.kernel.forms import Form
from formal.networks.kernel.plans import Plan
from formal.networks.kernel.readouts import Reader
from formal.networks.kernel.rounding import Overflow
from formal.networks.kernel.sweep import EVERY_LENGTH, Sweep, TooLarge, capacity, enclosing
from formal.networks.ledger import Work
from formal.networks.search.runner import Runner
from formal.verdicts import Basis


def refining(runner: Runner) -> Work:
    task = runner.ledger.task
    reader = enclosing(task.network, task.specification, task.arithmetic)
    for width in (4, 16, 64, 256, 1024, 4096):
        for rank in (0, 4) if runner.size <= 32 else (0,):
            with suppress(Overflow, TooLarge):
                yield from _sweep(runner, reader, rank, width)


def _sweep(runner: Runner, reader: Reader[Form], rank: int, width: int) -> Generator[float, None, None]:
    ledger, deadline, halvings = runner.ledger, runner.ledger.task.deadline, np.zeros(runner.size, np.int64)
    sweep = Sweep(reader, rank, halvings)
    merges: list[Indices] = []
    while (right := sweep.extend(deadline)).all():
        ledger.prove(len(merges) + 1 if len(right) else EVERY_LENGTH, partial(_basis, rank, halvings, merges))
        yield 10 * runner.cost(len(right)) * (3 if rank else 1)
        groups, features = ranks(*sweep.configurations), np.arcsinh(np.vstack([sweep.sets.low, sweep.sets.high]).T)
        budget = min(width * (groups.max() + 1), capacity(runner.size, rank) // len(runner.table.letters))
        merges.append(clusters(features, groups, np.ones(len(groups)), budget, deadline))
        sweep.merge(merges[-1], deadline)


def _basis(rank: int, halvings: Indices, merges: list[Indices]) -> Basis:
    return Basis(
        f"{'zonotope' if rank else 'box'} bounds, rounded outward", evidence=Plan(rank, halvings, tuple(merges))
    )
