"""`sinc study`."""

import typer

from bridge._cli.commands.study.counting import counting
from bridge._cli.commands.study.frequency import frequency
from bridge._cli.commands.study.joint import joint

study = typer.Typer(no_args_is_help=True, help="Run a study: two published ones, and one that joins them.")
for command in (counting, frequency, joint):
    study.command()(command)
