"""A study's folder: its settings, and one file for each finished job. docs/counting-study.md has the format."""

import io
import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from filelock import FileLock, Timeout

from formal.errors import InputError, abridged
from neural.files import is_temporary, write_atomically
from neural.studies.workers import release_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 1

Tables = dict[str, list[dict[str, Any]]]
"""What a job gives: rows, under the name of the table that they belong to."""

_MANIFEST, _JOBS, _LOCK = "study.json", "jobs", ".lock"


class Folder:
    """Made by `opened`."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def has(self, job: str) -> bool:
        return self._file_of(job).exists()

    def save(self, job: str, tables: Tables, made_with: dict[str, str]) -> None:
        contents = {"versions": made_with, "sha256": _digest(job, tables), "tables": tables}
        write_atomically(self._file_of(job), json.dumps(contents).encode())

    def tables(self, jobs: list[str]) -> dict[str, pd.DataFrame]:
        """The jobs' rows, in the order given."""
        rows: Tables = {}
        for job in jobs:
            path, remedy = self._file_of(job), "delete it, and the job will run again"
            contents = _read(path, "tables", remedy)
            if contents.get("sha256") != _digest(job, contents["tables"]):
                raise _damaged(path, remedy)
            for name, more in contents["tables"].items():
                rows.setdefault(name, []).extend(more)
        return {name: pd.DataFrame(each) for name, each in rows.items()}

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        self.write_text(f"{name}.csv", table.to_csv(index=False, lineterminator="\n"))

    def write_text(self, name: str, text: str) -> None:
        write_atomically(self.path / name, text.encode())

    def write_figure(self, name: str, figure: "Figure") -> None:
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=110)
        write_atomically(self.path / f"{name}.png", picture.getvalue())

    def _file_of(self, job: str) -> Path:
        return self.path / _JOBS / f"{job}.json"


@contextmanager
def opened(path: Path, study: str, settings: Mapping[str, Any]) -> Iterator[Folder]:
    """A new folder, or one that this study began with these settings. One process at a time may hold it."""
    settings, lock = json.loads(json.dumps(dict(settings))), FileLock(path / _LOCK)
    try:
        path.mkdir(parents=True, exist_ok=True)
        names = {each.name for each in path.iterdir() if not is_temporary(each)} - {_LOCK}
        if names and _MANIFEST not in names:
            raise InputError(f"{abridged(str(path))} holds other files: give --out a new or empty folder")
        if _JOBS in names and not (path / _JOBS).is_dir():
            raise _damaged(path / _JOBS, "delete it, and the jobs will run again")
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another study is running in {abridged(str(path))}: let it end first") from None
    except OSError as error:
        raise InputError(f"cannot use {abridged(str(path))} ({error.strerror}): give --out a folder") from None
    try:
        if (path / _MANIFEST).exists():
            _check_same(_read(path / _MANIFEST, "settings", "give --out a new folder"), study, settings)
        else:
            manifest = {"sinc_study": FORMAT, "study": study, "settings": settings, "versions": versions()}
            write_atomically(path / _MANIFEST, json.dumps(manifest, indent=2).encode())
        (path / _JOBS).mkdir(exist_ok=True)
        yield Folder(path)
    finally:
        lock.release()


def _digest(job: str, tables: Tables) -> str:
    """An altered file, or another job's, would change the study's results without a sign."""
    return sha256(json.dumps([job, tables]).encode()).hexdigest()


def _read(path: Path, key: str, remedy: str) -> dict[str, Any]:
    """A JSON object with an object under `key`."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        value = None
    if not isinstance(value, dict) or not isinstance(value.get(key), dict):
        raise _damaged(path, remedy)
    return value


def _damaged(path: Path, remedy: str) -> InputError:
    return InputError(f"{str(path)!r} is damaged, or not a study's: {remedy}")


def _check_same(manifest: dict[str, Any], study: str, settings: dict[str, Any]) -> None:
    if (found := manifest.get("sinc_study")) != FORMAT:
        raise InputError(f"the folder has format {abridged(found)}, and this sinc reads {FORMAT}: upgrade sinc")
    before, now = {"study": manifest.get("study"), **manifest["settings"]}, {"study": study, **settings}
    changes = [f"{key} was {abridged(before.get(key))}, not {now[key]!r}" for key in now if before.get(key) != now[key]]
    if changes:
        raise InputError(
            f"the folder was begun with other settings ({'; '.join(changes)}): repeat them, or give --out a new folder"
        )


def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "machine": platform.machine()}
    return found | {package: release_of(package) for package in ("sinc-rnn", "numpy", "torch")}
