"""Replay under each readout, against the readout's definition applied to the PyTorch module itself."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import torch
from torch import nn

from bridge import verify
from bridge._model import Options, load
from bridge._replay import Replayer
from formal.arithmetic import FORMATS, REAL
from formal.deadline import NEVER
from formal.errors import InputError
from formal.words import Word


def first_greatest(logits):
    return [index == logits.tolist().index(logits.max()) for index in range(len(logits))]


@pytest.mark.parametrize(
    ("options", "outputs", "read"),
    [
        ({"readout": "open"}, 2, lambda h, logits: logits >= 0),
        ({"readout": "accept", "tokens": "#()$", "start": "#", "end": "$"}, 1, lambda h, logits: logits >= 0),
        ({"readout": "zero", "tokens": "$)(", "end": "$"}, 2, lambda h, logits: [not h.any()]),
        ({"readout": "classes:invalid,valid,incomplete"}, 3, lambda h, logits: first_greatest(logits)),
        ({"readout": "next", "tokens": "()$", "end": "$"}, 3, lambda h, logits: logits >= 0),
        ({"softmax": True, "cutoff": "0.2", "end": "$"}, 3, lambda h, logits: logits.softmax(0) > 0.2),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_every_readout(options, outputs, read):
    tokens, seen = options.get("tokens", "()"), set()
    for seed in range(8):
        torch.manual_seed(seed)
        head = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, outputs))
        module = nn.ModuleDict({"rnn": nn.RNN(len(tokens), 2, nonlinearity="relu"), "head": head})
        for each in module.parameters():
            nn.init.normal_(each)
        model = load(module, Options(language="dyck1", **options))
        specification = model.specification()
        replayer = Replayer(model, REAL)
        for text in map("".join, (each for length in (1, 2, 4) for each in product("()", repeat=length))):
            fed = options.get("start", "") + text + (options.get("end", "") if specification.readout != "next" else "")
            h = module["rnn"](torch.eye(len(tokens))[list(map(tokens.index, fed))])[0][-1]
            word = Word.from_text(text)
            expected = specification.expected(specification.language.machine.run(word))
            is_wrong = expected not in (None, tuple(map(bool, read(h, head(h)))))
            assert replayer.replayed(word, False, NEVER).replay == ("confirmed" if is_wrong else "differs")
            seen.add((expected is not None, is_wrong))
    assert {(True, True), (True, False)} <= seen


def test_a_wide_network_whose_failure_rounding_moves():
    """Over the reals the first logit is -2^-30 after `(`, which float32 rounds to 0; later it is well below."""
    state = {
        "rnn.weight_ih_l0": [[1, -1], [1, 1], [2**-30, 0]],
        "rnn.weight_hh_l0": [[1, 0, 0], [0, 1, 0], [0, 0, 0]],
        "head.weight": [[0, -1, -1], [1, 0, 0]],
        "head.bias": [1, -0.5],
    }
    module = nn.ModuleDict({"rnn": nn.RNN(2, 3, nonlinearity="relu", bias=False), "head": nn.Linear(3, 2)})
    module.load_state_dict({key: torch.tensor(rows, dtype=torch.float32) for key, rows in state.items()})
    report = verify(module, language="dyck1").to_dict()
    found, in_runtime = report["counterexample"], report["runtime_counterexample"]
    assert (found["length"], found["replay"]) == (1, "differs")
    assert (in_runtime["length"], in_runtime["replay"], in_runtime["shortest"]) == (2, "confirmed", False)


@pytest.mark.parametrize("format", FORMATS.values(), ids=FORMATS)
def test_weights_are_rounded_once(format):
    """The first two lie just above a tie in half precision, by less than float32 can hold."""
    values = np.array([1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40, -0.1, 2**-140, 0])
    for each in (values, values.astype(format.dtype).astype(float), np.array(list(map(Fraction, values)))):
        assert format.held(each).tolist() == [format.nearest(Fraction(value)) for value in each]
    with pytest.raises(InputError, match="overflows"):
        format.held(np.array([Fraction(10) ** 400 if format.name == "float64" else 1e300]))
