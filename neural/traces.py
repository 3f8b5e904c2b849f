"""A network's outputs and the right labels as signals in time, and random strings to take them on."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from formal.arithmetic import REAL
from formal.errors import InputError
from formal.languages.machine import Configuration, CounterMachine
from formal.network import Network
from formal.networks.kernel.cells import compares_outputs
from formal.networks.kernel.rounding import LARGEST, Overflow
from formal.networks.search.stepper import NumpyStepper
from formal.specification import Specification
from neural.spectra import Floats, Spectrum

_MAX_DEAD_ENDS = 200_000

_Step = Callable[[Configuration, str], Configuration | None]


def outputs(network: Network, specification: Specification, strings: Sequence[str]) -> Floats:
    """(strings, channels, steps), in float64, and NaN from where a state overflows.

    The strings are in the machine's letters, and equally long. A channel is a probability or, under the
    readout zero, the greatest |h|.
    """
    letters = specification.language.machine.alphabet
    indices = np.array([[letters.index(letter) for letter in text] for text in strings])
    steps, overflowed = [], np.zeros(len(strings), bool)
    with np.errstate(over="ignore", invalid="ignore"):
        try:
            stepper = NumpyStepper(network, specification, REAL)
        except Overflow:
            raise InputError("a weight is too large for floating point: scale the model down") from None
        states = stepper.start().repeat(len(strings), axis=1)
        for column in indices.T:
            states, values = stepper.advance(states, column)
            overflowed |= ~(np.abs(states) < LARGEST).all(0)
            steps.append(np.where(overflowed, np.nan, _channels(specification, values)))
    return np.array(steps).transpose(2, 1, 0)


def _channels(specification: Specification, values: Floats) -> Floats:
    if specification.readout == "zero":
        return np.asarray(np.abs(values).max(0, keepdims=True))
    if compares_outputs(specification):  # The values are then the logits' differences.
        count = specification.outputs
        return np.asarray(np.exp(-np.logaddexp.reduce(values.reshape(count, count, -1), axis=1)))
    return np.asarray(expit(values[1:] if specification.readout == "open" else values))


def labels(specification: Specification, strings: Sequence[str]) -> Floats | None:
    """As `outputs`, in 0 and 1. None if some prefix has no right answer. Under zero, 1 is a state that is not zero."""
    machine, expected = specification.language.machine, cache(specification.expected)
    right = [[expected(each) for each in machine.computation(text)][1:] for text in strings]
    if any(None in each for each in right):
        return None
    values = np.array(right, float).transpose(0, 2, 1)
    return np.asarray({"zero": 1 - values, "open": values[:, 1:]}.get(specification.readout, values))


def spectrum_of(signals: Floats) -> Spectrum:
    """One for each string, in which the channels' powers add up."""
    each = Spectrum.of(signals)
    return Spectrum(each.frequencies, np.hypot.reduce(each.amplitudes, axis=1))


def walks(machine: CounterMachine, length: int, random: Generator) -> Iterator[str]:
    """Endless strings. Each letter is drawn evenly from those after which the machine can live to this length."""
    step, lives = cache(machine.step), dict[Configuration, int]()
    while True:
        yield _walk(machine, step, length, lives, random)


def _walk(machine: CounterMachine, step: _Step, length: int, lives: dict[Configuration, int], random: Generator) -> str:
    """Backs out of dead ends, and notes in `lives` the most steps that can follow each."""
    path = [("", machine.start)]
    while (left := length + 1 - len(path)) > 0:
        here = path[-1][1]
        moves = [(letter, after) for letter in machine.alphabet if (after := step(here, letter))]
        if usable := [move for move in moves if 1 + lives.get(move[1], left) >= left]:
            path.append(usable[random.integers(len(usable))])
            continue
        lives[here] = max((1 + lives[after] for _, after in moves), default=0)
        path.pop()
        if not path:
            raise InputError(f"the language has no prefix longer than {lives[here]}: lower --length, or give --string")
        if len(lives) > _MAX_DEAD_ENDS:
            raise InputError(f"prefixes of length {length} are too hard to find: lower --length, or give --string")
    return "".join(letter for letter, _ in path)
