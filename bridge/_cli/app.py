"""The commands. Nothing here imports torch: only reading a PyTorch file or replaying does."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Annotated

import typer

from bridge._cli import flags
from bridge._cli.output import Status, note, progress, show, show_json, worst
from bridge._model import Model, Options, TypedCell, load, name_of
from bridge._reports import findings
from bridge._reports.as_json import SCHEMA, error_as_json
from bridge._reports.counterexample import Counterexample
from bridge._reports.inspection import inspection, inspection_as_text
from bridge._verify import DEFAULT_TIMEOUT, checked_timeout, list_counterexamples, verify_model
from formal.arithmetic import arithmetic_named
from formal.deadline import Deadline, OutOfTime
from formal.errors import InputError
from formal.verdicts import Proved, Unknown

LONGEST_LINE = 100_000

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Models = Annotated[
    list[str] | None,
    typer.Argument(metavar="MODEL...", help=".pt, .pth, .ckpt, .safetensors, .npz or .json", show_default=False),
]
OneModel = Annotated[str | None, typer.Argument(metavar="MODEL", help="A model file.", show_default=False)]


def _print_version(wanted: bool) -> None:
    if wanted:
        show(f"sinc {version('sinc-rnn')}")
        raise typer.Exit


@app.callback()
def _sinc(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Tell whether a recurrent network counts: a proof for every length, or the shortest failing string.

    Exit status: 0 proved, 10 refuted, 20 unknown, 2 bad input.
    """


@app.command()
def verify(
    models: Models = None,
    cell: flags.Cell = None,
    language: flags.Language = None,
    readout: flags.Readout = None,
    arithmetic: flags.Arithmetic = "real",
    activation: flags.Activation = None,
    tokens: flags.Tokens = None,
    start: flags.Start = None,
    encoding: flags.Encoding = None,
    ignore: flags.Ignore = None,
    role: flags.Role = None,
    timeout: flags.Timeout = DEFAULT_TIMEOUT,
    json: flags.Json = False,
) -> None:
    """Prove that each model counts, or show the shortest string on which it fails."""
    with _bad_flags():
        options = Options(language, readout, activation, tokens, start, encoding, ignore or (), flags.parse_roles(role))
        chosen, seconds = arithmetic_named(arithmetic), checked_timeout(timeout)
        sources = _sources(models or [], cell)

    def run(model: Model) -> Status:
        with progress(f"Verifying {model.name}"):
            report = verify_model(model, chosen, Deadline.after(seconds))
        if json:
            show_json(report.to_dict())
        else:
            show(str(report) + "\n" * (len(sources) > 1))
        return Status[report.verdict.upper()]

    _for_each(sources, options, json, run)


@app.command()
def counterexamples(
    model: OneModel = None,
    count: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many strings.")] = 10,
    cell: flags.Cell = None,
    language: flags.Language = None,
    readout: flags.Readout = None,
    arithmetic: flags.Arithmetic = "real",
    activation: flags.Activation = None,
    tokens: flags.Tokens = None,
    start: flags.Start = None,
    encoding: flags.Encoding = None,
    ignore: flags.Ignore = None,
    role: flags.Role = None,
    timeout: flags.Timeout = DEFAULT_TIMEOUT,
    json: flags.Json = False,
) -> None:
    """List distinct strings at whose end the model is wrong, shortest first."""
    with _bad_flags():
        options = Options(language, readout, activation, tokens, start, encoding, ignore or (), flags.parse_roles(role))
        chosen, seconds = arithmetic_named(arithmetic), checked_timeout(timeout)
        sources = _sources([] if model is None else [model], cell)

    def run(model: Model) -> Status:
        with progress(f"Verifying {model.name}"):
            verdict, found = list_counterexamples(model, chosen, count, Deadline.after(seconds))
        if isinstance(verdict, Proved):
            note("There is no counterexample: the model is proved for every length.")
        elif isinstance(verdict, Unknown):
            note(f"No counterexample is known: {verdict.reason}.")
        _print_counterexamples(found, json)
        return Status[findings.name_of(verdict).upper()]

    _for_each(sources, options, json, run)


@app.command()
def inspect(
    models: Models = None,
    cell: flags.Cell = None,
    language: flags.Language = None,
    readout: flags.Readout = None,
    activation: flags.Activation = None,
    tokens: flags.Tokens = None,
    start: flags.Start = None,
    encoding: flags.Encoding = None,
    ignore: flags.Ignore = None,
    role: flags.Role = None,
    json: flags.Json = False,
) -> None:
    """Show what is read from each model, and how."""
    with _bad_flags():
        options = Options(language, readout, activation, tokens, start, encoding, ignore or (), flags.parse_roles(role))
        sources = _sources(models or [], cell)

    def run(model: Model) -> Status:
        if json:
            show_json({"schema": SCHEMA, **inspection(model)})
        else:
            show(inspection_as_text(model) + "\n" * (len(sources) > 1))
        return Status.PROVED

    _for_each(sources, options, json, run)


@contextmanager
def _bad_flags() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        note(f"error: {error}")
        raise typer.Exit(Status.BAD_INPUT) from None


def _sources(paths: list[str], cell: str | None) -> list[object]:
    if bool(paths) == (cell is not None):
        raise InputError("name a model file, or give a cell like --cell a=1,b=-1,U=1, and not both")
    return [*paths] if cell is None else [TypedCell(cell)]


def _for_each(sources: list[object], options: Options, json: bool, run: Callable[[Model], Status]) -> None:
    """A bad source is reported, and the others still run."""
    statuses = []
    for source in sources:
        try:
            statuses.append(run(load(source, options)))
        except InputError as error:
            statuses.append(Status.BAD_INPUT)
            note(f"error: {name_of(source)[:200]}: {error}")
            if json:
                show_json(error_as_json(name_of(source), str(error)))
    raise typer.Exit(worst(statuses))


def _print_counterexamples(found: Iterator[Counterexample], json: bool) -> None:
    printed = differing = 0
    try:
        for each in found:
            text = each.text() if each.length <= LONGEST_LINE else None
            if json:
                show_json({"schema": SCHEMA, "string": text, **each.to_dict()})
            else:
                print(text or each, flush=True)
            printed, differing = printed + 1, differing + (each.replay == "differs")
    except OutOfTime:
        note(f"The time limit ended the list after {printed} string(s): raise --timeout for more.")
    if differing:
        note(f"Rounding makes PyTorch right on {differing} of these. For its own failures, pass its --arithmetic.")


def main() -> None:
    sys.set_int_max_str_digits(0)  # Products of typed numbers can be longer than Python prints by default.
    app()
