"""Sweeps with ever more sets, until one meets the search.

No one kind of set suits every network, so several take turns, and the kind that has got furthest gets most of them.
"""

from dataclasses import dataclass

from formal.networks.bounds.attempt import Attempt
from formal.networks.bounds.steering import Steering
from formal.networks.kernel.sweep import enclosing
from formal.networks.ledger import Work
from formal.networks.search.outlook import Lookout
from formal.networks.search.runner import Runner

_GROWTH = 3.0
_FAVOUR = 4.0
_LOW_RANK = 4
_WIDEST_ZONOTOPE = 128


@dataclass
class _Kind:
    rank: int
    steered: bool
    spare: float = 12.0
    length: int = 0
    spent: float = 0.0
    seconds: float = 0.0


def refining(runner: Runner, lookout: Lookout) -> Work:
    ledger, task = runner.ledger, runner.ledger.task
    reader = enclosing(task.network, task.specification, task.arithmetic)
    kinds = [_Kind(0, False), _Kind(0, True)]
    if runner.size <= _WIDEST_ZONOTOPE:
        kinds += [_Kind(rank, True) for rank in sorted({min(_LOW_RANK, runner.size), runner.size})]
    # No sweep can pass a string that is itself undecided.
    while kinds and ledger.undecided != ledger.bound + 1:
        kind = _next(kinds, lookout)
        _grow(kind, task.deadline.remaining)
        steering = Steering.of(task.network, lookout.outlook if kind.steered else [])
        attempt, before = Attempt(runner, reader, steering, kind.rank, int(kind.spare)), task.deadline.remaining
        for cost in attempt.run():
            kind.spent += cost
            yield cost
        kind.length, kind.seconds = attempt.length, before - task.deadline.remaining
        if not attempt.pressed:
            kinds.remove(kind)


def _next(kinds: list[_Kind], lookout: Lookout) -> _Kind:
    ready = [kind for kind in kinds if lookout.outlook or not kind.steered] or kinds
    if not lookout.outlook:
        ready += [kind for kind in kinds if kind.rank][:1]
    furthest = max(kind.length for kind in ready)
    return min(ready, key=lambda kind: kind.spent / (_FAVOUR if kind.length == furthest else 1))


def _grow(kind: _Kind, remaining: float) -> None:
    """A sweep that the deadline cuts short proves nothing new, so the last ones grow less."""
    fits = 0.7 * remaining / kind.seconds if kind.seconds > 0 else _GROWTH
    kind.spare *= min(_GROWTH, max(1.3, fits))
