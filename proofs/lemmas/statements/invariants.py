"""What holds along every string: the offsets behind `proved`, scaling, and the extremes of each count."""

from collections.abc import Iterator

import z3

from formal.languages.dyck import DYCK1, SEMI_DYCK1, Language
from formal.symbolic import smt
from proofs.lemmas.engine.lemma import Formula, Obligation, lemma
from proofs.lemmas.statements.foundations import definitions
from proofs.lemmas.statements.terms import (
    COUNTING,
    LANGUAGES,
    U,
    a,
    advance,
    at,
    b,
    count,
    count_in,
    h,
    h0,
    opens,
    step,
)
from proofs.lemmas.statements.zones import P, Z, Zone, floors, proved_from_h0


@lemma(
    "offsets",
    "If the verifier proves a cell, from any initial state h0, then the cell is right after every non-empty live "
    "prefix: h - a * count stays between 0 and h0.",
    uses=[definitions],
    glue="Induction on the string.",
)
def offsets() -> Iterator[Obligation]:
    counting = {"the conditions": COUNTING, "h0 > -a": h0 > -a}
    yield Obligation("what is proved meets the conditions", {"proved": proved_from_h0()}, z3.And(*counting.values()))
    for language in LANGUAGES:
        start, after = smt.machine_start(language.machine), advance(language, at(language, count))
        yield Obligation(f"{language.name}: base", counting, _within(language, h0, count_in(start)))
        given = {**counting, "the claim": _within(language, h, count), "alive": after.alive}
        claim = z3.And(step(h) >= 0, _within(language, step(h), count_in(after)))
        yield Obligation(f"{language.name}: step", given, claim, needs=("the conditions",))
        given = {
            "proved": proved_from_h0(),
            "the language": floors == (language is SEMI_DYCK1),
            "the claim": _within(language, h, count),
            "a token has been read": h >= 0,
        }
        right = z3.If(count == 0, Z.holds(h), P.holds(h))
        yield Obligation(f"{language.name}: right", given, right, needs=("proved", "a token has been read"))


def _within(language: Language, state: Formula, counter: Formula) -> Formula:
    offset = state - a * counter
    from_above = offset == h0 if language is DYCK1 else z3.And(offset >= 0, offset <= h0)
    return z3.And(counter >= 0, z3.If(h0 >= 0, from_above, z3.And(h0 <= offset, offset <= 0)))


@lemma(
    "scaling",
    "Multiplying a, b, the initial state and the zones' ends by k > 0 multiplies every state by k. It changes "
    "neither the conditions nor the strings on which the cell is right.",
    uses=[definitions],
    glue="Induction on the string, whose base is how the initial state was scaled.",
)
def scaling() -> Iterator[Obligation]:
    k = z3.Real("k")
    given, needs = {"k > 0": k > 0}, ("k > 0",)
    yield Obligation("step", given, smt.cell_step(k * a, k * b, U, k * h, opens) == k * step(h), needs)
    yield Obligation("the conditions", given, smt.counting(k * a, k * b, U) == COUNTING, needs)
    scaled = Zone(*(end._replace(value=k * end.value) for end in Z))
    yield Obligation("the zones", given, scaled.holds(k * h) == Z.holds(h), needs)


@lemma(
    "extremes",
    "Over the strings of one length and count, the least and the greatest state come from those of one token "
    "less, and all states are right if those two are.",
    uses=[definitions],
    glue="Induction on the length.",
)
def extremes() -> Iterator[Obligation]:
    least, greatest = z3.Reals("least greatest")
    inside = {"h >= least": h >= least, "h <= greatest": h <= greatest}

    def ordered(low: Formula, middle: Formula, high: Formula) -> Formula:
        return z3.And(low <= middle, middle <= high)

    keeps, reverses = ordered(step(least), step(h), step(greatest)), ordered(step(greatest), step(h), step(least))
    yield Obligation("U >= 0 keeps the order", {**inside, "U >= 0": U >= 0}, keeps, needs=("U >= 0",))
    yield Obligation("U < 0 reverses it", {**inside, "U < 0": U < 0}, reverses, but_not={"keeping it": keeps})

    low, middle, high = z3.Reals("other_least other other_greatest")
    both = {**inside, "the other is between its extremes": ordered(low, middle, high)}
    lower, upper = z3.If(least < low, least, low), z3.If(greatest > high, greatest, high)
    yield Obligation("two ways into one count", both, z3.And(ordered(lower, h, upper), ordered(lower, middle, upper)))
    ends = {
        "the least is not too low": z3.Not(Z.too_low(least)),
        "the greatest is not too high": z3.Not(Z.too_high(greatest)),
    }
    yield Obligation("the extremes decide", {**inside, **ends}, Z.holds(h), needs=tuple(ends))
