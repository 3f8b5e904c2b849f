"""The counting study's model, one ReLU cell with two outputs, and a plain way to train it."""

from collections.abc import Sequence

import torch
from torch import nn

from formal.languages.dyck import Language


class ReluCounter(nn.Module):
    """One-hot tokens (steps, batch, 2) to logits (steps, batch, 2), for the `open` readout."""

    def __init__(self) -> None:
        super().__init__()
        self.rnn = nn.RNN(2, 1, nonlinearity="relu")
        self.head = nn.Linear(1, 2)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.head(self.rnn(tokens)[0])
        return logits


def labelled(strings: Sequence[str], language: Language) -> tuple[torch.Tensor, torch.Tensor]:
    """Inputs and targets [1, count > 0], each (steps, batch, 2), for strings of one length."""
    machine = language.machine
    indices = torch.tensor([[machine.alphabet.index(token) for token in text] for text in strings])
    is_open = torch.tensor([[not machine.accepts(each) for each in machine.computation(text)][1:] for text in strings])
    targets = torch.stack([torch.ones_like(is_open.T), is_open.T], dim=-1)
    return nn.functional.one_hot(indices.T, len(machine.alphabet)).float(), targets.float()


def fit(model: ReluCounter, batches: Sequence[tuple[torch.Tensor, torch.Tensor]], epochs: int) -> float:
    """Adam at 0.01 on the cross-entropy of every step. Returns the last epoch's mean loss."""
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    losses = []
    for inputs, targets in [*batches] * epochs:
        loss = nn.functional.binary_cross_entropy_with_logits(model(inputs), targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return sum(losses[-len(batches) :]) / len(batches)
