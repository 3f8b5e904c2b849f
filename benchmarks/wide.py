"""The frequency study's trainer beside plain PyTorch, which makes the same single pass with a fused Adam.

python -m benchmarks.wide [cpu|cuda]

On the CPU both have one thread and flush subnormals. On a GPU the peer is cuDNN, one model at a time.
Every epoch costs the same, so a few are timed, less a shorter run that holds the costs of starting and ending.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import perf_counter, process_time
from typing import NamedTuple

import numpy as np
import torch

from neural.devices import device_named
from neural.training.wide import reference
from neural.training.wide.fit import fit, is_compiled
from neural.training.wide.task import Fitted, Lesson, Setup

KINDS = ("lstm", "gru", "tanh", "relu")
Trainer = Callable[[Setup, list[Lesson]], list[Fitted]]


class Share(NamedTuple):
    """How much of the work is timed."""

    models: int
    epochs: int
    rounds: int = 1
    base: int = 2
    """The epochs of the shorter run. A GPU needs two to capture its graph."""


# For each (layers, units): sinc's share, then the peer's.
CPU = {
    (2, 200): (Share(4, 50, 2), Share(4, 20, 2)),
    (1, 200): (Share(2, 60), Share(2, 15)),
    (3, 200): (Share(2, 30), Share(2, 8)),
    (2, 2000): (Share(1, 2, base=1), Share(1, 1, base=1)),
}
GPU = {(layers, 200): (Share(512, 100), Share(16, 50)) for layers in (2, 1, 3)} | {
    (2, 2000): (Share(16, 30), Share(16, 5))
}


def lessons_for(models: int) -> list[Lesson]:
    """As in the study: 100 tokens, and the two prefixes round each of 1 to 5 changes. The same 16 come in turn."""
    random, lessons = np.random.default_rng(0), []
    for _ in range(16):
        changes = 2 * np.sort(random.choice(50, random.integers(1, 6), replace=False))
        positions = [int(change) + side for change in changes for side in (0, 1)]
        labels = [(index + 1) // 2 % 2 for index in range(len(positions))]
        lessons.append(Lesson(tuple(random.integers(0, 2, 100).tolist()), tuple(positions), tuple(labels)))
    return [lessons[model % 16] for model in range(models)]


def ours(device: str, setup: Setup, lessons: list[Lesson]) -> list[Fitted]:
    return list(fit(setup, lessons, range(len(lessons)), device))


def peer(device: str, setup: Setup, lessons: list[Lesson]) -> list[Fitted]:
    return [reference.fit_one(setup, lesson, seed, device) for seed, lesson in enumerate(lessons)]


def timed(trainer: Trainer, setup: Setup, share: Share, clock: Callable[[], float]) -> tuple[float, Fitted]:
    """Seconds for one model's epoch, and the first model of the shorter run."""
    lessons = lessons_for(share.models)

    def run(epochs: int) -> tuple[float, Fitted]:
        began = clock()
        first = trainer(replace(setup, epochs=epochs), lessons)[0]
        return clock() - began, first

    if clock is perf_counter or setup.units < 1000:  # To warm up, which the widest on a CPU can do without.
        run(share.base)
    short, long = ([run(epochs) for _ in range(share.rounds)] for epochs in (share.base, share.base + share.epochs))
    seconds = min(each for each, _ in long) - min(each for each, _ in short)
    return seconds / share.epochs / share.models, short[0][1]


def main(device: str) -> None:
    if not is_compiled(device):
        raise SystemExit(f"there is no kernel for {device}: install with a C compiler, or with Triton")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    clock = process_time if device == "cpu" else perf_counter
    print("| Cell | Layers | Units | sinc, ms an epoch | PyTorch, ms an epoch | Ratio | Largest gap in logits |")
    print("|---|---|---|---|---|---|---|")
    for (layers, units), shares in (CPU if device == "cpu" else GPU).items():
        for kind in KINDS:
            (fast, mine), (slow, theirs) = (
                timed(partial(trainer, device), Setup(kind, layers, units), share, clock)
                for trainer, share in zip((ours, peer), shares, strict=True)
            )
            gap = np.abs(mine.logits - theirs.logits).max()
            figures = f"{fast * 1e3:.4g} | {slow * 1e3:.4g} | {slow / fast:.1f} | {gap:.0e}"
            print(f"| {kind} | {layers} | {units} | {figures} |", flush=True)


if __name__ == "__main__":
    main(device_named(sys.argv[1] if len(sys.argv) > 1 else "auto"))
