"""A language as the verifier sees it: a name and a counter machine."""

from dataclasses import dataclass

from formal.languages.machine import CounterMachine


@dataclass(frozen=True)
class CounterLanguage:
    """`name` is what `--language` takes, and `title` is what a report prints."""

    name: str
    title: str
    machine: CounterMachine
