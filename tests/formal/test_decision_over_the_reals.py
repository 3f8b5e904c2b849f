"""The complete decision, against brute force, Z3, and plain iteration along the counterexample."""

from dataclasses import replace
from fractions import Fraction as F
from itertools import product

import mpmath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formal.symbolic.bounded import unrolled_failure
from formal.verdicts import Proved, Refuted
from tests.oracle import Case, near_counters, wild_cases

HALF = F(1, 2)


def assert_agrees(case, shortest, up_to):
    """`shortest` is what an oracle found among the strings up to `up_to`."""
    verdict = case.verdict()
    if isinstance(verdict, Proved):
        assert shortest is None
        return
    assert verdict.shortest
    assert shortest == (verdict.word.length if verdict.word.length <= up_to else None)
    if verdict.word.length < 2000:
        assert case.fails(verdict.word.text())


@given(wild_cases())
def test_every_sign_agrees_with_brute_force(case):
    assert_agrees(case, case.shortest(11), 11)


@given(near_counters())
def test_near_counters_and_ties_agree_with_brute_force(case):
    assert_agrees(case, case.shortest(13), 13)


@given(near_counters(fineness=(64, 256, 1024)))
@settings(max_examples=settings.default.max_examples // 2)
def test_long_failures_agree_with_the_extremes(case):
    assert_agrees(case, case.shortest_by_extremes(60), 60)


@given(st.one_of(wild_cases(), near_counters()))
@settings(max_examples=settings.default.max_examples // 3)
def test_agrees_with_z3(case):
    text = unrolled_failure(case.problem().cell, case.specification(), case.head, 9)
    assert_agrees(case, text and len(text), 9)
    assert text is None or case.fails(text)


@pytest.mark.parametrize("language", ["semi-dyck1", "dyck1"])
def test_a_whole_grid_of_signs_and_ties(language):
    values = [F(-2), F(-1), -HALF, F(0), HALF, F(1), F(2)]
    for a, b, U, edge in product(values, values, values, values[2:6]):
        for head in ((), ((1, -edge),), ((-1, edge),), ((0, 1), (1, -edge)), ((0, 1), (-1, edge))):
            case = Case(a, b, U, edge, head, language)
            assert_agrees(case, case.shortest(9), 9)


@pytest.mark.parametrize(
    ("case", "blocks"),
    [
        (Case(1, -1, F(101, 100), HALF), (("(", 7), (")", 7))),
        (Case(1, F(-9, 10), F(999, 1000), HALF), (("()", 6),)),
        (Case(1, F(-11, 10), F(1001, 1000), HALF), (("(", 1), ("()", 6))),
        (Case(1, -1, F(99, 100), HALF), (("(", 8), (")", 7))),
        (Case(1, -1, 1, head=((-1, 10**15), (1, -HALF))), (("(", 10**15 + 1),)),
        (Case(1, -1 + F(1, 10**15), 1, HALF), (("(", 5 * 10**14 + 1), (")", 5 * 10**14 + 1))),
        (Case(1, -1 - F(1, 10**15), 1, HALF), (("(", 5 * 10**14 + 1), (")", 5 * 10**14))),
        # A logit of exactly 0 is on, so under `open` the ties fall the other way.
        (Case(1, -1 + F(1, 10**15), 1, head=((0, 1), (1, -HALF))), (("(", 5 * 10**14), (")", 5 * 10**14))),
        (Case(1, -1 - F(1, 10**15), 1, head=((0, 1), (1, -HALF))), (("(", 5 * 10**14 + 2), (")", 5 * 10**14 + 1))),
    ],
)
def test_each_shape(case, blocks):
    assert case.verdict().word.blocks == blocks
    if (length := case.verdict().word.length) < 20:
        assert case.shortest(length) == length


def test_a_state_that_is_too_low_at_count_zero():
    case = Case(1, F(-9, 10), F(99, 100), head=((1, F(-1, 100)), (1, F(-1, 2))), language="dyck1")
    verdict = case.verdict()
    assert [pattern for pattern, _ in verdict.word.blocks] in (["(", ")"], ["()"])
    assert case.shortest_by_extremes(40) == verdict.word.length


@pytest.mark.parametrize("digits", [12, 30, 100, 390])
def test_a_huge_length_is_exactly_where_mpmath_puts_it(digits):
    verdict = Case(1, -1, 1 + F(1, 10**digits), HALF).verdict()
    (_, n), (_, closers) = verdict.word.blocks
    with mpmath.workdps(4 * digits):
        U = 1 + mpmath.mpf(10) ** -digits
        assert (U ** (n - 1) - 1) ** 2 / (U - 1) < 0.5 < (U**n - 1) ** 2 / (U - 1)
    assert closers == n


@pytest.mark.parametrize("n", [3, 40, 700])
def test_a_tie_deep_in_a_shape_is_settled_exactly(n):
    U = 1 + F(1, 3 * 2**20)
    state = (U**n - 1) ** 2 / (U - 1)
    assert Case(1, -1, U, state).verdict().word.length == 2 * n + 2
    assert Case(1, -1, U, head=((0, 1), (1, -state))).verdict().word.length == 2 * n


@pytest.mark.parametrize(
    ("head", "proved"),
    [
        (((-1, 0),), True),
        (((-1, 1),), False),
        (((0, 0), (1, -1)), True),
        (((0, 0), (1, 0)), False),
        (((F(-1, 10**30), 10**30), (1, -1)), False),
        (((1, F(-1, 10**30)), (1, -1)), False),
    ],
)
def test_the_readout_conditions_are_sharp(head, proved):
    assert isinstance(Case(1, -1, 1, head=head).verdict(), Proved if proved else Refuted)


@given(near_counters(), st.fractions(F(1, 1000), 1000))
def test_scaling_changes_nothing(case, scale):
    names = ("a", "b", "threshold", "bias_ih", "bias_hh")
    scaled = {name: scale * getattr(case, name) for name in names}
    head = tuple((weight, scale * bias) for weight, bias in case.head)
    assert replace(case, head=head, **scaled).verdict() == case.verdict()


def test_the_time_limit_does_not_apply():
    assert Case(1, -1, 1 + F(1, 10**30), HALF).verdict(seconds=0).shortest
