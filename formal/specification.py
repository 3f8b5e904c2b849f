"""What it means for a network to be right: a language, a readout, and which input is which token."""

from dataclasses import dataclass
from fractions import Fraction

from formal.errors import InputError, abridged
from formal.languages.dyck import CLOSER, OPENER, Language
from formal.languages.machine import Configuration
from formal.network import Network

OUTPUTS = {"zero": 0, "accept": 1, "open": 2}
"""The readouts, and how many outputs each one reads. `zero` reads the hidden state itself."""

_BRACKETS = (
    "()",
    "[]",
    "{}",
    "<>",
    "\N{MATHEMATICAL LEFT ANGLE BRACKET}\N{MATHEMATICAL RIGHT ANGLE BRACKET}",
)

Signals = tuple[bool, ...]
"""What a readout sees: whether h <= threshold under `zero`, else whether each logit is >= 0."""


@dataclass(frozen=True)
class Alphabet:
    """The user's tokens in the order of the network's inputs. `start` is fed once, before a string."""

    tokens: str = OPENER + CLOSER
    start: str | None = None

    def __post_init__(self) -> None:
        if len(set(self.tokens)) != len(self.tokens) or not self.tokens.isprintable() or " " in self.tokens:
            raise InputError(
                f"--tokens {abridged(self.tokens)} must be distinct visible characters, "
                "one for each input and with nothing between them, like '()'"
            )
        if self.start is not None and self.start not in list(self.tokens):
            raise InputError(
                f"--start {abridged(self.start)} is not one of the tokens {abridged(self.tokens)}: "
                "list every input, the marker too, with --tokens"
            )
        self.names()

    def names(self) -> dict[str, str]:
        """The user's name for the opener and for the closer.

        A pair of brackets means itself, in any position. Of two other tokens, the first opens.
        """
        letters = "".join(token for token in self.tokens if token != self.start)
        pairs = [pair for pair in _BRACKETS if set(pair) <= set(letters)] or [letters]
        if len(pairs) > 1 or len(pairs[0]) != 2:
            raise InputError(
                f"cannot tell the opener and the closer in --tokens {abridged(self.tokens)}: write them as "
                "( and ), and other inputs as any other characters, like '_()'"
            )
        return dict(zip((OPENER, CLOSER), pairs[0], strict=True))

    def index(self, token: str) -> int:
        """The input that stands for `OPENER` or `CLOSER`."""
        return self.tokens.index(self.names()[token])

    @property
    def lead_in(self) -> list[int]:
        """The inputs that come before every string."""
        return [] if self.start is None else [self.tokens.index(self.start)]


@dataclass(frozen=True)
class Specification:
    """The readout must agree with the language's machine after every non-empty prefix that matters."""

    language: Language
    readout: str = "zero"
    threshold: Fraction = Fraction(0)
    alphabet: Alphabet = Alphabet()

    def expected(self, configuration: Configuration | None) -> Signals | None:
        """The right signals in this configuration (None is dead), or None if it does not matter."""
        accepted = self.language.machine.accepts(configuration)
        if self.readout == "accept":
            return (accepted,)
        if configuration is None:
            return None
        return (accepted,) if self.readout == "zero" else (True, not accepted)

    def check_fits(self, network: Network) -> None:
        """Raise unless the network has the inputs and outputs that this specification reads."""
        tokens = self.alphabet.tokens
        if network.vocabulary != len(tokens):
            remedy = (
                "say what number each token is fed as, like --encoding '1;-1'"
                if network.vocabulary == 1
                else "name each input in order with --tokens, like '_()' if the first is padding, "
                "or give each token's vector with --encoding"
            )
            raise InputError(
                f"the network has {network.vocabulary} input(s), and the alphabet {tokens!r} has "
                f"{len(tokens)} tokens: {remedy}"
            )
        needed = OUTPUTS[self.readout]
        if needed and network.outputs != needed:
            raise InputError(
                f"the readout {self.readout} needs {needed} output(s), and the network has {network.outputs}: "
                "use --readout zero for the hidden state, accept for one output or open for two"
            )
