"""What an engine can answer."""

from dataclasses import dataclass

from formal.words import Word


@dataclass(frozen=True, slots=True)
class Proved:
    """The network is right after every prefix that matters, at every length."""


@dataclass(frozen=True, slots=True)
class Refuted:
    """The network is wrong at the end of `word`, and right on all strings up to `correct_up_to`."""

    word: Word
    correct_up_to: int

    def __post_init__(self) -> None:
        if self.word.length <= self.correct_up_to:
            raise ValueError(f"{self.word} fails within the proved bound {self.correct_up_to}")

    @classmethod
    def first_by(cls, word: Word) -> "Refuted":
        """The verdict for a failure that is proved to be a shortest one."""
        return cls(word, word.length - 1)

    @property
    def shortest(self) -> bool:
        return self.word.length == self.correct_up_to + 1


@dataclass(frozen=True, slots=True)
class Unknown:
    """The network is right on all strings up to `correct_up_to`; nothing is known beyond."""

    correct_up_to: int
    reason: str


Verdict = Proved | Refuted | Unknown
