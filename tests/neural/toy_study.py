"""A study whose jobs leave a mark each time they start, and wait while the test holds them."""

import os
import sys
import time
from functools import partial
from pathlib import Path

from neural.studies.folder import opened
from neural.studies.runner import local_pool, run_jobs


def square(root, number):
    (root / f"start-{number}-{os.getpid()}").touch()
    while number >= 3 and (root / "hold").exists():
        time.sleep(0.02)
    return {"squares": [{"number": number, "square": number**2}]}


def run(root, executor, size=8):
    with opened(root / "out", "toy", {"size": size}) as folder:
        jobs = {f"job-{number}": partial(square, root, number) for number in range(size)}
        return run_jobs(jobs, folder, executor, lambda *_: None)["squares"]


if __name__ == "__main__":
    with local_pool(2) as pool:
        run(Path(sys.argv[1]), pool)
