"""A user's own counter machine, from TOML. docs/formats.md describes the format."""

import re
import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from formal.alphabet import are_tokens
from formal.errors import InputError, abridged
from formal.languages.language import CounterLanguage
from formal.languages.machine import CounterMachine, Transition, overlap

VERSION = 1

MAX_BYTES = 1 << 18
MAX_LETTERS = 32
MAX_COUNTERS = 8
MAX_STATES = 64
MAX_TRANSITIONS = 512
MAX_STEP = 1000
MAX_KEY_PARTS = 64

_KEYS = ("version", "title", "alphabet", "counters", "initial", "accepting", "transitions")
_TRANSITION_KEYS = ("from", "read", "if_zero", "if_positive", "add", "to")

_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])(?:[ \t]*+{_KEY_PART}[ \t]*+\.){{{MAX_KEY_PARTS}}}", re.MULTILINE)
"""tomllib's time and memory grow with the square of a dotted key's length."""


def read_language(path: Path) -> CounterLanguage:
    try:
        return parse_language(str(path), text_of(path))
    except InputError as error:
        raise InputError(f"in the language file {str(path)[:200]}: {error}") from None


def parse_language(name: str, text: str) -> CounterLanguage:
    fields = _table("the file", _document(text), _KEYS, required=("alphabet", "initial", "accepting", "transitions"))
    if str(fields.get("version", VERSION)).strip() not in (f"{VERSION}", f"{VERSION}.0"):
        raise InputError(f"it has version {abridged(fields['version'])}, and this sinc reads {VERSION}: upgrade sinc")
    alphabet = _letters("alphabet", fields["alphabet"])
    _at_most(MAX_LETTERS, "letters", alphabet)
    counters = _names("counters", fields.get("counters", []))
    _at_most(MAX_COUNTERS, "counters", counters)
    transitions = _transitions(fields["transitions"], alphabet, counters)
    initial, accepting = _name("initial", fields["initial"]), frozenset(_names("accepting", fields["accepting"]))
    machine = CounterMachine(alphabet, len(counters), initial, accepting, transitions)
    _check_states(machine)
    return CounterLanguage(name, _name("title", fields.get("title", name)), machine)


def text_of(path: Path) -> str:
    try:
        if not path.is_file():
            cause = "it is a folder, a pipe or a device" if path.exists() else "there is no such file"
            raise InputError(f"{cause}: check the path")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than the {MAX_BYTES >> 10} KiB that sinc reads: is it a machine?")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text: save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}): check the path and its permissions") from None


def _document(text: str) -> dict[str, Any]:
    if len(text) > MAX_BYTES:
        raise InputError(f"it is larger than the {MAX_BYTES >> 10} KiB that sinc reads")
    if _LONG_KEY.search(text):
        raise InputError(f"a key has over {MAX_KEY_PARTS} dotted parts: is it a machine?")
    try:
        document = tomllib.loads(text.removeprefix("\ufeff"))
        repr(document)  # A message must be able to show any value, and Python refuses to print a very long integer.
        return document
    except RecursionError:
        raise InputError("it nests far deeper than a machine does: is it one?") from None
    except ValueError as error:
        raise InputError(
            f'it is not valid TOML: {error}. The file must be UTF-8, with lines like initial = "start": '
            "an equals sign, ordinary spaces rather than no-break ones, and straight quotes round text"
        ) from None


