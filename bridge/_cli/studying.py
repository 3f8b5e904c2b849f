"""What every study's command shares: where it runs, and what it says when it is cut short."""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bridge._cli.output import note
from bridge._cli.sources import bad_flags
from bridge._cli.training_flags import MAX_WORKERS
from formal.errors import InputError

if TYPE_CHECKING:
    from neural.studies.runner import Pool

_WHERE = "Where it runs"
_RESUME = "The finished jobs are kept: run the same command again to go on."

Out = Annotated[Path, typer.Option(help="A new folder, or one to resume.", metavar="DIR")]
Device = Annotated[
    str,
    typer.Option(help="auto, cpu or cuda. On a cluster, its workers decide.", metavar="NAME", rich_help_panel=_WHERE),
]
Workers = Annotated[
    int | None,
    typer.Option(min=1, max=MAX_WORKERS, help="Processes; by default one a core or GPU.", rich_help_panel=_WHERE),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        help="Run on this Dask cluster, like tcp://127.0.0.1:8786.", metavar="ADDRESS", rich_help_panel=_WHERE
    ),
]


@contextmanager
def started(device: str, workers: int | None, scheduler: str | None) -> Iterator["Pool"]:
    """Bad input in the block exits with 2, and lost workers with 1."""
    with bad_flags():
        try:
            with _pool(device, workers, scheduler) as pool:
                yield pool
        except KeyboardInterrupt:
            note(f"Stopped. {_RESUME}")
            raise
        except BrokenExecutor as error:
            is_local = isinstance(error, BrokenProcessPool)
            note(f"error: {'a worker was killed, perhaps for lack of memory' if is_local else error}. {_RESUME}")
            raise typer.Exit(1) from None


def _pool(device: str, workers: int | None, scheduler: str | None) -> AbstractContextManager["Pool"]:
    from neural.studies.cluster import cluster_pool
    from neural.studies.runner import machine_pool

    if scheduler is None:
        return machine_pool(device, workers)
    if workers is not None:
        raise InputError("--workers is for this machine, and a cluster has its own: leave out --workers or --scheduler")
    return cluster_pool(scheduler, device, note)
