"""The verdict on a ReLU network over the reals, where pruning, an invariant or pumping gives one."""

from contextlib import suppress
from dataclasses import replace

from formal.arithmetic import REAL, Arithmetic
from formal.cell.decide import decide
from formal.cell.outcome import outcome
from formal.cell.problem import Problem
from formal.deadline import Deadline, OutOfTime
from formal.invariants.circuit import ONE, Circuit, Form, circuit_of, shifted
from formal.invariants.disguise import hidden_cell
from formal.invariants.evidence import HiddenCell, Invariant, Region
from formal.invariants.grains import unit_grains
from formal.invariants.inference import STRATEGIES, Inference, Strategy
from formal.invariants.orbits import Undecided
from formal.invariants.polyhedra import Polyhedron, TooComplex, least
from formal.invariants.pruning import Pruned, prune
from formal.invariants.pumping import Pump
from formal.invariants.readouts import Readout
from formal.invariants.wording import invariant_lines, pruning_lines
from formal.network import Network
from formal.specification import Specification
from formal.verdicts import Basis, Proved, Refuted, Said, Verdict
from formal.words import Word

_MOVES = (50, 100, 500, 100, 500, 1000, 2000, 20_000)
"""How many words are pumped after each strategy for an invariant."""

_LONGEST_WALK = 2000


def prove(network: Network, specification: Specification, arithmetic: Arithmetic, deadline: Deadline) -> Verdict | None:
    """None if it has nothing to say, as in every float format. A failure from pumping comes with no bound."""
    with suppress(OutOfTime):
        if arithmetic != REAL or not (whole := circuit_of(network, specification, deadline)):
            return None
        pruned = prune(whole, deadline)
        if cell := hidden_cell(pruned, specification):
            return _cell_verdict(cell, pruning_lines(whole, pruned), deadline)
        return _proved_or_pumped(whole, pruned, specification, deadline)
    return None


def said(network: Network, specification: Specification, word: Word, deadline: Deadline) -> Said | None:
    """The signals over the reals at the end of a word of any length, or None if they cannot be had by blocks."""
    with suppress(OutOfTime, Undecided):
        if whole := circuit_of(network, specification, deadline):
            return Pump(prune(whole, deadline).circuit, specification, deadline).said(word, _LONGEST_WALK)
    return None


def _cell_verdict(cell: HiddenCell, lines: list[str], deadline: Deadline) -> Verdict:
    problem = Problem.of(cell.network, cell.specification, REAL)
    verdict = decide(problem, deadline)
    left = f"That leaves one ReLU cell, {cell.pruned.circuit.names[0]}."
    basis = Basis("pruning to one cell, and the decision for one cell", details=(*lines, left), evidence=cell)
    if isinstance(verdict, Refuted):
        return replace(verdict, basis=basis, said=outcome(problem, verdict.word).said)
    return replace(verdict, basis=basis)


def _proved_or_pumped(
    whole: Circuit, pruned: Pruned, specification: Specification, deadline: Deadline
) -> Verdict | None:
    """The cheap attempts at either answer come first, and no attempt takes more than half of the time left."""
    inference = Inference(pruned.circuit, unit_grains(pruned.circuit, deadline), specification, deadline)
    pump = Pump(pruned.circuit, specification, deadline)
    for strategy, moves in zip(STRATEGIES, _MOVES, strict=True):
        with suppress(OutOfTime, TooComplex):
            inference.deadline = deadline.share(1 / 2)
            if invariant := _checked_invariant(inference, strategy, pruned, deadline):
                counters = specification.language.machine.counters
                lines = (*pruning_lines(whole, pruned), *invariant_lines(invariant, counters))
                return Proved(Basis("an inductive invariant, checked in Z3", details=lines, evidence=invariant))
        pause = deadline if strategy is STRATEGIES[-1] else deadline.share(1 / 4)
        if failure := pump.failure(moves, pause):
            return Refuted(failure.word, 0, said=failure.said)
    return None


def _checked_invariant(
    inference: Inference, strategy: Strategy, pruned: Pruned, deadline: Deadline
) -> Invariant | None:
    ceilings = [(place, pruned.ranges[unit - 1][1]) for place, unit in enumerate(pruned.kept, 1)]
    found = inference.invariant(strategy, [{0: high, place: -ONE} for place, high in ceilings if high is not None])
    if found is None:
        return None
    from formal.invariants.solver import is_inductive  # Z3 loads only once there is something to check.

    regions = [Region(place.shape, each.equalities, each.facets) for place, each in found.items()]
    invariant = Invariant(pruned, inference.grains, regions)
    readout = Readout(inference.specification, pruned.circuit.outputs)
    consequences = [_readout_bounds(readout, each) for each in found.values()]
    return invariant if is_inductive(invariant, consequences, inference.specification, deadline) else None


def _readout_bounds(readout: Readout, region: Polyhedron) -> list[Form]:
    """The bounds from which the inference concluded that the readout is right."""
    bounds: list[Form] = []

    def noted(form: Form) -> object:
        if (low := least(form, region.cone.rays)) is not None:
            bounds.append(shifted(form, -low))
        return low

    readout.said(noted)
    return bounds
