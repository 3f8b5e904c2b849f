"""The verifier's path: read, decide, replay, report."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from bridge._model import Model, Options, load
from bridge._replay import Replayer
from bridge._reports.counterexample import Counterexample
from bridge._reports.diagnosis import diagnose
from bridge._reports.findings import Findings, Precision
from bridge._reports.report import Report
from formal.arithmetic import FLOAT32, Arithmetic, FloatFormat, arithmetic_named
from formal.cell.decide import decide
from formal.cell.outcome import outcome
from formal.cell.problem import Problem, exact_cell
from formal.cell.search.bracketing import search
from formal.cell.search.listing import failures
from formal.deadline import Deadline
from formal.errors import InputError, abridged
from formal.specification import Specification
from formal.verdicts import Proved, Refuted, Unknown, Verdict

if TYPE_CHECKING:
    from torch import nn

DEFAULT_TIMEOUT = 30.0

# The note on a proved cell's stored precision must not hold up the proof.
_PRECISION_SECONDS = 5.0
_PRECISION_SWEEP = 10_000

_NOT_ONE_CELL = "sinc decides networks of one ReLU cell, and this is not one"


def verify(
    model: "str | os.PathLike[str] | Mapping[str, Any] | nn.Module",
    *,
    language: str | None = None,
    readout: str | None = None,
    activation: str | None = None,
    arithmetic: str = "real",
    timeout: float = DEFAULT_TIMEOUT,
    tokens: str | None = None,
    start: str | None = None,
    encoding: str | Iterable[Iterable[object]] | None = None,
    ignore: Sequence[str] = (),
    roles: Mapping[str, str] | None = None,
) -> Report:
    """Prove that a network counts on strings of every length, or find a string on which it fails.

    `model` is a path, a state dict or a live module; it is not changed. The options are the flags of
    `sinc verify`. Raises `InputError` if the model or an option cannot be used.
    """
    names = (ignore,) if isinstance(ignore, str) else tuple(ignore)
    options = Options(language, readout, activation, tokens, start, encoding, names, dict(roles or {}))
    chosen, seconds = arithmetic_named(arithmetic), checked_timeout(timeout)
    return verify_model(load(model, options), chosen, Deadline.after(seconds))


def checked_timeout(seconds: float) -> float:
    if not isinstance(seconds, int | float) or not 0 < seconds < math.inf:
        raise InputError(f"the timeout must be a positive number of seconds, not {abridged(seconds)}")
    return seconds


def verify_model(model: Model, arithmetic: Arithmetic, deadline: Deadline) -> Report:
    return Report(examine(model, arithmetic, deadline))


def examine(model: Model, arithmetic: Arithmetic, deadline: Deadline) -> Findings:
    specification = model.specification()
    if not model.network.is_one_relu_cell:
        return Findings(model, specification, arithmetic, Unknown(0, _NOT_ONE_CELL))
    problem = Problem.of(model.network, specification, arithmetic)
    verdict = decide(problem, deadline)
    cell = exact_cell(model.network, specification)
    counterexample = in_runtime = ending = precision = None
    if isinstance(verdict, Refuted):
        replayer = Replayer(model, specification, arithmetic)
        counterexample = replayer.replayed(verdict.word, verdict.shortest, deadline)
        if counterexample.replay == "differs":
            in_runtime = replayer.runtime_failure(deadline)
        ending = outcome(problem, verdict.word)
    elif isinstance(verdict, Proved):
        precision = _stored_precision(model, specification, deadline)
    diagnosis = diagnose(model.network, specification, arithmetic, ending)
    return Findings(
        model, specification, arithmetic, verdict, cell, counterexample, in_runtime, ending, diagnosis, precision
    )


def _stored_precision(model: Model, specification: Specification, deadline: Deadline) -> Precision:
    """Typed numbers have no precision of their own, so they get PyTorch's default."""
    format: FloatFormat = model.network.stored_as or FLOAT32
    try:
        problem = Problem.of(model.network, specification, format)
    except InputError:
        return Precision(format, Unknown(0, f"the weights overflow {format.name}"), None)
    verdict = search(problem, deadline.within(_PRECISION_SECONDS), _PRECISION_SWEEP)
    if isinstance(verdict, Unknown):
        return Precision(format, verdict, None)
    replayer = Replayer(model, specification, format)
    return Precision(format, verdict, replayer.replayed(verdict.word, verdict.shortest, deadline))


def list_counterexamples(
    model: Model, arithmetic: Arithmetic, count: int, deadline: Deadline
) -> tuple[Verdict, Iterator[Counterexample]]:
    """The verdict and, if it is a refutation, `count` failures. The iterator may raise `OutOfTime`."""
    specification = model.specification()
    if not model.network.is_one_relu_cell:
        return Unknown(0, _NOT_ONE_CELL), iter(())
    problem = Problem.of(model.network, specification, arithmetic)
    # A search that cannot close would use all the time, and leave none for the list.
    verdict = decide(problem, deadline.within(deadline.remaining * (0.5 if count > 1 else 1)))
    if not isinstance(verdict, Refuted):
        return verdict, iter(())
    replayer, least = Replayer(model, specification, arithmetic), verdict.correct_up_to + 1
    words = islice(failures(problem, verdict, deadline), count)
    return verdict, (replayer.replayed(word, word.length == least, deadline) for word in words)
