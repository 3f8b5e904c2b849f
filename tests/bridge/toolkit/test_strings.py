"""The strategies and the labels, against the languages' definitions."""

from itertools import accumulate
from pathlib import Path

import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

from bridge import InputError, labels_of, strings_of
from bridge._toolkit.members import Members
from formal.languages.catalogue import BUILT_IN
from tests.definitions import DEFINITIONS, can_be_completed, class_of, may_follow, strings

few = settings(max_examples=25)


@pytest.fixture(autouse=True)
def at_the_root(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[3])


def neighbours(text, letters):
    return {
        text[:at] + new + text[at + cut :] for at in range(len(text) + 1) for new in ("", *letters) for cut in (0, 1)
    }


def depth(text):
    return max(accumulate(1 if token == "(" else -1 for token in text))


@pytest.mark.parametrize("language", DEFINITIONS)
@few
@given(data=st.data())
def test_each_kind_is_what_it_says(language, data):
    letters, is_member, _ = DEFINITIONS[language]
    member, miss = (data.draw(strings_of(language, kind, max_length=40)) for kind in ("members", "near-misses"))
    prefix = data.draw(strings_of(language, "prefixes", max_length=9))
    assert is_member(member)
    assert can_be_completed(language, prefix)
    assert not is_member(miss)
    assert any(map(is_member, neighbours(miss, letters)))
    assert 1 <= len(member) <= 40 and 1 <= len(miss) <= 40 and 1 <= len(prefix) <= 9


@pytest.mark.parametrize("language", BUILT_IN)
def test_every_member_can_be_drawn_and_nothing_else(language):
    letters, is_member, longest = DEFINITIONS[language]
    members, wishes = Members(BUILT_IN[language].machine, longest), strings(letters, longest)[1:]
    assert {members.following((letter, 1) for letter in wish) for wish in wishes} == set(filter(is_member, wishes))


@pytest.mark.parametrize(
    ("language", "kind", "fails", "smallest"),
    [
        ("dyck1", "members", lambda text: depth(text) >= 70, "(" * 70 + ")" * 70),
        ("dyck1", "prefixes", lambda text: depth(text) >= 37, "(" * 37),
        ("dyck1", "members", lambda text: "()" * 10 in text, "()" * 10),
        ("anbncn", "members", lambda text: text.count("c") > 50, "a" * 51 + "b" * 51 + "c" * 51),
        ("anbn", "near-misses", lambda text: text.count("b") > text.count("a") > 9, "a" * 10 + "b" * 11),
    ],
    ids=["deep", "prefix", "zigzag", "three-runs", "near-miss"],
)
def test_deep_failures_are_found_and_shrink_to_the_smallest(language, kind, fails, smallest):
    phases = (Phase.generate, Phase.shrink)
    assert find(strings_of(language, kind), fails, settings=settings(max_examples=200, phases=phases)) == smallest


def test_strings_come_in_the_users_tokens():
    assert find(strings_of("dyck1", tokens="_]^[", start="^"), bool) == "[]"
    assert find(strings_of(" ANB2N ", " Members", tokens="01"), bool) == "011"


@pytest.mark.parametrize("language", DEFINITIONS)
def test_labels_follow_from_the_definition(language):
    letters = DEFINITIONS[language][0]
    for text in strings(letters, 3)[1:]:
        name, order = class_of(language, text), ("invalid", "valid", "incomplete")
        assert labels_of(text, language, "accept")[-1] == [name == "valid"]
        assert labels_of(text, language, f"classes:{','.join(order)}")[-1] == [name == each for each in order]
        following = [token in may_follow(language, text) for token in letters + "$"]
        assert labels_of(text, language, "next", end="$")[-1] == (None if name == "invalid" else following)


def test_labels_are_in_the_users_tokens_and_order():
    assert labels_of("[]]", "dyck1", "next", tokens="]^[", start="^", end="$") == [[1, 0, 1, 0], [0, 0, 1, 1], None]
    assert labels_of(")(()", "semi-dyck1", "open") == [[1, 0], [1, 1], [1, 1], [1, 1]]
    assert labels_of("", "dyck1", "zero") == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: strings_of("dyck9"), "unknown language 'dyck9'"),
        (lambda: strings_of("dyck1", "valid"), "choose from members, prefixes, near-misses"),
        (lambda: strings_of("anbncn", max_length=2), "no string of 1 to 2 tokens: raise max_length"),
        (lambda: strings_of("dyck1", max_length=10**9), "from 1 to 10,000"),
        (lambda: strings_of("dyck1", max_length=2.5), "a whole number"),
        (lambda: strings_of("anbn", tokens="xyz"), "cannot tell the letters"),
        (lambda: labels_of("(a)", "dyck1", "accept"), "the string has 'a'"),
        (lambda: labels_of("()", "dyck1", None), "name one"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_without_hypothesis_only_the_strategies_are_refused(monkeypatch):
    monkeypatch.setattr("neural.extras.find_spec", lambda _: None)
    assert labels_of("()", "dyck1", "accept") == [[0], [1]]
    with pytest.raises(InputError, match='-m pip install "hypothesis>='):
        strings_of("dyck1")
