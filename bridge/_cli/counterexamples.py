"""`sinc counterexamples`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from bridge._cli import flags
from bridge._cli.output import Status, note, progress, show_json
from bridge._cli.sources import bad_flags, for_each, named_sources
from bridge._model import Model, Options
from bridge._reports import findings
from bridge._reports.as_json import SCHEMA
from bridge._reports.counterexample import Counterexample
from bridge._verify import DEFAULT_TIMEOUT, checked_timeout, list_counterexamples
from formal.arithmetic import arithmetic_named
from formal.deadline import Deadline, OutOfTime
from formal.verdicts import Proved, Unknown

_LONGEST_LINE = 100_000


def counterexamples(
    model: flags.OneModel = None,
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
    with bad_flags():
        options = Options(language, readout, activation, tokens, start, encoding, ignore or (), flags.parse_roles(role))
        chosen, seconds = arithmetic_named(arithmetic), checked_timeout(timeout)
        sources = named_sources([] if model is None else [model], cell)

    def run(model: Model) -> Status:
        with progress(f"Verifying {model.name}"):
            verdict, found = list_counterexamples(model, chosen, count, Deadline.after(seconds))
        if isinstance(verdict, Proved):
            note("There is no counterexample: the model is proved for every length.")
        elif isinstance(verdict, Unknown):
            note(f"No counterexample is known: {verdict.reason}.")
        _print_counterexamples(found, json)
        return Status[findings.name_of(verdict).upper()]

    for_each(sources, options, json, run)


def _print_counterexamples(found: Iterator[Counterexample], json: bool) -> None:
    printed = differing = 0
    try:
        for each in found:
            text = each.text() if each.length <= _LONGEST_LINE else None
            if json:
                show_json({"schema": SCHEMA, "string": text, **each.to_dict()})
            else:
                print(text or each, flush=True)
            printed, differing = printed + 1, differing + (each.replay == "differs")
    except OutOfTime:
        note(f"The time limit ended the list after {printed} string(s): raise --timeout for more.")
    if differing:
        note(f"Rounding makes PyTorch right on {differing} of these. For its own failures, pass its --arithmetic.")
