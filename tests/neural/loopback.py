"""A real Dask scheduler and workers, as processes that cannot bind or reach any address but 127.0.0.1."""

import json
import os
import runpy
import socket
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def stay_on_loopback():
    """The hook runs before the system call. It exits, since Dask would swallow an exception."""

    def check(event, arguments):
        if event in ("socket.bind", "socket.connect", "socket.sendto"):
            opened, address = arguments
            if opened.family != socket.AF_UNIX and address[0] != "127.0.0.1":
                print(f"refused: {event} {address}", file=sys.stderr, flush=True)
                os._exit(3)

    sys.addaudithook(check)


def until(condition, *processes):
    while not condition():
        assert [each.poll() for each in processes] == [None] * len(processes)
        time.sleep(0.02)


class Cluster:
    def __init__(self, folder):
        self.folder, self.scheduler, self.workers, self._all = folder, None, [], []

    def ready(self, workers):
        """With at least so many workers. It replaces what a test has killed."""
        if self.scheduler is None or self.scheduler.poll() is not None:
            self.close()
            file = self.folder / f"scheduler-{len(self._all)}.json"
            self.scheduler, _ = self._start("scheduler", "--port", "0", "--scheduler-file", file)
            until(lambda: file.exists() and file.read_text().endswith("}"), self.scheduler)
            self.address = json.loads(file.read_text())["address"]
        self.workers = [each for each in self.workers if each.poll() is None]
        flags = [self.address, "--nthreads", "1", "--no-nanny", "--local-directory", self.folder]
        for worker, log in [self._start("worker", *flags) for _ in range(workers - len(self.workers))]:
            until(lambda log=log: "Registered to" in log.read_text(), worker)
            self.workers.append(worker)
        return self

    def close(self):
        for process in self._all:
            process.kill()
            process.wait()

    def _start(self, role, *flags):
        log = self.folder / f"{role}-{len(self._all)}.log"
        with log.open("w") as file:
            command = [sys.executable, "-m", "tests.neural.loopback", role, *PRIVATE, *flags]
            self._all.append(subprocess.Popen(command, cwd=ROOT, stderr=file))
        return self._all[-1], log


if __name__ == "__main__":
    stay_on_loopback()
    runpy.run_module(f"distributed.cli.dask_{sys.argv.pop(1)}", run_name="__main__")