def _table(what: str, value: object, keys: Collection[str], required: Iterable[str]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{what} must be a table with the keys {', '.join(keys)}, not {abridged(value)}")
    fields = {}
    for given, entry in value.items():
        key = given.strip().lower().replace("-", "_")
        if key not in keys:
            misplaced = ". Put it above the first [[transitions]]" if key in _KEYS else ""
            raise InputError(f"{what} has no key {abridged(given)}: the keys are {', '.join(keys)}{misplaced}")
        if key in fields:
            raise InputError(f"{what} gives {key} twice: keep one")
        fields[key] = entry
    if missing := [key for key in required if key not in fields]:
        raise InputError(f"{what} lacks {', '.join(missing)}: add {'them' if missing[1:] else 'it'}")
    return fields


def _name(key: str, value: object) -> str:
    if type(value) not in (str, int) or not str(value).strip():
        raise InputError(f'{key} must be a name in quotes, like "first", not {abridged(value)}')
    return str(value).strip()


def _names(key: str, value: object) -> list[str]:
    if not isinstance(value, list | str):
        raise InputError(f'{key} must be a list of names, like ["first", "second"], not {abridged(value)}')
    names = [_name(key, each) for each in (value if isinstance(value, list) else [value])]
    if len(set(names)) != len(names):
        raise InputError(f"{key} has a name twice: keep one")
    return names


def _letters(key: str, value: object) -> str:
    """Either "ab" or ["a", "b"]."""
    if isinstance(value, list) and all(isinstance(each, str) and len(each.strip()) == 1 for each in value):
        value = "".join(each.strip() for each in value)
    if not isinstance(value, str) or not value.strip() or not are_tokens(value.strip()):
        raise InputError(
            f'{key} must be distinct visible characters, one for each letter, like "ab" or ["a", "b"], '
            f"not {abridged(value)}"
        )
    return value.strip()


def _at_most(limit: int, what: str, items: Collection[object]) -> None:
    if len(items) > limit:
        raise InputError(f"the machine has more than the {limit} {what} that sinc takes: use a smaller one")


def _transitions(entries: object, alphabet: str, counters: list[str]) -> tuple[Transition, ...]:
    if not isinstance(entries, list) or not entries:
        raise InputError("transitions must be a list of tables: begin each one with [[transitions]]")
    numbers: dict[Transition, int] = {}
    for number, entry in enumerate(entries, start=1):
        try:
            for each in _expanded(entry, alphabet, counters):
                if other := next((numbers[earlier] for earlier in numbers if overlap(earlier, each)), None):
                    raise InputError(
                        f"it and transition {other} can both read {each.token!r} in {abridged(each.source)}: "
                        "part them with if_zero and if_positive on one counter"
                    )
                numbers[each] = number
        except InputError as error:
            raise InputError(f"transition {number}: {error}") from None
        _at_most(MAX_TRANSITIONS, "transitions", numbers)
    return tuple(numbers)


def _expanded(entry: object, alphabet: str, counters: list[str]) -> list[Transition]:
    """One transition for each letter that the entry reads."""
    fields = _table("it", entry, _TRANSITION_KEYS, required=("from", "read"))
    letters = _letters("read", fields["read"])
    _known("letter", letters, list(alphabet))
    zero, positive = (_names(key, fields.get(key, [])) for key in ("if_zero", "if_positive"))
    steps = _steps(fields.get("add", {}))
    _known("counter", [*zero, *positive, *steps], counters)
    if set(zero) & set(positive):
        raise InputError("a counter cannot be both zero and positive: keep it in if_zero or in if_positive")
    guard = tuple(True if name in zero else False if name in positive else None for name in counters)
    update = tuple(steps.get(name, 0) for name in counters)
    source = _name("from", fields["from"])
    return [Transition(source, letter, guard, update, _name("to", fields.get("to", source))) for letter in letters]


def _steps(value: object) -> dict[str, int]:
    if not isinstance(value, dict) or any(type(step) is not int or abs(step) > MAX_STEP for step in value.values()):
        raise InputError(
            f"add must give counters whole numbers from -{MAX_STEP} to {MAX_STEP}, without quotes, "
            f"like {{ depth = -1 }}, not {abridged(value)}"
        )
    return dict(zip(_names("add", list(value)), value.values(), strict=True))


def _known(what: str, used: Iterable[str], declared: list[str]) -> None:
    for name in used:
        if name not in declared:
            raise InputError(f"the machine has no {what} {abridged(name)}: it declares {abridged(declared)}")


def _check_states(machine: CounterMachine) -> None:
    """A state that is cut off is a typing slip or a trap, and a trap would count as incomplete for ever."""
    _at_most(MAX_STATES, "states", machine.states)
    edges = {(each.source, each.target) for each in machine.transitions}
    if unreached := set(machine.states) - _reached({machine.initial}, edges):
        raise InputError(
            f"nothing leads from {abridged(machine.initial)} to the state {abridged(min(unreached))}: "
            "check the spelling of both, or remove it"
        )
    if trapped := set(machine.states) - _reached(set(machine.accepting), {edge[::-1] for edge in edges}):
        raise InputError(
            f"nothing leads from the state {abridged(min(trapped))} to an accepting one: check its spelling, "
            "or remove the transitions into it, since a machine rejects where no transition applies"
        )


def _reached(states: set[str], edges: set[tuple[str, str]]) -> set[str]:
    while more := {target for source, target in edges if source in states} - states:
        states = states | more
    return states
