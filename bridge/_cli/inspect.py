"""`sinc inspect`."""

from bridge._cli import flags
from bridge._cli.output import Status, show, show_json
from bridge._cli.sources import bad_flags, for_each, named_sources
from bridge._model import Model, Options
from bridge._reports.as_json import SCHEMA
from bridge._reports.inspection import inspection, inspection_as_text


def inspect(
    models: flags.Models = None,
    cell: flags.Cell = None,
    language: flags.Language = None,
    readout: flags.Readout = None,
    softmax: flags.Softmax = None,
    cutoff: flags.Cutoff = None,
    activation: flags.Activation = None,
    head_activation: flags.HeadActivation = None,
    tokens: flags.Tokens = None,
    start: flags.Start = None,
    end: flags.End = None,
    encoding: flags.Encoding = None,
    ignore: flags.Ignore = None,
    role: flags.Role = None,
    json: flags.Json = False,
) -> None:
    """Show what is read from each model, and how."""
    with bad_flags():
        reading = (activation, tokens, start, encoding, ignore or (), flags.parse_roles(role))
        options = Options(language, readout, *reading, end, softmax, cutoff, head_activation)
        sources = named_sources(models or [], cell)

    def run(model: Model) -> Status:
        if json:
            show_json({"schema": SCHEMA, **inspection(model)})
        else:
            show(inspection_as_text(model) + "\n" * (len(sources) > 1))
        return Status.DONE

    for_each(sources, options, json, run)
