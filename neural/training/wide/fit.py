"""The way in: picks the trainer for a device."""

from collections.abc import Iterator, Sequence

from neural.training.wide.task import Fitted, Lesson, Setup


def fit(setup: Setup, lessons: Sequence[Lesson], seeds: Sequence[int], device: str = "cpu") -> Iterator[Fitted]:
    """Trains a model for each lesson from the seed beside it, and yields them in that order."""
    from neural.training.wide import reference

    for lesson, seed in zip(lessons, seeds, strict=True):
        yield reference.fit_one(setup, lesson, seed, device)
