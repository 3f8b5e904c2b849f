"""Everything that one verification found, for the renderers."""

from dataclasses import dataclass
from typing import NamedTuple

from bridge._model import Model
from bridge._reports.counterexample import Counterexample
from bridge._reports.diagnosis import Symptom
from bridge._reports.mistake import Mistake
from formal.arithmetic import Arithmetic, FloatFormat
from formal.cell.outcome import Outcome
from formal.cell.reals.cell import Cell
from formal.specification import Specification
from formal.verdicts import Proved, Refuted, Unknown, Verdict


class Precision(NamedTuple):
    """How a cell that is proved over the reals fares in the format of its weights."""

    format: FloatFormat
    verdict: Refuted | Unknown
    counterexample: Counterexample | None


@dataclass(frozen=True)
class Findings:
    model: Model
    specification: Specification
    arithmetic: Arithmetic
    verdict: Verdict
    cell: Cell | None = None
    counterexample: Counterexample | None = None
    runtime_counterexample: Counterexample | None = None
    outcome: Outcome | None = None
    diagnosis: tuple[Symptom, ...] = ()
    precision: Precision | None = None
    mistake: Mistake | None = None


def name_of(verdict: Verdict) -> str:
    return {Proved: "proved", Refuted: "refuted", Unknown: "unknown"}[type(verdict)]


def bound_of(verdict: Verdict) -> int | None:
    return None if isinstance(verdict, Proved) else verdict.correct_up_to
