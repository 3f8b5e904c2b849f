"""What runs on a Dask worker. The scheduler imports this too, so it stays light."""

import pickle
from importlib.metadata import PackageNotFoundError, version
from typing import Any, NamedTuple

from formal.errors import InputError


class Worker(NamedTuple):
    """`gpu` tells one card from another, and is None without one."""

    address: str
    release: str
    threads: int
    gpu: str | None

    def check(self, release: str, device: str) -> None:
        """Raise unless it would compute what a local process with this release of sinc computes."""
        name = f"the worker at {self.address}"
        if self.release != release:
            raise InputError(f"{name} has sinc {self.release}, and this is {release}: install the same everywhere")
        if self.threads != 1:
            raise InputError(
                f"{name} has {self.threads} threads, and a job needs a process to itself: start it with --nthreads 1"
            )
        if device == "cuda" and self.gpu is None:
            raise InputError(f"PyTorch finds no CUDA device on {name}: give every worker one, or use --device cpu")


def release_of(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"


def describe(dask_worker: Any) -> Worker:
    """Dask passes the argument, by its name."""
    import torch

    gpu = str(torch.cuda.get_device_properties(0).uuid) if torch.cuda.is_available() else None
    return Worker(dask_worker.address, release_of("sinc-rnn"), dask_worker.state.nthreads, gpu)


def run_pickled(job: bytes, release: str, device: str) -> Any:
    """Every job checks its worker, which may have joined late. As bytes, it makes the scheduler load no torch."""
    import torch
    from distributed import get_worker

    describe(get_worker()).check(release, device)
    torch.set_num_threads(1)
    return pickle.loads(job)()
