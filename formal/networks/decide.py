"""The verdict on any network: searches from above and bounds from below, taking turns until they meet."""

from formal.arithmetic import Arithmetic, FloatFormat
from formal.deadline import Deadline, OutOfTime
from formal.invariants.prove import prove
from formal.network import Network
from formal.networks.bounds.enumerating import enumerating
from formal.networks.bounds.refining import refining
from formal.networks.kernel.rounding import Overflow
from formal.networks.kernel.sweep import EVERY_LENGTH
from formal.networks.ledger import Ledger, Task, Work
from formal.networks.search.lattice import widening
from formal.networks.search.outlook import Lookout
from formal.networks.search.pumping import nesting, zigzags
from formal.networks.search.rambling import rambling
from formal.networks.search.runner import Runner
from formal.networks.search.shrinking import shrink
from formal.networks.search.stepper import StepperFactory
from formal.networks.turns import Turns
from formal.specification import Specification
from formal.verdicts import Basis, Progress, Proved, Refuted, Verdict

_FIRST_SECONDS = 0.3
_PROOF_SECONDS = 60.0
_PRUNING_SECONDS = 2.0


def decide(
    network: Network,
    specification: Specification,
    arithmetic: Arithmetic,
    deadline: Deadline,
    progress: Progress | None = None,
    stepper: StepperFactory | None = None,
) -> Verdict:
    """`progress` is told each better verdict. `stepper` runs the search's batches, and is never trusted."""
    ledger = Ledger(Task(network, specification, arithmetic, deadline), progress)
    try:
        turns = _engines(Runner(ledger, stepper))
        turns.run(lambda: ledger.is_closed or turns.spent > _FIRST_SECONDS)
        if not ledger.is_closed and (proved := _for_all_lengths(ledger)):
            return proved
        turns.run(lambda: ledger.is_closed)
    except OutOfTime:
        return ledger.verdict("the time limit came")
    except Overflow:
        return ledger.verdict("a number grew too large")
    return ledger.verdict("every search reached its limit")


def _engines(runner: Runner) -> Turns:
    turns, lookout = Turns(), Lookout(runner)
    turns.add(nesting(runner), 4)
    turns.add(widening(runner), 1)
    turns.add(zigzags(runner), 1)
    turns.add(rambling(runner, 64), 0.5)
    turns.add(_shrinking(runner), 1)
    turns.add(lookout.work(), 5)
    turns.add(refining(runner, lookout), 12)
    turns.add(enumerating(runner), 0.5)
    return turns


def _shrinking(runner: Runner) -> Work:
    """Waits for each new failure."""
    done = None
    while True:
        if runner.ledger.witness is not done:
            length = runner.ledger.longest
            yield from shrink(runner)
            done = runner.ledger.witness if length == runner.ledger.longest else None
        yield 0.0


def _for_all_lengths(ledger: Ledger) -> Proved | None:
    """Whatever else the engine for piecewise-linear networks finds goes into the ledger."""
    task = ledger.task
    if isinstance(task.arithmetic, FloatFormat) or not task.network.is_piecewise_linear:
        return None
    seconds = min(task.deadline.remaining / 3, _PRUNING_SECONDS if ledger.witness else _PROOF_SECONDS)
    verdict = prove(task.network, task.specification, task.arithmetic, task.deadline.within(seconds))
    if verdict is None or isinstance(verdict, Proved):
        return verdict
    if isinstance(verdict, Refuted):
        ledger.refute(verdict.word, verdict.said)
    # With no failure beside it, a bound of EVERY_LENGTH would read as a proof.
    bound = verdict.correct_up_to if ledger.witness else min(verdict.correct_up_to, EVERY_LENGTH - 1)
    ledger.prove(bound, lambda: verdict.basis or Basis("exact arithmetic"))
    return None
