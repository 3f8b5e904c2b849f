"""Running a study's jobs on a pool of processes. It knows nothing of any one study."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from multiprocessing.connection import Connection

import pandas as pd

from neural.studies.folder import Folder, Tables

Jobs = Mapping[str, Callable[[], Tables]]
"""By a name that is safe for a file. Each can be pickled, and its result depends on its arguments alone."""

Progress = Callable[[int, int], None]
"""Told how many jobs are done, and of how many."""


def run_jobs(jobs: Jobs, folder: Folder, executor: Executor, progress: Progress) -> dict[str, pd.DataFrame]:
    """Run those that the folder lacks, and give the tables of all.

    Only this process writes, and a job's file appears whole, so a kill loses the jobs in flight and no more.
    """
    pending = {executor.submit(job): name for name, job in jobs.items() if not folder.has(name)}
    progress(len(jobs) - len(pending), len(jobs))
    for future in as_completed(list(pending)):
        folder.save(pending.pop(future), future.result())
        progress(len(jobs) - len(pending), len(jobs))
    return folder.tables(list(jobs))


@contextmanager
def local_pool(workers: int) -> Iterator[Executor]:
    """Workers with one thread each. They end at once when the block does, or when this process is killed."""
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, _start_worker, (lifeline,))
    with lifeline, held, pool:
        try:
            yield pool
        except BaseException:
            held.close()
            raise


def _start_worker(lifeline: Connection) -> None:
    def end_with_the_driver() -> None:
        lifeline.poll(None)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the driver answers it.
    threading.Thread(target=end_with_the_driver, daemon=True).start()
    import torch

    torch.set_num_threads(1)
