"""Which strings have the extreme L, and how L bounds the state. Each is an induction on the string.

These are for U > 0 and b < a, which regular cells have.
"""

from collections.abc import Iterator

import z3

from formal.languages.dyck import CLOSER, DYCK1, OPENER, SEMI_DYCK1
from proofs.lemmas.engine.lemma import Formula, Obligation, lemma
from proofs.lemmas.statements.foundations import definitions, powers
from proofs.lemmas.statements.terms import (
    LANGUAGES,
    TOKENS,
    ZERO,
    U,
    a,
    advance,
    at,
    b,
    climb,
    count,
    count_in,
    h,
    is_sum,
    line,
    nest,
    next_sum,
    opens,
    state,
    step,
)

L = z3.Real("L")
ORDERED = {"U > 0": U > 0, "b < a": b < a}


def _line_step(value: Formula) -> Formula:
    return z3.If(opens, line(OPENER, value), line(CLOSER, value))


@lemma(
    "suffixes",
    "The state is at least L of every suffix, and equals L of one whose count is no greater than the string's. "
    "If b > 0, that suffix is the whole string.",
    uses=[definitions],
    glue="Induction on the string. The suffix starts afresh wherever the ReLU clips.",
)
def suffixes() -> Iterator[Obligation]:
    yield Obligation("at least: base", {}, z3.And(state("") >= line(""), step(h) >= line("")))
    yield Obligation("at least: step", {**ORDERED, "the claim": h >= L}, step(h) >= _line_step(L), needs=("U > 0",))
    clips = _line_step(h) < 0
    yield Obligation("equal: step", {"the claim": h == L}, step(h) == z3.If(clips, line(""), _line_step(L)))
    yield Obligation(
        "b > 0 never clips", {**ORDERED, "b > 0": b > 0, "h >= 0": h >= 0}, z3.Not(clips), needs=("b > 0",)
    )
    own = z3.Int("suffix_count")
    whole, suffix = (count_in(advance(SEMI_DYCK1, at(SEMI_DYCK1, each))) for each in (count, own))
    given = {"the claim": z3.And(own >= 0, own <= count)}
    yield Obligation("the suffix's count: step", given, z3.And(suffix >= 0, suffix <= whole), needs=("the claim",))


@lemma(
    "balance",
    "A string's count is at least its openers less its closers, and equals that in Dyck-1. A string of positive "
    "count ends in an opener and then a string of Dyck-1.",
    uses=[definitions],
    glue="Induction on the string. For the second claim, fix k as the final count, and follow the part after the "
    "opener that last raised the count to k.",
)
def balance() -> Iterator[Obligation]:
    difference, k, inner = z3.Ints("difference k inner_count")
    moved = difference + z3.If(opens, 1, -1)
    for language in LANGUAGES:
        after = advance(language, at(language, count))
        now, alive = count_in(after), {"count >= 0": count >= 0, "alive": after.alive}
        if language is DYCK1:
            given, claim = {**alive, "the claim": count == difference}, now == moved
            yield Obligation("dyck1: difference", given, claim, needs=("alive",))
        else:
            given, claim = {**alive, "the claim": count >= difference}, now >= moved
            yield Obligation("semi-dyck1: difference", given, claim, but_not={"with equality": now == moved})
        part = advance(DYCK1, at(DYCK1, inner))
        given = {
            **alive,
            "k >= 1": k >= 1,
            "the claim": z3.Implies(count >= k, inner == count - k),
            "now >= k": now >= k,
        }
        claim = z3.If(count >= k, z3.And(part.alive, count_in(part) == now - k), z3.And(opens, now == k))
        yield Obligation(f"{language.name}: the last unmatched opener", given, claim, needs=("now >= k",))


