import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from formal.errors import InputError
from tests.neural import toy_study


def run(root, **settings):
    with ThreadPoolExecutor(2) as executor:
        return toy_study.run(root, executor, **settings)


def starts(root):
    return [tuple(map(int, path.name.split("-")[1:])) for path in root.glob("start-*")]


@pytest.mark.parametrize("victim", ["driver", "worker", "ctrl-c"])
def test_a_killed_study_loses_only_the_jobs_in_flight(tmp_path, victim):
    (tmp_path / "hold").touch()
    command = [sys.executable, "-m", "tests.neural.toy_study", tmp_path]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stderr=subprocess.PIPE) as driver:
        while len(starts(tmp_path)) < 5 or len(list(tmp_path.glob("out/jobs/*.json"))) < 3:
            assert driver.poll() is None
            time.sleep(0.02)
        with pytest.raises(InputError, match="another study is running"):
            run(tmp_path)
        target = starts(tmp_path)[0][1] if victim == "worker" else driver.pid
        os.kill(target, signal.SIGINT if victim == "ctrl-c" else signal.SIGKILL)
        driver.communicate()  # The workers share the pipe, so this returns only once they have all ended.
    (tmp_path / "hold").unlink()
    assert run(tmp_path).square.tolist() == [number**2 for number in range(8)]
    assert sorted(number for number, _ in starts(tmp_path)) == [0, 1, 2, 3, 3, 4, 4, 5, 6, 7]


def test_other_settings_are_refused(tmp_path):
    run(tmp_path, size=2)
    with pytest.raises(InputError, match="size was 2, not 3"):
        run(tmp_path, size=3)
    assert len(run(tmp_path, size=2)) == len(starts(tmp_path)) == 2


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "runs.csv").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        run(tmp_path)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["runs.csv"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("jobs/job-1.json", '{"tab', r"job-1\.json.*delete it"),
        ("jobs/job-1.json", '{"tables": {"squares": 3}}', r"job-1\.json.*delete it"),
        ("study.json", "[]", "damaged"),
        ("study.json", json.dumps({"sinc_study": 2, "settings": {}}), "upgrade sinc"),
    ],
)
def test_damage_is_named(tmp_path, name, text, message):
    run(tmp_path)
    (tmp_path / "out" / name).write_text(text)
    with pytest.raises(InputError, match=message):
        run(tmp_path)
