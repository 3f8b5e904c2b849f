"""`sinc verify`."""

from bridge._cli import flags
from bridge._cli.output import Status, progress, show, show_json
from bridge._cli.sources import bad_flags, for_each, named_sources
from bridge._model import Model, Options
from bridge._verify import DEFAULT_TIMEOUT, checked_timeout, verify_model
from formal.arithmetic import arithmetic_named
from formal.deadline import Deadline


def verify(
    models: flags.Models = None,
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
    with bad_flags():
        options = Options(language, readout, activation, tokens, start, encoding, ignore or (), flags.parse_roles(role))
        chosen, seconds = arithmetic_named(arithmetic), checked_timeout(timeout)
        sources = named_sources(models or [], cell)

    def run(model: Model) -> Status:
        with progress(f"Verifying {model.name}"):
            report = verify_model(model, chosen, Deadline.after(seconds))
        if json:
            show_json(report.to_dict())
        else:
            show(str(report) + "\n" * (len(sources) > 1))
        return Status[report.verdict.upper()]

    for_each(sources, options, json, run)
