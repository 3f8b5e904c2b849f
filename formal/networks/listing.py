"""Many failures, shortest first and unlike each other, to train on."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from formal.arithmetic import Arithmetic
from formal.deadline import Deadline
from formal.network import Network
from formal.networks.kernel.cells import Indices
from formal.networks.kernel.counting import ranks
from formal.networks.kernel.witness import Judge
from formal.networks.ledger import Ledger, Task
from formal.networks.search.lattice import levels
from formal.networks.search.runner import Batch, Runner, traced
from formal.networks.search.stepper import StepperFactory
from formal.specification import Specification
from formal.words import Word

_LATTICE_REACH = 400
_LONGEST = 10**5
_SPREAD = 4
_DOUBTS = 8


def failures(
    network: Network,
    specification: Specification,
    arithmetic: Arithmetic,
    first: Word,
    deadline: Deadline,
    stepper: StepperFactory | None = None,
    count: int = 100,
) -> Iterator[Word]:
    """Up to `count` confirmed failures, of which none extends another. `first` is one, and no shorter is listed.

    The list ends early if the search runs dry, and raises `OutOfTime` at the deadline.
    """
    yield first
    if count == 1 or first.length > _LONGEST:
        return
    task = Task(network, specification, arithmetic, deadline)
    runner = Runner(Ledger(task), stepper)
    yield from islice(_others(runner, Judge(network, specification, arithmetic), count, first), count - 1)


def _others(runner: Runner, judge: Judge, count: int, first: Word) -> Iterator[Word]:
    """A string is dropped where it fails. Each length gives at most a share of the list."""
    deadline, guide = runner.ledger.task.deadline, runner.letters(first)
    width = max(32, min(count, 4096)) if first.length <= _LATTICE_REACH else 2
    for links, batch in levels(runner, width, guide):
        if len(links) < first.length:
            continue
        listed = doubts = 0
        for column in _varied(batch):
            word = runner.word(traced(links, column))
            if len(links) == first.length and word.text() == first.text():
                continue
            if judge.is_wrong(word, judge.signals(word, deadline)):
                listed += 1
                yield word
            else:
                doubts += 1
            if listed * _SPREAD >= count or doubts >= _DOUBTS:
                break


def _varied(batch: Batch) -> Indices:
    """The columns that look wrong: the worst of each configuration, then the second worst of each, and so on."""
    wrong = np.flatnonzero(batch.worst < 0)
    groups = ranks(*batch.configurations[:, wrong])
    order = np.lexsort((batch.worst[wrong], groups))
    places = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return wrong[order[np.argsort(places, kind="stable")]]
