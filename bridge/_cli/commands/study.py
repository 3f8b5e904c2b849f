"""`sinc study`."""

from typing import Annotated

import typer

from bridge._cli import studying
from bridge._cli.commands.study_frequency import frequency
from bridge._cli.commands.study_joint import joint
from bridge._cli.commands.train import warn_without_kernel
from bridge._cli.output import progress_bar, show
from bridge._cli.training_flags import MAX_EPOCHS, MAX_RUNS, MAX_SEED
from neural.studies.counting.design import QUICK, Settings

study = typer.Typer(no_args_is_help=True, help="Rerun a published study.")


@study.command()
def counting(
    out: studying.Out,
    quick: Annotated[bool, typer.Option("--quick", help=f"{QUICK.runs} runs of {QUICK.epochs} epochs.")] = False,
    runs: Annotated[
        int | None, typer.Option(min=1, max=MAX_RUNS, help=f"For each configuration; by default {Settings.runs}.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, max=MAX_EPOCHS, help=f"By default {Settings.epochs}.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=MAX_SEED, help="Draws the data, and is the first run's seed.")] = 0,
    device: studying.Device = "auto",
    workers: studying.Workers = None,
    scheduler: studying.Scheduler = None,
) -> None:
    """Rerun El-Naggar et al.'s counting study, and verify every model."""
    from neural.studies.counting.study import run_study

    with studying.started(device, workers, scheduler) as run:
        preset = QUICK if quick else Settings()
        settings = Settings(runs or preset.runs, epochs or preset.epochs, seed, run.device)
        if scheduler is None:
            warn_without_kernel(run.device)
        with progress_bar("Jobs") as progress:
            finding = run_study(settings, out, run.executor, progress)
    show(f"{finding}\nThe tables are in {out / 'summary.md'}, beside the figures and the CSV files.")


study.command()(frequency)
study.command()(joint)
