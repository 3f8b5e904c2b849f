import torch

from formal.languages.dyck import DYCK1, SEMI_DYCK1
from neural.counter import ReluCounter, fit, labelled


def test_labels():
    inputs, targets = labelled([")(()"], SEMI_DYCK1)
    assert inputs[:, 0].tolist() == [[0, 1], [1, 0], [1, 0], [0, 1]]
    assert targets[:, 0].tolist() == [[1, 0], [1, 1], [1, 1], [1, 1]]


def test_fitting_lowers_the_loss():
    torch.manual_seed(1)
    model, batches = ReluCounter(), [labelled(list(DYCK1.strings(6)), DYCK1)]
    assert fit(model, batches, epochs=1) > 1.5 * fit(model, batches, epochs=200)
