"""Choosing the runtime, and saying what it made of a string."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from bridge import _engines
from bridge._model import Model
from bridge._replay.runtime import Runtime, is_wrong
from bridge._reports.counterexample import Counterexample
from formal.arithmetic import FLOAT32, FLOAT64, Arithmetic, FloatFormat
from formal.cell.problem import is_one_cell_problem
from formal.deadline import Deadline, OutOfTime
from formal.errors import InputError
from formal.specification import Specification
from formal.verdicts import Refuted
from formal.words import Word

LONGEST_REPLAY = 250_000

_GRACE_SECONDS = 1.0
"""A search may use up the time limit. Its result still gets this long in the runtime."""

_RUNTIME_CANDIDATES = 50


class Replayer:
    """Replays in the verdict's format or, for a verdict over the reals, in the model's own."""

    def __init__(self, model: Model, specification: Specification, arithmetic: Arithmetic) -> None:
        self._model, self._specification, self._arithmetic = model, specification, arithmetic
        self.format = arithmetic if isinstance(arithmetic, FloatFormat) else model.network.stored_as or FLOAT64

    @cached_property
    def _runtime(self) -> Runtime:
        """The file's own, where that is installed and the file and the replay are in float32. Otherwise PyTorch."""
        network, stored = self._model.network, self._model.stored
        graph = stored.graph
        if self._specification.readout == "zero" and network.head:
            network, graph = replace(network, head=None, hidden=()), None
        if self.format is FLOAT32 and network.stored_as is FLOAT32:
            with suppress(ImportError):  # Keras raises it too if its backend is missing.
                if stored.format == "ONNX":
                    from bridge._replay.in_onnx import InOnnxRuntime

                    return InOnnxRuntime(network, graph)
                if stored.format == "Keras":
                    from bridge._replay.in_keras import InKeras

                    return InKeras(network)
        from bridge._replay.in_pytorch import InPyTorch

        return InPyTorch(network, self.format)

    def replayed(self, word: Word, shortest: bool, deadline: Deadline) -> Counterexample:
        """`word` in the user's tokens, with what the runtime made of it."""
        blocks = word.renamed(self._specification.alphabet.names()).blocks
        skipped = Counterexample(blocks, shortest, "skipped", self.format.name, None)
        if self._model.stored.format == "--cell":
            return replace(skipped, replay_reason="a cell given with --cell has no runtime")
        if word.length > LONGEST_REPLAY:
            reason = f"the string is longer than the {LONGEST_REPLAY:,} tokens that are replayed"
            return replace(skipped, replay_reason=reason)
        try:
            runtime = self._runtime
            skipped = replace(skipped, replay_runtime=runtime.name)
            if is_wrong(runtime, word, self._specification, self.format, _with_grace(deadline)):
                return replace(skipped, replay="confirmed")
        except OutOfTime:
            return replace(skipped, replay_reason="the time limit ended the replay")
        except InputError:
            return replace(skipped, replay_reason=f"a weight is too large for {self.format.name}")
        reason = f"rounding in {self.format.name} moved the failure: {runtime.name} is right at the end of this string"
        return replace(skipped, replay="differs", replay_reason=reason)

    def runtime_failure(self, verdict: Refuted, deadline: Deadline) -> Counterexample | None:
        """A string that fails in the runtime, for when the verdict's own does not."""
        deadline = _with_grace(deadline)
        with suppress(OutOfTime, InputError):
            for word, is_exact, shortest in self._candidates(verdict, deadline):
                found = self.replayed(word, shortest, deadline)
                if found.replay == "confirmed" or (found.replay == "skipped" and is_exact):
                    return found
        return None

    def _candidates(self, verdict: Refuted, deadline: Deadline) -> Iterator[tuple[Word, bool, bool]]:
        """Strings, whether each is known to fail in the runtime, and whether it is a shortest that does.

        One ReLU cell is decided again in the runtime's format, which is exact for PyTorch's order of operations.
        For other networks, a failure by a wider margin than the first is likely to survive the rounding.
        """
        network, arithmetic, is_exact = self._model.network, self._arithmetic, False
        if is_one_cell_problem(network, self._specification):
            again = _engines.decide(network, self._specification, self.format, deadline)
            if not isinstance(again, Refuted):
                return
            verdict, arithmetic, is_exact = again, self.format, self._runtime.name == "PyTorch"
        for word in _engines.failures(network, self._specification, arithmetic, verdict, _RUNTIME_CANDIDATES, deadline):
            yield word, is_exact, is_exact and verdict.shortest and word == verdict.word


def _with_grace(deadline: Deadline) -> Deadline:
    return Deadline.after(max(deadline.remaining, _GRACE_SECONDS))
