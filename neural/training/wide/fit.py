"""The way in: picks the trainer for a device."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec

from neural.training.wide.task import Fitted, Lesson, Setup


def is_compiled() -> bool:
    return find_spec("neural.training.wide._kernel") is not None


def fit(setup: Setup, lessons: Sequence[Lesson], seeds: Sequence[int], device: str = "cpu") -> Iterator[Fitted]:
    """Trains a model for each lesson from the seed beside it, and yields them in that order."""
    pairs = list(zip(lessons, seeds, strict=True))
    if device == "cpu" and is_compiled():
        from neural.training.wide import cpu

        return (cpu.fit_one(setup, *pair) for pair in pairs)
    from neural.training.wide import reference

    return (reference.fit_one(setup, *pair, device) for pair in pairs)
