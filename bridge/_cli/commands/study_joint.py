"""`sinc study joint`."""

from dataclasses import replace
from typing import Annotated, Any

import typer

from bridge._cli import studying
from bridge._cli.commands.train import warn_without_kernel
from bridge._cli.output import progress_bar, show
from bridge._cli.sources import bad_flags
from bridge._cli.training_flags import MAX_EPOCHS, MAX_RUNS, MAX_SEED
from bridge._verify import checked_timeout
from neural.studies.joint.design import QUICK, Settings


def _flag(text: str, default: float, **limits: Any) -> Any:
    return typer.Option(help=text, show_default=f"{default:g}", **limits)


def joint(
    out: studying.Out,
    quick: Annotated[bool, typer.Option("--quick", help="A few short runs, within a minute.")] = False,
    runs: Annotated[int | None, _flag("For each cell type.", Settings.runs, min=1, max=MAX_RUNS)] = None,
    units: Annotated[int | None, _flag("In each model's one layer.", Settings.units, min=1, max=256)] = None,
    epochs: Annotated[int | None, _flag("The best one is kept.", Settings.epochs, min=1, max=MAX_EPOCHS)] = None,
    strings: Annotated[int | None, _flag("To train on.", Settings.strings, min=1, max=1_000_000)] = None,
    timeout: Annotated[float | None, _flag("For each verdict.", Settings.timeout, metavar="SECONDS")] = None,
    seed: Annotated[int, typer.Option(min=0, max=MAX_SEED, help="Draws the data, and is the first run's seed.")] = 0,
    device: studying.Device = "auto",
    workers: studying.Workers = None,
    scheduler: studying.Scheduler = None,
) -> None:
    """Train counters of each cell type, and test whether their spectra predict where they fail."""
    given: dict[str, Any] = {"runs": runs, "units": units, "epochs": epochs, "strings": strings, "seed": seed}
    with bad_flags():
        given["timeout"] = None if timeout is None else checked_timeout(timeout)
    settings = replace(QUICK if quick else Settings(), **{key: x for key, x in given.items() if x is not None})
    from neural.studies.joint.study import run_study

    with studying.started(device, workers, scheduler) as run:
        if scheduler is None:
            warn_without_kernel(run.device)
        with progress_bar("Jobs") as progress:
            finding = run_study(replace(settings, device=run.device), out, run.executor, progress)
    show(f"{finding}\nThe tables are in {out / 'summary.md'}, beside the figures and the CSV files.")
