"""Trains examples/trained.pt in plain PyTorch: one ReLU cell, from a random start, on short Dyck-1 strings.

    .venv/bin/python examples/train.py examples/trained.pt

Most random starts never converge, so it takes the first seed that does. The last digits of the
weights, and so the length at which they fail, can differ between processors.
"""

import sys
from itertools import count
from random import Random

import torch
from torch import nn

from formal.languages.dyck import DYCK1

CONVERGED = 0.015

Batch = tuple[torch.Tensor, torch.Tensor]


class Counter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.rnn = nn.RNN(2, 1, nonlinearity="relu")
        self.head = nn.Linear(1, 2)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.rnn(tokens)[0])


def labelled(strings: list[str]) -> Batch:
    """One-hot inputs and the targets [1, count > 0], each (steps, strings, 2)."""
    closes = torch.tensor([["()".index(token) for token in text] for text in strings]).T
    is_open = (1 - 2 * closes).cumsum(0) > 0
    return nn.functional.one_hot(closes, 2).float(), torch.stack([torch.ones_like(is_open), is_open], -1).float()


def fit(model: Counter, batches: list[Batch], epochs: int) -> float:
    """Returns the last epoch's mean loss."""
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    losses = []
    for inputs, targets in batches * epochs:
        loss = nn.functional.binary_cross_entropy_with_logits(model(inputs), targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return sum(losses[-len(batches) :]) / len(batches)


def train(path: str) -> None:
    random = Random(0)
    lengths = [2 * random.randint(1, 25) for _ in range(400)]
    batches = [labelled([DYCK1.sample(length, random) for _ in range(25)]) for length in lengths]
    for seed in count():
        torch.manual_seed(seed)
        model = Counter()
        loss = fit(model, batches, epochs=5)
        print(f"seed {seed}: loss {loss:.4f} after 5 epochs", file=sys.stderr)
        if loss < 5 * CONVERGED and fit(model, batches, epochs=15) < CONVERGED:
            torch.save(model.state_dict(), path)
            return


if __name__ == "__main__":
    torch.set_num_threads(1)
    train(sys.argv[1])
