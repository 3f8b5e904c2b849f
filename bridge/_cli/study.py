"""`sinc study`."""

from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Annotated

import typer

from bridge._cli import training_flags
from bridge._cli.bars import progress_bar
from bridge._cli.output import note, show
from bridge._cli.sources import bad_flags
from bridge._cli.train import warn_without_kernel
from bridge._cli.training_flags import MAX_EPOCHS, MAX_RUNS, MAX_SEED, MAX_WORKERS
from neural.devices import cores, device_named
from neural.studies.counting.design import QUICK, Settings

study = typer.Typer(no_args_is_help=True, help="Rerun a published study.")

_RESUME = "The finished jobs are kept: run the same command again to go on."


@study.command()
def counting(
    out: Annotated[Path, typer.Option(help="A new folder, or one to resume.", metavar="DIR")],
    quick: Annotated[bool, typer.Option("--quick", help=f"{QUICK.runs} runs of {QUICK.epochs} epochs.")] = False,
    runs: Annotated[
        int | None, typer.Option(min=1, max=MAX_RUNS, help=f"For each configuration; by default {Settings.runs}.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, max=MAX_EPOCHS, help=f"By default {Settings.epochs}.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=MAX_SEED, help="Draws the data, and is the first run's seed.")] = 0,
    device: training_flags.Device = "auto",
    workers: Annotated[
        int | None, typer.Option(min=1, max=MAX_WORKERS, help="Processes; by default one a core, or one for a GPU.")
    ] = None,
) -> None:
    """Rerun El-Naggar et al.'s counting study, and verify every model."""
    from neural.studies.counting.study import run_study
    from neural.studies.runner import local_pool

    with bad_flags():
        preset = QUICK if quick else Settings()
        settings = Settings(runs or preset.runs, epochs or preset.epochs, seed, device_named(device))
        warn_without_kernel(settings.device)
        workers = workers or (cores() if settings.device == "cpu" else 1)
        try:
            with local_pool(workers) as pool, progress_bar("Jobs") as progress:
                finding = run_study(settings, out, pool, progress)
        except KeyboardInterrupt:
            note(f"Stopped. {_RESUME}")
            raise
        except BrokenExecutor:
            note(f"error: a worker was killed, perhaps for lack of memory. {_RESUME}")
            raise typer.Exit(1) from None
    show(f"{finding}\nThe tables are in {out / 'summary.md'}, beside the figures and the CSV files.")
