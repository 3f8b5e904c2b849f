import json
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from formal.errors import InputError
from neural.studies import runner
from tests.neural import toy_study
from tests.neural.loopback import until
from tests.neural.toy_study import is_held, starts


def run(root, **settings):
    with ThreadPoolExecutor(2) as executor:
        return toy_study.run(root, executor, **settings)


@pytest.mark.parametrize("victim", ["driver", "worker", "ctrl-c"])
def test_a_killed_study_loses_only_the_jobs_in_flight(tmp_path, victim):
    (tmp_path / "hold").touch()
    command = [sys.executable, "-m", "tests.neural.toy_study", tmp_path]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stderr=subprocess.PIPE) as driver:
        until(lambda: is_held(tmp_path), driver)
        with pytest.raises(InputError, match="another study is running"):
            run(tmp_path)
        target = starts(tmp_path)[0][1] if victim == "worker" else driver.pid
        os.kill(target, signal.SIGINT if victim == "ctrl-c" else signal.SIGKILL)
        _, said = driver.communicate()  # The workers share the pipe, so this returns only once they have all ended.
    assert {"driver": b"", "worker": b"error: a worker was killed", "ctrl-c": b"Stopped."}[victim] in said
    (tmp_path / "hold").unlink()
    assert run(tmp_path).square.tolist() == [number**2 for number in range(8)]
    assert sorted(number for number, _ in starts(tmp_path)) == [0, 1, 2, 3, 3, 4, 4, 5, 6, 7]


def test_each_worker_gets_a_gpu_of_those_that_the_user_allows(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,2")
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    with runner.machine_pool("auto", None) as pool:
        assert (pool.device, pool.workers) == ("cuda", 2)
    gpus, started = runner._visible_gpus(), multiprocessing.Value("i")
    for expected in "525":
        runner._take_a_gpu(gpus, started)
        assert os.environ["CUDA_VISIBLE_DEVICES"] == expected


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
        ("jobs/job-1.json", '{"tables": {}}', r"job-1\.json.*delete it"),
        ("study.json", "[]", "damaged"),
        ("study.json", json.dumps({"sinc_study": 2, "settings": {}}), "upgrade sinc"),
    ],
)
def test_damage_is_named(tmp_path, name, text, message):
    run(tmp_path)
    (tmp_path / "out" / name).write_text(text)
    with pytest.raises(InputError, match=message):
        run(tmp_path)


def test_another_jobs_file_or_an_altered_one_is_refused(tmp_path):
    run(tmp_path)
    first, second = (tmp_path / "out" / "jobs" / f"job-{number}.json" for number in (2, 3))
    for text in (second.read_text(), first.read_text().replace('"square": 4', '"square": 5')):
        first.write_text(text)
        with pytest.raises(InputError, match=r"job-2\.json.*damaged"):
            run(tmp_path)
