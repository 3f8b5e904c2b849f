"""The result of `verify`."""

from typing import Any

from bridge._reports.as_json import as_json
from bridge._reports.as_text import as_text
from bridge._reports.counterexample import Counterexample
from bridge._reports.findings import Findings, bound_of, name_of


class Report:
    """Made by `verify`. It is true only if the network is proved, so `assert verify(...)` means that."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    @property
    def verdict(self) -> str:
        """One of "proved", "refuted" and "unknown"."""
        return name_of(self._findings.verdict)

    @property
    def correct_up_to(self) -> int | None:
        """The network is proved right on all strings up to this length. None if it is on all lengths."""
        return bound_of(self._findings.verdict)

    @property
    def counterexample(self) -> Counterexample | None:
        return self._findings.counterexample

    def to_dict(self) -> dict[str, Any]:
        """What `sinc verify --json` prints."""
        return as_json(self._findings)

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def __str__(self) -> str:
        """What `sinc verify` prints."""
        return as_text(self._findings)

    def __repr__(self) -> str:
        failure = f", fails on {self.counterexample}" if self.counterexample else ""
        return f"<Report: {self.verdict}{failure}>"
