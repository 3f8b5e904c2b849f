"""Which of the network's inputs stands for which letter of a language, and which are markers."""

from dataclasses import dataclass

from formal.errors import InputError, abridged
from formal.languages.dyck import CLOSER, OPENER

_BRACKETS = (
    "()",
    "[]",
    "{}",
    "<>",
    "\N{MATHEMATICAL LEFT ANGLE BRACKET}\N{MATHEMATICAL RIGHT ANGLE BRACKET}",
)


def are_tokens(text: str) -> bool:
    """Whether `text` is made of distinct visible characters."""
    return len(set(text)) == len(text) and text.isprintable() and " " not in text


@dataclass(frozen=True)
class Alphabet:
    """The user's tokens in the order of the network's inputs.

    `start` is fed once, before a string. `end` marks its end, and may be the same token.
    `letters` is the machine's alphabet: a `Specification` fills it in.
    """

    tokens: str = OPENER + CLOSER
    start: str | None = None
    end: str | None = None
    letters: str = OPENER + CLOSER

    def __post_init__(self) -> None:
        if not are_tokens(self.tokens):
            raise InputError(
                f"--tokens {abridged(self.tokens)} must be distinct visible characters, "
                f"one for each input and with nothing between them, like {self.letters!r}"
            )
        if self.start is not None:
            self.marker("--start", self.start)
        if self.end is not None and (len(self.end) != 1 or not are_tokens(self.end)):
            raise InputError(f"--end {abridged(self.end)} must be one visible character, like '$'")

    def marker(self, flag: str, token: str) -> int:
        """The input that a marker is fed as."""
        if token not in list(self.tokens):
            raise InputError(
                f"{flag} {abridged(token)} is not one of the tokens {abridged(self.tokens)}: "
                "list every input, the marker too, with --tokens"
            )
        return self.tokens.index(token)

    def names(self) -> dict[str, str]:
        """The user's token for each letter.

        Letters and pairs of brackets mean themselves, in any position. Other tokens stand for the letters in order.
        """
        free = "".join(token for token in self.tokens if token not in (self.start, self.end))
        chosen = self._by_meaning(free) or free
        moved = any(token in self.letters and token != own for token, own in zip(chosen, self.letters, strict=False))
        if len(chosen) != len(self.letters) or (moved and self.letters != OPENER + CLOSER):
            raise InputError(f"cannot tell {self._wanted} in --tokens {abridged(self.tokens)}: {self._remedy}")
        return dict(zip(self.letters, chosen, strict=True))

    def index(self, letter: str) -> int:
        """The input that stands for a letter of the machine."""
        return self.tokens.index(self.names()[letter])

    @property
    def lead_in(self) -> list[int]:
        """The inputs that come before every string."""
        return [] if self.start is None else [self.tokens.index(self.start)]

    def _by_meaning(self, free: str) -> str:
        if self.letters in ("()", "()[]"):
            pairs = "".join(pair for pair in _BRACKETS if set(pair) <= set(free))
            if len(pairs) >= len(self.letters):
                return pairs
        return self.letters if set(self.letters) <= set(free) else ""

    @property
    def _wanted(self) -> str:
        return "the opener and the closer" if self.letters == OPENER + CLOSER else f"the letters {self.letters!r}"

    @property
    def _remedy(self) -> str:
        *most, last = list(self.letters)
        listed = f"{', '.join(most)} and {last}" if most else last
        return f"write them as {listed}, and other inputs as any other characters, like {'_' + self.letters!r}"
