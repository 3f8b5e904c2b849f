"""What a report on any network says about the failure and the proof."""

import pytest
import torch

from bridge import verify


def constant(*logits):
    """An LSTM whose outputs are these, whatever it reads."""
    weights = {"rnn.weight_ih_l0": torch.ones(12, 2), "rnn.weight_hh_l0": torch.ones(12, 3)}
    return weights | {"head.weight": torch.zeros(len(logits), 3), "head.bias": torch.tensor(logits).float()}


@pytest.mark.parametrize(
    ("logits", "options", "kind", "text"),
    [
        ((-1,), {"language": "anbn"}, "rejects-valid", "The string is in the language, and the network rejects it."),
        ((0,), {}, "accepts-incomplete", "The string is incomplete (the count is 1), and the network accepts it."),
        ((1, -1), {}, "undercounts", "It undercounts: the count is 1, and the network says 0."),
        ((1, 1), {}, "overcounts", "It overcounts: the count is 0, and the network says that it is positive."),
        ((-1, 1), {"language": "dyck1"}, "first-output-off", "The first output must stay on, and it is off."),
        (
            (0, 1, 0),
            {"language": "anbn", "readout": "classes:valid,incomplete,invalid"},
            "wrong-class",
            "The string is invalid, and the network says incomplete.",
        ),
        (
            (-1, -1, 1),
            {"language": "anbn", "readout": "next", "tokens": "01", "end": "T"},
            "wrong-next",
            "Only '0' or '1' may follow, and the network predicts 'T' and rules out '0' and '1'.",
        ),
    ],
)
def test_what_was_expected_and_what_was_said(logits, options, kind, text):
    report = verify(constant(*logits), **options)
    assert report.to_dict()["diagnosis"] == [{"kind": kind, "text": text}]
    assert f"\n  {text}\n" in str(report)


def test_only_a_claim_about_floats_has_an_error_model():
    real, rounded = (verify(constant(-1), language="anbn", arithmetic=name) for name in ("real", "float32"))
    assert real.to_dict()["basis"]["error_model"] is None
    assert f"Proved up to length 1 by {real.to_dict()['basis']['method']}." in str(real)
    model = rounded.to_dict()["basis"]["error_model"]
    assert "2^-24" in model
    assert f"Error model: {model}" in str(rounded)


def test_a_failure_at_once_names_the_defaults_that_were_assumed():
    model = constant(-1, 1)
    assumed = str(verify(model, language="dyck1"))
    assert "a default that does not fit: --readout open --tokens '()'." in assumed
    assert "--readout classes:invalid,valid" in assumed
    assert "default" not in str(verify(model, language="dyck1", readout="open", tokens="()"))
