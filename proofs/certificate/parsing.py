"""From bytes to a `Certificate`. What is not exactly of the format is an `InputError` that says where."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from formal.arithmetic import FORMATS, REAL, Arithmetic
from formal.errors import InputError, abridged
from formal.languages.dyck import LANGUAGES
from formal.network import GATES, Affine, Network, Recurrent, Tensor
from formal.specification import OUTPUTS, Alphabet, Specification
from formal.words import Word

FORMAT, VERSION = "sinc-certificate", 1
MAX_BYTES, MAX_VALUES, MAX_DIGITS, MAX_PATTERN = 32 << 20, 1_000_000, 4000, 64

EVIDENCE = dict.fromkeys(("none", "shapes", "envelope", "lattice"), "")
EVIDENCE |= {"invariant": "slope least greatest", "exact-range": "count"}
"""The kinds of evidence, with the numbers that each holds. Any other kind is read, and left unchecked."""

_KEYS = "format version verdict correct_up_to counterexample? evidence arithmetic specification reading network"
_TYPES = {dict: "an object", list: "a list", str: "a string", bool: "true or false"}
_NUMBER = re.compile(rf"-?[0-9]{{1,{MAX_DIGITS}}}(/(?!0)[0-9]{{1,{MAX_DIGITS}}})?")


@dataclass(frozen=True)
class Certificate:
    """Claims that every string up to `bound` (None for all) is right, and that `word`, over ( and ), is wrong."""

    verdict: str
    bound: int | None
    word: Word | None
    length: int | None
    shortest: bool
    kind: str
    evidence: dict[str, Fraction]
    arithmetic: Arithmetic
    specification: Specification
    network: Network
    encoding: Tensor | None
    ignore: tuple[str, ...]
    roles: dict[str, str]


def parse(data: bytes) -> Certificate:
    if len(data) > MAX_BYTES or data.count(b",") >= MAX_VALUES:
        raise InputError(f"a certificate holds at most {MAX_BYTES >> 20} MiB and {MAX_VALUES:,} values")
    try:
        # `float` reads a million digits at once, where `int` does not. Only the version is a JSON number.
        return _certificate(json.loads(data, parse_int=float, object_pairs_hook=_without_repeats))
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"not valid JSON ({error}): name a file that `sinc verify --certificate` wrote") from None
    except ValueError as error:  # The value types refuse shapes that do not fit together.
        raise InputError(str(error)) from None


def _certificate(top: Any) -> Certificate:
    if not isinstance(top, dict) or top.get("format") != FORMAT:
        raise InputError("not a certificate: name the file that `sinc verify --certificate` wrote, then the model")
    if (version := top.get("version")) is True or version != VERSION:
        raise InputError(f"this sinc reads version {VERSION}, not {abridged(version).removesuffix('.0')}: upgrade it")
    _, _, verdict, bound, failure, evidence, arithmetic, stated, reading, weights = _fields("the file", top, _KEYS)
    _choice("verdict", verdict, ("proved", "refuted", "unknown"))
    if (bound is None) != (verdict == "proved") or (failure is None) == (verdict == "refuted"):
        raise InputError("correct_up_to is null exactly if proved, and there is a counterexample exactly if refuted")
    bound = None if bound is None else _count("correct_up_to", bound)
    kind = _typed("evidence.kind", _typed("evidence", evidence, dict).get("kind"), str)
    if kind in EVIDENCE:
        _fields("evidence", evidence, f"kind {EVIDENCE[kind]}")
    numbers = {key: _number(f"evidence.{key}", evidence[key]) for key in EVIDENCE.get(kind, "").split()}
    chosen = FORMATS.get(_choice("arithmetic", arithmetic, (REAL.name, *FORMATS)), REAL)
    specification, encoding = _specification(stated)
    network = _network(weights, encoding)
    specification.check_fits(network)
    ignore, roles = _fields("reading", reading, "ignore roles")
    ignore = tuple(_typed("each of reading.ignore", name, str) for name in _typed("reading.ignore", ignore, list))
    roles = {name: _typed("a role", role, str) for name, role in _typed("reading.roles", roles, dict).items()}
    word, length, shortest = _counterexample(failure, specification.alphabet)
    claims = verdict, bound, word, length, shortest
    return Certificate(*claims, kind, numbers, chosen, specification, network, encoding, ignore, roles)


def _counterexample(value: Any, alphabet: Alphabet) -> tuple[Word | None, int | None, bool]:
    if value is None:
        return None, None, False
    length, listed, shortest = _fields("counterexample", value, "length blocks shortest")
    brackets, blocks = {name: bracket for bracket, name in alphabet.names().items()}, []
    for block in _typed("counterexample.blocks", listed, list):
        if len(_typed("a block", block, list)) != 2 or not 0 < len(_typed("a pattern", block[0], str)) <= MAX_PATTERN:
            raise InputError(f"a block is 1 to {MAX_PATTERN} tokens and a number of repeats, not {abridged(block)}")
        pattern = "".join(brackets[_choice("each token of a block", token, brackets)] for token in block[0])
        blocks.append((pattern, _count("a block's repeats", block[1])))
    return Word.of(*blocks), _count("counterexample.length", length), _typed("counterexample.shortest", shortest, bool)


def _specification(value: Any) -> tuple[Specification, Tensor | None]:
    keys = "language readout threshold tokens start? encoding?"
    language, readout, threshold, tokens, start, encoding = _fields("specification", value, keys)
    alphabet = Alphabet(_typed("tokens", tokens, str), None if start is None else _typed("start", start, str))
    language, readout = LANGUAGES[_choice("language", language, LANGUAGES)], _choice("readout", readout, OUTPUTS)
    if (threshold := _number("threshold", threshold)) and readout != "zero":
        raise InputError("only the readout zero has a threshold")
    encoding = None if encoding is None else _matrix("encoding", encoding)
    return Specification(language, readout, threshold, alphabet), encoding


def _network(value: Any, encoding: Tensor | None) -> Network:
    embedding, projection, listed, head = _fields("network", value, "embedding? input? layers head?")
    if embedding is not None and encoding is not None:
        raise InputError("a network has an embedding or an encoding, not both")
    layers = []
    for layer in _typed("layers", listed, list):
        kind, ih, hh, h0, c0 = _fields("a layer", layer, "kind ih hh h0? c0?")
        states = (None if state is None else _vector("an initial state", state) for state in (h0, c0))
        layers.append(Recurrent(_choice("a layer's kind", kind, GATES), _affine("ih", ih), _affine("hh", hh), *states))
    projection = None if projection is None else _affine("input", projection)
    head = None if head is None else _affine("head", head)
    return Network(tuple(layers), encoding if embedding is None else _matrix("embedding", embedding), projection, head)


def _affine(where: str, value: Any) -> Affine:
    weight, bias = _fields(where, value, "weight bias")
    return Affine(_matrix(f"{where}.weight", weight), _vector(f"{where}.bias", bias))


def _matrix(where: str, value: Any) -> Tensor:
    rows = [_vector(where, row) for row in _typed(where, value, list)]
    if len({len(row) for row in rows}) != 1 or not len(rows[0]):
        raise InputError(f"{where} must have rows, all of one length that is not 0")
    return np.stack(rows)


def _vector(where: str, value: Any) -> Tensor:
    return np.array([_number(where, entry) for entry in _typed(where, value, list)], dtype=object)


def _number(where: str, value: Any) -> Fraction:
    if not isinstance(value, str) or not _NUMBER.fullmatch(value):
        raise InputError(f'{where}: {abridged(value)} is not a string like "3" or "-1/8" of up to {MAX_DIGITS} digits')
    return Fraction(value)


def _count(where: str, value: Any) -> int:
    if (number := _number(where, value)) < 0 or number.denominator != 1:
        raise InputError(f"{where} must be a whole number from 0, not {abridged(value)}")
    return number.numerator


def _choice(where: str, value: Any, choices: Collection[str]) -> Any:
    if _typed(where, value, str) not in choices:
        raise InputError(f"{where} must be one of {', '.join(choices)}, not {abridged(value)}")
    return value


def _typed(where: str, value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise InputError(f"{where} must be {_TYPES[kind]}, not {abridged(value)}")
    return value


def _fields(where: str, value: Any, keys: str) -> list[Any]:
    """A key marked ? is null if left out. A key that is not known could hold a claim that nothing checks."""
    names = keys.replace("?", "").split()
    if unknown := sorted(_typed(where, value, dict).keys() - names):
        raise InputError(f"{where} has the unknown key {abridged(unknown[0])}: remove it, or upgrade sinc")
    if missing := [key for key in keys.split() if key not in value and not key.endswith("?")]:
        raise InputError(f"{where} lacks the key {missing[0]!r}")
    return [value.get(name) for name in names]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) != len(pairs):
        raise InputError("an object has a key twice, and readers of JSON differ on which one counts")
    return fields
