"""Running a counterexample in PyTorch before it is shown."""

from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from bridge._model import Model
from bridge._reports.counterexample import Counterexample
from formal.arithmetic import FLOAT64, Arithmetic, FloatFormat
from formal.cell.decide import decide
from formal.cell.problem import Problem
from formal.cell.search.listing import failures
from formal.deadline import Deadline, OutOfTime
from formal.errors import InputError
from formal.specification import Specification
from formal.verdicts import Refuted
from formal.words import Word

if TYPE_CHECKING:
    from bridge._runtime import Runtime

LONGEST_REPLAY = 250_000

_GRACE_SECONDS = 1.0
"""A search may use up the time limit. Its result still gets this long in PyTorch."""

_RUNTIME_CANDIDATES = 50


class Replayer:
    """Replays in the verdict's format or, for a verdict over the reals, in the model's own."""

    def __init__(self, model: Model, specification: Specification, arithmetic: Arithmetic) -> None:
        self._model, self._specification = model, specification
        self.format = arithmetic if isinstance(arithmetic, FloatFormat) else model.network.stored_as or FLOAT64

    @cached_property
    def _runtime(self) -> "Runtime":
        from bridge._runtime import Runtime

        return Runtime(self._model.network, self.format)

    def replayed(self, word: Word, shortest: bool, deadline: Deadline) -> Counterexample:
        """`word` in the user's tokens, with what PyTorch made of it."""
        replay, reason = self._replay(word, deadline)
        blocks = word.renamed(self._specification.alphabet.names()).blocks
        return Counterexample(blocks, shortest, replay, self.format.name, reason)

    def runtime_failure(self, deadline: Deadline) -> Counterexample | None:
        """A string that fails in the runtime's format, for when the verdict's own does not."""
        deadline = Deadline.after(max(deadline.remaining, _GRACE_SECONDS))
        with suppress(OutOfTime, InputError):
            problem = Problem.of(self._model.network, self._specification, self.format)
            verdict = decide(problem, deadline)
            if isinstance(verdict, Refuted):
                for word in islice(failures(problem, verdict, deadline), _RUNTIME_CANDIDATES):
                    found = self.replayed(word, verdict.shortest and word == verdict.word, deadline)
                    if found.replay != "differs":
                        return found
        return None

    def _replay(self, word: Word, deadline: Deadline) -> tuple[str, str | None]:
        if self._model.stored.format == "--cell":
            return "skipped", "a cell given with --cell has no runtime"
        if word.length > LONGEST_REPLAY:
            return "skipped", f"the string is longer than the {LONGEST_REPLAY:,} tokens that are replayed"
        try:
            runtime = self._runtime
            wrong = runtime.is_wrong(word, self._specification, Deadline.after(max(deadline.remaining, _GRACE_SECONDS)))
        except OutOfTime:
            return "skipped", "the time limit ended the replay"
        except InputError:
            return "skipped", f"a weight is too large for {self.format.name}"
        if wrong:
            return "confirmed", None
        return (
            "differs",
            f"rounding in {self.format.name} moved the failure: PyTorch is right at the end of this string",
        )
