"""python -m benchmarks.networks: train what is missing, run what has not been run, and print the tables."""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from benchmarks.networks.runs import Settings, compare
from benchmarks.networks.summary import cells, summary
from benchmarks.networks.zoo import LARGE, ZOO


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.networks")
    parser.add_argument("--folder", type=Path, default=Path(".zoo"), help="for the weights and the results")
    parser.add_argument("--limit", type=float, default=30, help="sinc's time limit, in seconds")
    parser.add_argument("--cap", type=float, help="the most seconds for each peer (default: the limit)")
    parser.add_argument("--workers", type=int, default=2, help="processes, each on one core")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN", help="networks by name, like 'gru-1x*'")
    parser.add_argument("--again", action="store_true", help="forget sinc's results, and keep the peers'")
    return parser.parse_args()


def main() -> None:
    arguments = _arguments()
    settings = Settings(arguments.folder, arguments.limit, arguments.cap or arguments.limit)
    entries = [each for each in (LARGE, *ZOO) if any(fnmatch(each.name, pattern) for pattern in arguments.only)]
    if not entries:
        sys.exit(f"no network is named like {arguments.only}: the first is {ZOO[0].name}")
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    if arguments.again:
        (settings.folder / "sinc.jsonl").unlink(missing_ok=True)
    pool = partial(ProcessPoolExecutor, arguments.workers, get_context("spawn"))
    if missing := [each for each in entries if not each.path(settings.folder).exists()]:
        from benchmarks.networks.training import train

        with pool() as workers:
            list(workers.map(partial(train, folder=settings.folder), missing))
    rows = []
    # A child's peak memory starts from its parent's, so each network gets a fresh worker.
    with pool(max_tasks_per_child=1) as workers:
        for row in workers.map(partial(compare, settings=settings), entries):
            print(*cells(row), *(f"\nCONTRADICTION {each}" for each in row.contradictions()), file=sys.stderr)
            rows.append(row)
    print(summary(rows, settings))
    if contradictions := [each for row in rows for each in row.contradictions()]:
        sys.exit("\n".join(["A peer contradicts sinc, so one of them is unsound:", *contradictions]))


if __name__ == "__main__":
    main()
