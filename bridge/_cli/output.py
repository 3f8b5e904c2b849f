"""Results to standard output; progress and errors to standard error; the exit status."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

from rich.console import Console
from rich.text import Text

from bridge._watch import Watch
from formal.verdicts import Proved, Refuted, Verdict


class Status(IntEnum):
    """From worst to best. 1 is left to crashes, so that none reads as a verdict."""

    BAD_INPUT = 2
    REFUTED = 10
    UNKNOWN = 20
    PROVED = DONE = 0


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=list(Status).index)


def _plain(text: str) -> Text:
    """Names come from files, so neither markup nor a terminal's control characters may act."""
    return Text("".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text))


def show(text: str) -> None:
    styled = _plain(text)
    for word, style in (("PROVED", "bold green"), ("REFUTED", "bold red"), ("UNKNOWN", "bold yellow")):
        styled.highlight_regex(rf"\A{word}\b", style)
    Console(soft_wrap=True).print(styled)


def show_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, allow_nan=False), flush=True)


def note(text: str) -> None:
    Console(stderr=True, soft_wrap=True).print(_plain(text))


@contextmanager
def progress(text: str) -> Iterator[None]:
    """A spinner, on a terminal only."""
    with watched(text):
        yield


@contextmanager
def watched(text: str) -> Iterator[Watch]:
    """On a terminal, a spinner with the best result so far."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield Watch(lambda _: None)
        return
    with console.status(_plain(text)) as status:
        yield Watch(lambda verdict: status.update(_plain(f"{text}: {_so_far(verdict)}")))


def _so_far(verdict: Verdict) -> str:
    if isinstance(verdict, Proved):
        return "proved"
    failure = f"wrong at {verdict.word.length:,}" if isinstance(verdict, Refuted) else "no failure yet"
    return f"right up to length {verdict.correct_up_to:,}, {failure} (Ctrl-C stops here)"
