"""A study whose jobs leave a mark each time they start, and wait while the test holds them."""

import os
import time
from functools import partial
from pathlib import Path

from neural.studies.folder import opened
from neural.studies.runner import run_jobs
from tests.neural.loopback import stay_on_loopback


def square(root, number):
    (root / f"start-{number}-{os.getpid()}-{time.monotonic_ns()}").touch()
    while number >= 3 and (root / "hold").exists():
        time.sleep(0.02)
    return {"squares": [{"number": number, "square": number**2}]}


def run(root, executor, size=8):
    with opened(root / "out", "toy", {"size": size}) as folder:
        jobs = {f"job-{number}": partial(square, root, number) for number in range(size)}
        return run_jobs(jobs, folder, executor, lambda *_: None)["squares"]


def starts(root):
    """The job's number and the process, for each time that a job began."""
    return [tuple(map(int, path.name.split("-")[1:3])) for path in root.glob("start-*")]


def is_held(root):
    """Whether two workers have done the first three jobs and wait in two more."""
    return len(starts(root)) == 5 and len(list(root.glob("out/jobs/*.json"))) == 3


def main(root: Path, scheduler: str | None = None):
    from bridge._cli.studying import started

    stay_on_loopback()
    with started("cpu", None if scheduler else 2, scheduler) as pool:
        run(root, pool.executor)


if __name__ == "__main__":
    import typer

    from tests.neural import toy_study  # A cluster's workers find a job by its module's name.

    typer.run(toy_study.main)
