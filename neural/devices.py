"""Where work runs."""

import os

from formal.errors import InputError, one_of

DEVICES = ("auto", "cpu", "cuda")


def device_named(name: str) -> str:
    """What `--device` comes to: cpu or cuda."""
    name = one_of("device", name, DEVICES)
    if name == "cpu":
        return name
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if name == "cuda":
        raise InputError("PyTorch finds no CUDA device here: use --device cpu, or install a build of torch for CUDA")
    return "cpu"


def cores() -> int:
    """How many this process may use, which under a batch scheduler is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
