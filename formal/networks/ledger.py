"""What the engines have established so far. A string enters only once the kernel has confirmed it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from formal.arithmetic import Arithmetic
from formal.deadline import Deadline
from formal.network import Network
from formal.networks.kernel.rounding import describe
from formal.networks.kernel.sweep import EVERY_LENGTH
from formal.networks.kernel.witness import Judge
from formal.specification import Specification
from formal.verdicts import Basis, Progress, Proved, Refuted, Said, Unknown, Verdict
from formal.words import Word

Work = Iterator[float]
"""An engine. It yields the seconds that its last step should take: counted, not timed, so that runs repeat."""

_FREE_DOUBTS = 6
_FREE_DOUBTS_IN_FORMATS = 2


@dataclass(frozen=True)
class Task:
    network: Network
    specification: Specification
    arithmetic: Arithmetic
    deadline: Deadline


class Ledger:
    def __init__(self, task: Task, progress: Progress | None = None) -> None:
        self.task, self._progress = task, progress
        self.judge = Judge(task.network, task.specification, task.arithmetic, task.deadline)
        self.bound, self._basis = 0, Basis("checking no string", describe(task.arithmetic))
        self.witness: Word | None = None
        self._said: Said | None = None
        self._doubts: list[tuple[int, float]] = []
        self.undecided: int | None = None
        """The length of the shortest string that was found to be neither certainly right nor certainly wrong."""

    @property
    def longest(self) -> int:
        """The greatest length at which a failure would be news."""
        return EVERY_LENGTH if self.witness is None else self.witness.length - 1

    @property
    def is_closed(self) -> bool:
        return self.bound >= self.longest

    def demand(self, length: int) -> float:
        """The margin under which a string of this length is worth confirming. Rounding can hide a narrow failure."""
        margins = [margin for shortest, margin in self._doubts if shortest <= length]
        free = _FREE_DOUBTS_IN_FORMATS if self._basis.error_model else _FREE_DOUBTS
        return 2 * min(margins) if len(margins) >= free else 0.0

    def offer(self, word: Word, margin: float) -> bool:
        """Whether `word` is confirmed as a failure that is shorter than any before."""
        if not self.bound < word.length <= self.longest:
            return False
        said = self._confirmed(word, margin)
        if said is not None:
            self.refute(word, said)
        return said is not None

    def refute(self, word: Word, said: Said | None) -> None:
        """Record a failure that is confirmed."""
        if self.witness is None or word.length < self.witness.length:
            self.witness, self._said = word, said
            self._tell()

    def prove(self, length: int, basis: Callable[[], Basis]) -> None:
        if length > self.bound:
            self.bound, self._basis = length, replace(basis(), error_model=describe(self.task.arithmetic))
            self._tell()

    def verdict(self, ending: str = "the search was stopped") -> Verdict:
        if self.witness is not None:
            return Refuted(self.witness, self.bound, self._basis, self._said)
        if self.bound >= EVERY_LENGTH:
            return Proved(self._basis)
        if self.undecided is None or self.undecided <= self.bound:
            return Unknown(self.bound, f"{ending} before a failure was found", self._basis)
        cause = f"rounding in {self.task.arithmetic.name}" if self._basis.error_model else "a tie"
        return Unknown(self.bound, f"{cause} leaves a string of length {self.undecided} undecided", self._basis)

    def _confirmed(self, word: Word, margin: float) -> Said | None:
        said = self.judge.signals(word)
        if self.judge.is_wrong(word, said):
            return said
        if margin < 0:
            self._doubts.append((word.length, margin))
        if None in said:
            self.undecided = min(word.length, self.undecided or word.length)
        return None

    def _tell(self) -> None:
        if self._progress:
            self._progress(self.verdict())
