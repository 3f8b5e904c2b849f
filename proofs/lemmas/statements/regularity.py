"""The cells that fail within four tokens, and what is true of the others."""

from collections.abc import Iterator

import z3

from formal.languages.dyck import DYCK1, SEMI_DYCK1
from proofs.lemmas.engine.lemma import Obligation, lemma
from proofs.lemmas.statements.readouts import readout_zones, zones_of
from proofs.lemmas.statements.terms import ZERO, U, a, b, state
from proofs.lemmas.statements.zones import P, Z, floors, given_regular, regular, right_on


@lemma(
    "irregular",
    "A cell that starts at 0 and is not regular fails on a string of at most four tokens.",
    uses=[readout_zones],
    glue="The cases on a and U cover everything. Dead prefixes matter only for Dyck-1 under `accept`.",
)
def irregular() -> Iterator[Obligation]:
    # A string that is alive in Dyck-1 has the same count in semi-Dyck-1.
    yield Obligation("a <= 0", right_on(DYCK1, "()", "(()"), a > 0, needs=("right on (()",))
    given = {"a > 0": a > 0, **right_on(DYCK1, "((", "(()", "(())")}
    yield Obligation("-1 <= U <= 0", given, z3.Or(U < -1, U > 0), needs=("right on (())",))
    given = {"a > 0": a > 0, **right_on(DYCK1, "()", "((()")}
    yield Obligation("U < -1", given, U >= -1, needs=("right on ((()",))

    signs = {"a > 0": a > 0, "U > 0": U > 0}
    (closer,) = right_on(SEMI_DYCK1, ")").values()
    given = {**signs, **right_on(DYCK1, "(", "((", "()", "(()"), "right on ) if it matters": z3.Implies(floors, closer)}
    yield Obligation("the rest are regular", given, regular(), needs=("right on (()", "right on ) if it matters"))

    accept = zones_of(DYCK1, "accept")
    if accept.dead is None:
        raise ValueError("dead prefixes matter for Dyck-1 under accept")
    given = {**signs, **right_on(DYCK1, "(", "()", "(()", right=accept.right)}
    yield Obligation("dead prefixes matter", given, z3.Not(accept.dead.holds(state(")"))), needs=("right on (()",))


@lemma(
    "regular",
    "A regular cell has a > 0, U > 0 and b < a, and U < 1 if b > 0. Z lies below P, and 0 is below P and not above Z.",
    uses=[readout_zones],
    glue="Nothing.",
)
def regular_cells() -> Iterator[Obligation]:
    signs = z3.And(a > 0, U > 0, b < a, z3.Implies(b > 0, U < 1))
    yield Obligation("signs", {"regular": regular()}, signs, but_not={"with b <= 0": b <= 0})
    order = z3.And(Z.too_high(a), P.too_low(state("()")), P.too_low(ZERO), z3.Not(Z.too_high(ZERO)))
    yield Obligation("Z lies below P", given_regular(), order, needs=("Z and P are disjoint",))
