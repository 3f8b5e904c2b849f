"""The `sinc` program. Loading it imports neither torch nor Z3: each command imports what it needs."""

import errno
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from bridge._cli.commands.check import check
from bridge._cli.commands.counterexamples import counterexamples
from bridge._cli.commands.dataset import dataset
from bridge._cli.commands.inspect import inspect
from bridge._cli.commands.lemmas import lemmas
from bridge._cli.commands.repair import repair
from bridge._cli.commands.spectrum import spectrum
from bridge._cli.commands.study import study
from bridge._cli.commands.train import train
from bridge._cli.commands.verify import verify
from bridge._cli.output import Status, note, show

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(verify)
app.command()(counterexamples)
app.command()(inspect)
app.command()(check)
app.command()(lemmas)
app.command()(dataset)
app.command()(train)
app.command()(spectrum)
app.command()(repair)
app.add_typer(study, name="study")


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


def main() -> None:
    sys.set_int_max_str_digits(0)  # Products of typed numbers can be longer than Python prints by default.
    try:
        app()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        # Python would try to write the rest again as it ends.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        note(f"error: cannot write the results ({error.strerror}): make room, or send them elsewhere")
        sys.exit(Status.BAD_INPUT)
