"""Which engine answers: the complete one for a single ReLU cell, or the one for any network."""

from collections.abc import Iterator
from itertools import islice

from formal.arithmetic import Arithmetic
from formal.cell import decide as one_cell
from formal.cell.problem import Problem, is_one_cell_problem
from formal.cell.search import listing
from formal.deadline import Deadline
from formal.network import Network
from formal.specification import Specification
from formal.verdicts import Progress, Refuted, Verdict
from formal.words import Word


def decide(
    network: Network,
    specification: Specification,
    arithmetic: Arithmetic,
    deadline: Deadline,
    progress: Progress | None = None,
    device: str = "cpu",
) -> Verdict:
    if is_one_cell_problem(network, specification):
        return one_cell.decide(Problem.of(network, specification, arithmetic), deadline, progress)
    from formal.networks import decide as any_network

    return any_network.decide(network, specification, arithmetic, deadline, progress=progress)


def failures(
    network: Network,
    specification: Specification,
    arithmetic: Arithmetic,
    verdict: Refuted,
    count: int,
    deadline: Deadline,
) -> Iterator[Word]:
    """Up to `count` distinct failures, shortest first. The iterator may raise `OutOfTime`."""
    if is_one_cell_problem(network, specification):
        return islice(listing.failures(Problem.of(network, specification, arithmetic), verdict, deadline), count)
    from formal.networks.listing import failures as of_any_network

    return islice(of_any_network(network, specification, arithmetic, deadline, count, verdict.word), count)
