import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from safetensors.numpy import load_file

from bridge import verify
from tests.cli import lines, sinc

SAMPLE = Path(__file__).parents[1] / "samples" / "study-v1-counting"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("study") / "new"
    result = sinc("study", "counting", "--out", out, "--runs", 4, "--epochs", 2, "--device", "cpu", "--workers", 2)
    assert result.exit_code == 0
    assert result.stdout.startswith("Of 64 trained models")
    return out


def table(folder, name):
    return pd.read_csv(folder / f"{name}.csv")


def test_the_folder_holds_the_tables_and_figures(folder):
    sizes = {name: len(table(folder, name)) for name in ("runs", "verdicts", "scores", "epochs", "grid", "datasets")}
    assert sizes == {"runs": 64, "verdicts": 128, "scores": 640, "epochs": 128, "grid": 363, "datasets": 10}
    page = (folder / "summary.md").read_text()
    assert [path.read_bytes()[:4] for path in folder.glob("*.png") if f"({path.name})" in page] == [b"\x89PNG"] * 9
    manifest = json.loads((folder / "study.json").read_text())
    assert manifest["settings"] == {"runs": 4, "epochs": 2, "seed": 0, "device": "cpu"}
    assert {"sinc-rnn", "numpy", "torch", "python"} <= set(manifest["versions"])


def test_the_correct_model_is_perfect_and_the_only_one_proved_on_the_grid(folder):
    assert set(table(folder, "correct").accuracy) == {100}
    proved = table(folder, "grid").query("verdict == 'proved'")
    assert proved[["a_over_b", "U", "fpf"]].to_numpy().tolist() == [[-1, 1, 1000]] * 3


def test_the_summary_tables_follow_from_the_rows(folder):
    runs, where = table(folder, "runs"), "trained_on == 'semi-dyck1' and configuration == 'B/CB*'"
    seeds = runs.query(where + " and train_loss <= 0.015").seed.tolist()
    assert table(folder, "convergence").query(where).converged.item() == len(seeds) > 0
    where += " and tested_on == 'dyck1' and split == 'long'"
    accuracies = table(folder, "scores").query(f"{where} and seed in {seeds}").accuracy
    row = table(folder, "performance").query(where).iloc[0]
    assert (row["mean"], row["min"], row["max"]) == pytest.approx(tuple(accuracies.agg(["mean", "min", "max"])))


def test_sinc_train_repeats_a_run_and_sinc_verify_agrees_with_its_row(folder, tmp_path):
    out, where = tmp_path / "m.safetensors", "trained_on == 'dyck1' and configuration == 'B/CB' and seed == 3"
    flags = "--language dyck1 --loss bce --init correct-bias --seed 3 --epochs 2 --device cpu --json"
    (result,) = lines(sinc("train", *flags.split(), "--out", out))
    run, weights = table(folder, "runs").query(where).iloc[0], load_file(out)
    assert [run.w_opener, run.w_closer] == weights["rnn.weight_ih_l0"][0].tolist()
    assert [run.w_state, run.bias_hh] == [weights[f"rnn.{name}_hh_l0"].item() for name in ("weight", "bias")]
    assert run.validation_loss == result["validation_loss"]
    assert table(folder, "epochs").query(f"{where} and epoch == {run.best_epoch}").U.item() == run.U
    for row in table(folder, "verdicts").query(where).itertuples():
        found = verify(out, language=row.tested_on).counterexample
        assert (found.length, str(found)) == (row.shortest_failure, row.counterexample)


def test_a_folder_of_format_1_opens_whole(tmp_path):
    out = shutil.copytree(SAMPLE, tmp_path / "old")
    result = sinc("study", "counting", "--out", out, "--runs", 1, "--epochs", 1, "--device", "cpu")
    assert result.exit_code == 0
    stored = json.loads((SAMPLE / "jobs" / "dyck1-mse-correct-0.json").read_text())["tables"]["runs"]
    assert table(out, "runs").query("trained_on == 'dyck1' and configuration == 'M/CI'").to_dict("records") == stored
    assert all((out / path.relative_to(SAMPLE)).read_bytes() == path.read_bytes() for path in SAMPLE.rglob("*.json"))


def test_other_settings_and_a_file_in_the_way_exit_2(folder):
    other = sinc("study", "counting", "--out", folder, "--quick", "--device", "cpu")
    assert (other.exit_code, "runs was 4, not 16" in other.stderr) == (2, True)
    assert sinc("study", "counting", "--out", folder / "runs.csv").exit_code == 2
