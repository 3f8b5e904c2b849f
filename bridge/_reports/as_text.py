"""A verification as text for people."""

from collections.abc import Iterator

from bridge._reports.counterexample import Counterexample
from bridge._reports.findings import Findings, Precision, name_of
from bridge._reports.inspection import condition_lines, wiring
from formal.arithmetic import FloatFormat
from formal.verdicts import Proved, Refuted, Unknown

_WRITTEN_OUT = 40
_MOST_BLOCK_CHARACTERS = 400


def as_text(findings: Findings) -> str:
    paragraphs = [
        [_headline(findings)],
        [f"  {line}" for line in _cell(findings)],
        list(_verdict(findings)),
        list(_precision(findings.precision)) if findings.precision else [],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _headline(findings: Findings) -> str:
    claim = {Proved: "counts", Refuted: "does not count", Unknown: "is not decided"}[type(findings.verdict)]
    specification = findings.specification
    setting = f"{specification.language.title}, readout {specification.readout}, {findings.arithmetic.name} arithmetic"
    return f"{name_of(findings.verdict).upper()}  {findings.model.name} {claim} ({setting})"


def _cell(findings: Findings) -> Iterator[str]:
    model, network = findings.model, findings.model.network
    if findings.cell:
        yield from condition_lines(findings.cell)
    if not findings.cell or network.embedding is not None or network.projection:
        yield f"Read as {wiring(model)}."
    if ignored := [key for key, (_, use) in model.assembly.uses.items() if use == "ignored"]:
        yield f"Left out: {', '.join(ignored)}."
    has_sums = network.layers[0].from_input.inputs > 1 and (network.embedding is not None or network.projection)
    if findings.cell and isinstance(findings.arithmetic, FloatFormat) and has_sums:
        yield "The input's products are summed from the left. A runtime may sum them in another order."


def _verdict(findings: Findings) -> Iterator[str]:
    verdict, counterexample = findings.verdict, findings.counterexample
    if isinstance(verdict, Proved):
        exactly = findings.cell is not None and not findings.cell.h0
        relation = "is always a times the count" if exactly else "stays between a * count and a * count + h0"
        yield f"Right on every string of every length: the state {relation}."
        return
    yield from _bracket(verdict, counterexample)
    yield from (f"  {symptom.text}" for symptom in findings.diagnosis)
    if counterexample:
        yield f"  {_replay(counterexample)}"
    if other := findings.runtime_counterexample:
        yield f"In {other.replay_arithmetic} it fails at length {other.length:,}:"
        yield f"  {_string(other)}"
        yield f"  {_replay(other)}"
    elif counterexample and counterexample.replay == "differs":
        yield "  No string that fails there turned up within the time limit."


def _bracket(verdict: Refuted | Unknown, counterexample: Counterexample | None) -> Iterator[str]:
    right = f"Right on every string up to length {verdict.correct_up_to:,}. " if verdict.correct_up_to else ""
    if isinstance(verdict, Unknown):
        yield f"{right}Not decided: {verdict.reason}."
    elif counterexample:
        label = "Shortest failure" if verdict.shortest else "Best failure known (a shorter one may exist)"
        yield f"{right}{label}, length {counterexample.length:,}:"
        yield f"  {_string(counterexample)}"


def _precision(precision: Precision) -> Iterator[str]:
    yield f"In {precision.format.name} it gives out, as every finite format must."
    yield from _bracket(precision.verdict, precision.counterexample)
    if precision.counterexample and precision.counterexample.replay != "skipped":
        yield f"  {_replay(precision.counterexample)}"


def _string(counterexample: Counterexample) -> str:
    if counterexample.length <= _WRITTEN_OUT:
        return counterexample.text()
    blocks = str(counterexample)
    if len(blocks) <= _MOST_BLOCK_CHARACTERS or len(counterexample.blocks) <= 4:
        return blocks
    shown = blocks[:_MOST_BLOCK_CHARACTERS].rsplit(" ", 1)[0]
    return f"{shown} ... (--json has all {len(counterexample.blocks):,} blocks)"


def _replay(counterexample: Counterexample) -> str:
    if counterexample.replay == "confirmed":
        return f"PyTorch agrees, in {counterexample.replay_arithmetic}."
    lead = "PyTorch differs" if counterexample.replay == "differs" else "Not replayed in PyTorch"
    return f"{lead}: {counterexample.replay_reason}."
