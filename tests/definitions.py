"""The languages by their definitions, with no counter machine, and what follows from those by brute force."""

import re
from functools import cache
from itertools import product


def cancels(text, pair):
    text = "".join(token for token in text if token in pair)
    while pair in text:
        text = text.replace(pair, "")
    return text


def dotted(text):
    match = re.fullmatch(r"([().]*)(x*)", text)
    return bool(match) and not cancels(text, "()") and text.count(".") == len(match[2])


def addition(text):
    match = re.fullmatch(r"(a*b*)(c*)", text)
    return bool(match) and len(match[1]) == len(match[2])


def powers(letters, *shares):
    return lambda text: (
        text
        == "".join(letter * (share * len(text) // sum(shares)) for letter, share in zip(letters, shares, strict=True))
        and not len(text) % sum(shares)
    )


# The letters, the test of membership, and a length up to which prefixes are checked.
DEFINITIONS = {
    "semi-dyck1": ("()", lambda text: "(" not in cancels(text, "()"), 6),
    "dyck1": ("()", lambda text: not cancels(text, "()"), 6),
    "anbn": ("ab", powers("ab", 1, 1), 6),
    "anb2n": ("ab", powers("ab", 1, 2), 6),
    "anbncn": ("abc", powers("abc", 1, 1, 1), 6),
    "shuffle2": ("()[]", lambda text: not cancels(text, "()") and not cancels(text, "[]"), 4),
    "examples/addition.toml": ("abc", addition, 5),
    "tests/samples/machine-v1.toml": ("().x", dotted, 4),
}


def strings(letters, longest):
    return ["".join(tokens) for length in range(longest + 1) for tokens in product(letters, repeat=length)]


@cache
def can_be_completed(name, text):
    """In each of these languages, a prefix that has a completion has one of two runs, each at most twice as long."""
    if text and not can_be_completed(name, text[:-1]):
        return False
    letters, is_member, _ = DEFINITIONS[name]
    runs = range(2 * len(text) + 1)
    endings = product(product(letters, repeat=2), runs, runs)
    return any(is_member(text + first * i + second * j) for (first, second), i, j in endings)


def class_of(name, text):
    return "valid" if DEFINITIONS[name][1](text) else "incomplete" if can_be_completed(name, text) else "invalid"


def may_follow(name, text):
    """The letters that may follow, and $ if the string may end."""
    letters = {letter for letter in DEFINITIONS[name][0] if can_be_completed(name, text + letter)}
    return letters | ({"$"} if class_of(name, text) == "valid" else set())
