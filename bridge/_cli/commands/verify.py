"""`sinc verify`."""

from pathlib import Path
from typing import Annotated

import typer

from bridge._certificates.exports import Exports
from bridge._certificates.writing import check_size
from bridge._cli import flags
from bridge._cli.output import Status, note, show, show_json, watched
from bridge._cli.reading import reads_models
from bridge._cli.sources import Interrupted, bad_flags, for_each, named_sources
from bridge._model import Model, Options
from bridge._outputs import check_outputs
from bridge._reports.report import Report
from bridge._verify import DEFAULT_TIMEOUT, checked_device, checked_timeout, examine
from formal.arithmetic import arithmetic_named
from formal.deadline import Deadline

_Certificate = Annotated[
    Path | None, typer.Option(help="Write the verdict and its evidence, for `sinc check`.", metavar="FILE")
]
_Smtlib = Annotated[Path | None, typer.Option(help="Write a proof as SMT-LIB, for any solver.", metavar="FILE")]


@reads_models
def verify(
    options: Options,
    models: flags.Models = None,
    cell: flags.Cell = None,
    arithmetic: flags.Arithmetic = "real",
    timeout: flags.Timeout = DEFAULT_TIMEOUT,
    device: flags.Device = "auto",
    json: flags.Json = False,
    certificate: _Certificate = None,
    smtlib: _Smtlib = None,
) -> None:
    """Prove that each model counts, or show the shortest string on which it fails."""
    with bad_flags():
        chosen, seconds, device = arithmetic_named(arithmetic), checked_timeout(timeout), checked_device(device)
        sources = named_sources(models or [], cell)
        exports = Exports(certificate, smtlib)
        exports.check_count(len(sources))
        check_outputs({"--certificate": certificate, "--smtlib": smtlib}, models or [], options.language_file)

    def run(model: Model) -> Status:
        if certificate:
            check_size(model.network)
        with watched(f"Verifying {model.name}") as watch:
            findings = examine(model, chosen, Deadline.after(seconds), device, watch)
            exports.write(findings)
        report = Report(findings)
        if json:
            show_json(report.to_dict())
        else:
            show(str(report) + "\n" * (len(sources) > 1))
        if smtlib and not report:
            note(f"Nothing was written to {smtlib}: only a proof has obligations to export.")
        status = Status[report.verdict.upper()]
        if watch.interrupted:
            raise Interrupted(status)
        return status

    for_each(sources, options, json, run)
