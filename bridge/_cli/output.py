"""Results to standard output; progress and errors to standard error; the exit status."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import cache, partial
from typing import Any

import typer
from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    ProgressColumn,
    SpinnerColumn,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Column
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


def show_strings(lines: str) -> None:
    """Strings of a language. A file or a pipe gets UTF-8 in any locale, since that is what `train --extra` reads."""
    typer.echo(lines if sys.stdout and sys.stdout.isatty() else lines.encode())


def note(text: str) -> None:
    _errors().print(_plain(text), soft_wrap=True)


@cache
def _errors() -> Console:
    """Notes and progress share a console, so that a note appears above a spinner and not through it."""
    return Console(stderr=True)


@contextmanager
def _display(text: str, *columns: ProgressColumn) -> Iterator[Callable[..., None]]:
    """A line that is redrawn and then wiped. Gives the function that updates it.

    FORCE_COLOR makes Rich take a pipe for a terminal, so the stream itself is asked.
    """
    console = _errors()
    is_seen = console.file.isatty() and not console.is_dumb_terminal
    spinner = SpinnerColumn("line" if console.options.ascii_only else "dots")
    label = TextColumn("{task.description}", markup=False, table_column=Column())
    with Progress(spinner, label, *columns, console=console, transient=True, disable=not is_seen) as display:
        yield partial(display.update, display.add_task(_plain(text).plain, total=None))


@contextmanager
def progress(text: str) -> Iterator[None]:
    """A spinner, on a terminal only."""
    with _display(text):
        yield


@contextmanager
def progress_bar(text: str) -> Iterator[Callable[[int, int], None]]:
    """A bar, on a terminal only. Gives a function that takes how much is done, and of how much."""
    with _display(text, BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TimeElapsedColumn()) as update:
        yield lambda done, total: update(completed=done, total=total)


@contextmanager
def watched(text: str) -> Iterator[Watch]:
    """A spinner with the best result so far, on a terminal only."""
    with _display(text) as update:
        yield Watch(lambda verdict: update(description=_plain(f"{text}: {_so_far(verdict)}").plain))


def _so_far(verdict: Verdict) -> str:
    if isinstance(verdict, Proved):
        return "proved"
    failure = f"wrong at {verdict.word.length:,}" if isinstance(verdict, Refuted) else "no failure yet"
    return f"right up to length {verdict.correct_up_to:,}, {failure} (Ctrl-C stops here)"
