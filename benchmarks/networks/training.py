"""Training the zoo on short strings, in plain PyTorch."""

import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

from benchmarks.networks.table import Table
from benchmarks.networks.zoo import Entry
from bridge._model import Options, load

LENGTH, BATCH, STEPS = 30, 64, 500
CONVERGED = 0.999
"""The share of fresh prefixes that a network must get right. Otherwise it is trained again, `TRIES` times in all."""
TRIES = 6


class Net(nn.Module):
    def __init__(self, entry: Entry) -> None:
        super().__init__()
        build = {"gru": nn.GRU, "lstm": nn.LSTM}.get(entry.kind, nn.RNN)
        options = {"nonlinearity": entry.kind} if build is nn.RNN else {}
        self.rnn = build(2, entry.units, entry.layers, **options)
        self.head = nn.Linear(entry.units, {"accept": 1, "open": 2}[entry.readout])

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.rnn(torch.eye(2)[tokens])[0])


def labelled_walks(table: Table, random: np.random.Generator, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Random walks, (length, size), and the right outputs after each step."""
    at, tokens, labels = np.zeros(size, np.intp), [], []
    for _ in range(LENGTH):
        tokens.append(table.walk(random, at))
        at = table.successor[at, tokens[-1]]
        labels.append(table.expected[at])
    return torch.tensor(np.array(tokens)), torch.tensor(np.array(labels), dtype=torch.float32)


def _attempt(entry: Entry, seed: int) -> tuple[float, Net]:
    torch.manual_seed(seed)
    random, net = np.random.default_rng(seed), Net(entry)
    options = Options(entry.language, entry.readout, entry.kind if entry.kind in ("relu", "tanh") else None)
    table = Table.of(load(net.state_dict(), options).specification(), LENGTH)
    tokens, labels = labelled_walks(table, random, 10_000)
    optimiser = torch.optim.Adam(net.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, np.clip(0.4 / entry.units, 0.006, 0.05), total_steps=STEPS
    )
    for _ in range(STEPS):
        chosen = torch.randint(tokens.shape[1], (BATCH,))
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(net(tokens[:, chosen]), labels[:, chosen]).backward()
        nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    tokens, labels = labelled_walks(table, random, 1000)
    with torch.no_grad():
        return float(((net(tokens) >= 0) == labels.bool()).all(-1).float().mean()), net


def train(entry: Entry, folder: Path) -> None:
    torch.set_flush_denormal(True)
    path, attempts = entry.path(folder), []
    while len(attempts) < TRIES and not any(accuracy >= CONVERGED for accuracy, _ in attempts):
        attempts.append(_attempt(entry, TRIES * entry.seed + len(attempts)))
    accuracy, net = max(attempts, key=lambda attempt: attempt[0])
    metadata = {"sinc_format": "1", "language": entry.language, "readout": entry.readout, "accuracy": f"{accuracy:.5f}"}
    if entry.kind in ("relu", "tanh"):
        metadata["activation"] = entry.kind
    folder.mkdir(parents=True, exist_ok=True)
    save_file(net.state_dict(), path.with_suffix(".part"), metadata)
    path.with_suffix(".part").replace(path)
    print(f"trained {entry.name}: {accuracy:.2%} of prefixes right, {len(attempts)} attempt(s)", file=sys.stderr)
