"""Random strings of any counter machine's language."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from formal.errors import InputError
from formal.languages.machine import Configuration, CounterMachine

_MOST_CONFIGURATIONS = 50_000


def accepted_strings(machine: CounterMachine, count: int, shortest: int, longest: int, random: Generator) -> list[str]:
    """Each length that the language has in this range is equally likely. Strings may repeat.

    A string is a walk that only takes tokens after which it can still be accepted at its length. Each string
    has weights of its own for the tokens, so that some count high and some stay low.
    """
    successors, accepting = configuration_graph(machine, longest)
    can_end: list[Any] = [accepting]  # Whether acceptance can come after exactly so many more tokens.
    for _ in range(longest):
        can_end.append(can_end[-1][successors].any(1))
    ends = np.array(can_end)
    possible = shortest + np.flatnonzero(ends[shortest:, 1])
    if not len(possible):
        raise InputError(f"no string of {shortest} to {longest} tokens was found in the language: there is no data")
    lengths, weights = random.choice(possible, count), random.exponential(size=(count, len(machine.alphabet)))
    reached, tokens = np.ones(count, np.intp), np.zeros((count, longest), np.intp)
    for step in range(longest):
        allowed = ends[(lengths - step - 1).clip(0)[:, None], successors[reached]]
        tokens[:, step] = (allowed * weights / random.exponential(size=weights.shape)).argmax(1)
        reached = successors[reached, tokens[:, step]]
    letters = np.array(list(machine.alphabet))[tokens].tolist()
    return ["".join(row[:length]) for row, length in zip(letters, lengths.tolist(), strict=True)]


def configuration_graph(machine: CounterMachine, depth: int) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The configurations nearest the start, which is number 1. Number 0 is dead, and so is all that lies too far."""
    numbers: dict[Configuration | None, int] = {None: 0, machine.start: 1}
    found: list[tuple[Configuration | None, int]] = [(None, 0), (machine.start, 0)]
    successors = []
    for configuration, distance in found:
        following = [machine.step(configuration, token) for token in machine.alphabet]
        for each in following:
            if each not in numbers and distance < depth and len(found) < _MOST_CONFIGURATIONS:
                numbers[each] = len(found)
                found.append((each, distance + 1))
        successors.append([numbers.get(each, 0) for each in following])
    return np.array(successors), np.array([machine.accepts(each) for each in numbers])


def spoiled(text: str, alphabet: str, random: Generator) -> str:
    """With one token drawn again, or with a few more at its end. It has then most likely left the language."""
    more = "".join(alphabet[index] for index in random.integers(len(alphabet), size=random.integers(1, 5)))
    at = random.integers(len(text))
    return text + more if random.random() < 0.25 else text[:at] + more[0] + text[at + 1 :]
