"""A classifier with two outputs, as cross-entropy trains it, against brute force in PyTorch."""

import pytest
import torch
from torch import nn

from bridge import verify
from tests.cli import lines, sinc
from tests.definitions import DEFINITIONS, class_of, strings
from tests.models import Net, counter

ORDERS = (("invalid", "valid"), ("valid", "invalid"))


def logits(model, language, text):
    return model([DEFINITIONS[language][0].index(token) for token in text])


def failures(model, language, order, length):
    return (
        text
        for text in strings(DEFINITIONS[language][0], length)[1:]
        if (order[logits(model, language, text).argmax()] == "valid") != (class_of(language, text) == "valid")
    )


def trained(kind, language, order):
    """On the strings of up to four tokens, so that the first failure is not trivial."""
    torch.manual_seed(0)
    model, letters = Net(kind, units=6), DEFINITIONS[language][0]
    texts = [text for text in strings(letters, 4) if len(text) == 4]
    inputs = torch.eye(2)[torch.tensor([[letters.index(text[at]) for text in texts] for at in range(4)])]
    valid = [class_of(language, text[: at + 1]) == "valid" for at in range(4) for text in texts]
    labels = torch.tensor([order.index("valid" if each else "invalid") for each in valid])
    optimiser = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(80):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model.fc2(model.rnn(inputs)[0]).flatten(0, 1), labels).backward()
        optimiser.step()
    return model


def verified_and_checked(model, folder, *flags):
    torch.save(model.state_dict(), path := folder / "model.pt")
    (report,) = lines(sinc("verify", path, *flags, "--json", "--certificate", folder / "model.cert.json"))
    assert sinc("check", folder / "model.cert.json", path).exit_code == 0
    return report


@pytest.mark.parametrize(
    ("kind", "language", "order", "arithmetic"),
    [("lstm", "dyck1", ORDERS[0], "real"), ("gru", "anbn", ORDERS[1], "float32"), ("relu", "dyck1", ORDERS[1], "real")],
)
def test_the_shortest_failure(tmp_path, kind, language, order, arithmetic):
    model = trained(kind, language, order)
    flags = "--language", language, "--readout", f"classes:{','.join(order)}", "--arithmetic", arithmetic
    report = verified_and_checked(model, tmp_path, *flags, "--activation", "relu")
    found = report["counterexample"]
    assert (found["shortest"], found["replay"]) == (True, "confirmed")
    assert found["length"] > 3
    wrong = list(failures(model, language, order, found["length"]))
    assert {len(text) for text in wrong} == {found["length"]}
    assert "".join(pattern * times for pattern, times in found["blocks"]) in wrong


def tied_at_zero():
    """The logits are 0 and the count. They tie on a valid string, and then the first wins."""
    model = counter()
    model.fc2.load_state_dict({"weight": torch.tensor([[0.0], [1.0]]), "bias": torch.zeros(2)})
    return model


def test_a_proof_that_rests_on_a_tie(tmp_path):
    assert not any(failures(tied_at_zero(), "semi-dyck1", ORDERS[1], 6))
    flags = "--activation", "relu", "--readout", "Classes: Valid, Invalid"
    report = verified_and_checked(tied_at_zero(), tmp_path, *flags)
    assert (report["verdict"], report["readout"]) == ("proved", "classes:valid,invalid")
    certificate = tmp_path / "model.cert.json"
    certificate.write_text(certificate.read_text().replace('"valid", "invalid"', '"invalid", "valid"'))
    assert sinc("check", certificate).exit_code == 10


def test_a_prefix_that_cannot_be_completed_counts():
    report = verify(tied_at_zero(), language="dyck1", readout="classes:valid,invalid")
    assert report.counterexample.text() == next(failures(tied_at_zero(), "dyck1", ORDERS[1], 1)) == ")"
    assert "The string is invalid, and the network says valid." in str(report)
