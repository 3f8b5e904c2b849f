"""Sources that could pass for another network than they hold. Each is read as it is, or refused."""

import numpy as np
import pytest
import torch

from bridge import InputError, verify
from tests.models import counter

STATE = counter().state_dict()
RECURRENT = {key: value for key, value in STATE.items() if key.startswith("rnn")}


def verdict(source, **options):
    return verify(source, activation="relu", timeout=0.05, **options).verdict


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ({**{key: value.tolist() for key, value in RECURRENT.items()}, "W_out": [[1.0], [-1.0]]}, "W_out"),
        ({**STATE, "h_start": [0.7]}, "h_start"),
        ({**STATE, "scale": -1.0}, "scale"),
        ({**STATE, "gain": np.float32(-1)}, "gain"),
        ({"rnn": RECURRENT, "readout": {"W": [[1], [-1]]}}, "readout.W"),
        ({"rnn": RECURRENT, "acceptor": {"W": torch.ones(1, 1)}}, "acceptor.W"),
        ({"model": STATE, "generated_offset": torch.ones(1)}, "generated_offset"),
        ({"model": STATE, "best_h0": torch.ones(1, 1, 1)}, "best_h0"),
    ],
)
def test_no_parameter_is_dropped_unasked(source, name):
    with pytest.raises(InputError, match=name):
        verdict(source)
    assert verdict(source, ignore=[name]) == "proved"


def test_a_head_with_a_name_like_bookkeeping_is_read():
    assert verdict({"model": RECURRENT, "score_weight": torch.ones(1, 1), "score_bias": torch.ones(1)}) == "refuted"


def test_settings_and_curves_are_still_skipped():
    beside = {"config": {"betas": (0.9, 0.99), "dropout": 0.1}, "valAccuracy": torch.ones(3), "n_iters": np.ones(2)}
    assert verdict({"model": STATE, **beside}) == "proved"
    assert verdict({**STATE, "vocabulary": ["(", ")"], "units": 1, "losses": [0.5], "learning_rate": 0.1}) == "proved"


@pytest.mark.parametrize(("name", "value"), [("hidden_init", 0.7), ("init_state", 1), ("h0", np.float64(0.7))])
def test_a_setting_is_not_taken_for_the_initial_state(name, value):
    source = {"model": STATE, "config": {name: value}}
    with pytest.raises(InputError, match=f"config.{name}.* plain number"):
        verdict(source)
    assert verdict(source, ignore=["config"]) == "proved"
    assert verdict({"model": STATE, "config": {name: 0}}) == "proved"
    assert verdict({"model": STATE, name: torch.tensor([value])}) == "refuted"


def test_a_lone_layer_that_is_defined_first_may_still_be_the_head():
    source = {"fc.weight": [[1.0]], "fc.bias": [0.0], "rnn.weight_ih_l0": [[1.0]], "rnn.weight_hh_l0": [[1.0]]}
    with pytest.raises(InputError, match="more than one way"):
        verdict(source, encoding="1;-1")
    assert verdict(source, encoding="1;-1", roles={"fc": "input"}) == "proved"
    assert verdict(source, encoding="1;-1", roles={"fc": "head"}) == "refuted"
