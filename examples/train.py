"""Trains examples/trained.pt: one ReLU cell, from a random start, on Dyck-1 strings of up to 50 tokens.

    .venv/bin/python examples/train.py examples/trained.pt

Most random starts never converge, so it takes the first seed that does. The last digits of the
weights, and so the length at which they fail, can differ between processors.
"""

import sys
from itertools import count
from random import Random

import torch

from formal.languages.dyck import DYCK1
from neural.counter import ReluCounter, fit, labelled

CONVERGED = 0.015


def train(path: str) -> None:
    random = Random(0)
    lengths = [2 * random.randint(1, 25) for _ in range(400)]
    batches = [labelled([DYCK1.sample(length, random) for _ in range(25)], DYCK1) for length in lengths]
    for seed in count():
        torch.manual_seed(seed)
        model = ReluCounter()
        loss = fit(model, batches, epochs=5)
        print(f"seed {seed}: loss {loss:.4f} after 5 epochs", file=sys.stderr)
        if loss < 5 * CONVERGED and fit(model, batches, epochs=15) < CONVERGED:
            torch.save(model.state_dict(), path)
            return


if __name__ == "__main__":
    torch.set_num_threads(1)
    train(sys.argv[1])
