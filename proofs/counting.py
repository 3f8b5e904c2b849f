"""The induction behind `proved`, for all real weights and all lengths, as obligations for Z3."""

from typing import Any, NamedTuple

import z3

from formal.languages.dyck import OPENER, Language
from formal.symbolic import smt


class Obligation(NamedTuple):
    name: str
    hypotheses: tuple[Any, ...]
    conclusion: Any

    def holds(self) -> bool:
        """True only if Z3 shows that the hypotheses can be met, and that the conclusion follows."""
        solver = z3.Solver()
        solver.add(*self.hypotheses)
        return bool(solver.check() == z3.sat and solver.check(z3.Not(self.conclusion)) == z3.unsat)


def offset_invariant(language: Language) -> list[Obligation]:
    """A counting cell with h0 > -a keeps h - a * count between 0 and h0, on prefixes that are not dead.

    With h0 = 0 this is Lemma 10 of El-Naggar et al.
    """
    a, b, U, h0, h = z3.Reals("a b U h0 h")
    machine = language.machine
    token = smt.unknown_token(machine.alphabet, "token")
    start = smt.machine_start(machine)
    before = smt.Configuration(start.state, (z3.Int("count"),))
    after = smt.machine_step(machine, before, token)

    def invariant(state: Any, configuration: smt.Configuration) -> Any:
        (count,) = configuration.counters
        offset = state - a * count
        return z3.And(count >= 0, z3.Or(z3.And(offset >= 0, offset <= h0), z3.And(h0 <= offset, offset <= 0)))

    given = (smt.counting(a, b, U), h0 > -a)
    stepped = smt.cell_step(a, b, U, h, token[OPENER])
    return [
        Obligation("base", given, invariant(h0, start)),
        Obligation("step", (*given, invariant(h, before), after.alive), invariant(stepped, after)),
    ]