@lemma(
    "nests",
    "Of the strings with i openers and j closers, the one with its openers first has the greatest L if U >= 1, and "
    "the least if U <= 1. That L is a U^j S_i + b S_j.",
    uses=[powers],
    glue="Induction on the string.",
)
def nests() -> Iterator[Obligation]:
    S_i, S_j = z3.Reals("S_i S_j")
    extreme = nest(S_i, S_j)
    later = {OPENER: nest(next_sum(S_i), S_j), CLOSER: nest(S_i, next_sum(S_j))}
    yield Obligation("base", {}, line("") == nest(ZERO, ZERO))
    yield Obligation("attained: openers", {}, line(OPENER, nest(S_i, ZERO)) == nest(next_sum(S_i), ZERO))
    yield Obligation("attained: closers", {}, line(CLOSER, extreme) == later[CLOSER])
    for side, case, sign in (("greatest", U >= 1, 1), ("least", U <= 1, -1)):
        for name, token in TOKENS.items():
            given = {**ORDERED, "the case of U": case, "S_j >= 0": S_j >= 0, "the claim": sign * (extreme - L) >= 0}
            needs = ("the case of U", "b < a") if token == OPENER else ("the claim",)
            yield Obligation(f"{side}: {name}", given, sign * (later[token] - line(token, L)) >= 0, needs)


@lemma(
    "zigzags",
    "Let Z_k be L after k alternating tokens that end in a closer. Of the strings with length k + c and count c, "
    "those k tokens and then c openers have the greatest L if U <= 1. In Dyck-1 they have the least if U >= 1, "
    "from any starting state. If b <= 0, then Z_(2n+1) <= Z_(2n).",
    uses=[definitions, powers],
    glue="Induction on the string: an opener raises c, a matched closer lowers c and adds 2 to k, and an unmatched "
    "closer adds 1 to k. The claims about Z_k alone are inductions on k.",
)
def zigzags() -> Iterator[Obligation]:
    S_c, now, following = z3.Reals("S_c Z_k Z_following")
    yield Obligation("base", {}, climb(ZERO, now) == now)
    for side, case, sign in (("greatest", U <= 1, 1), ("least", U >= 1, -1)):
        given = {**ORDERED, "the case of U": case, "S_c is a sum": is_sum(S_c)}
        below, above = climb(S_c, now), climb(next_sum(S_c), now)
        claim = sign * (above - line(OPENER, L)) >= 0
        yield Obligation(f"{side}: opener", {**given, "the claim": sign * (below - L) >= 0}, claim)
        claim = sign * (climb(S_c, line("()", now)) - line(CLOSER, L)) >= 0
        given = {**given, "the claim": sign * (above - L) >= 0}
        yield Obligation(f"{side}: matched closer", given, claim, needs=("the case of U", "b < a"))

    def gains(earlier: Formula, later: Formula) -> Formula:
        return line(CLOSER, earlier) <= later

    first, second = line(""), line(")")
    yield Obligation("closers: base", ORDERED, z3.And(gains(first, second), gains(second, line("()"))), ("b < a",))
    given = {**ORDERED, "U <= 1": U <= 1, "the claim": gains(now, following)}
    yield Obligation("closers: step", given, gains(line("()", now), line("()", following)), needs=("U <= 1",))
    given = {**ORDERED, "the claim": now >= L, "closers": gains(now, following)}
    yield Obligation("greatest: unmatched closer", given, line(CLOSER, L) <= following, needs=("closers",))

    yield Obligation("odd lengths: base", {"b <= 0": b <= 0}, second <= first, needs=("b <= 0",))
    yield Obligation("odd lengths: step", {"the claim": following <= now}, line("()", following) <= line("()", now))


@lemma(
    "climbs",
    "Of the strings of one length, the one with only openers has the greatest state, and that state is its L.",
    uses=[definitions],
    glue="Induction on the string.",
)
def climbs() -> Iterator[Obligation]:
    given = {**ORDERED, "a > 0": a > 0, "the claim": z3.And(h <= L, L >= 0)}
    higher = line(OPENER, L)
    claim = z3.And(step(h) <= higher, higher >= 0, state(OPENER, L) == higher)
    yield Obligation("base", {}, z3.And(state("") == line(""), line("") >= 0))
    yield Obligation("step", given, claim, needs=("b < a", "U > 0"))
