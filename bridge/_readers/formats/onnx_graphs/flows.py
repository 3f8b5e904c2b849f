"""What is known of a tensor that depends on the string: its axes, and the stages that made it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bridge._readers.stages import Stage

LENGTH = (1 << 40) + 15
"""Stands for a length that the file leaves open. It may be moved about, and never computed with."""


class Axis(NamedTuple):
    """`time`, `batch` or `feature`. An axis of size 1 has no role, since a reshape could take it for any other."""

    role: str
    size: int


ONE = Axis("", 1)


def axis_of(role: str, size: int) -> Axis:
    return ONE if size == 1 else Axis(role, size)


def holds_length(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.int64 and bool((value == LENGTH).any())


@dataclass(frozen=True)
class Opening:
    """In the first step of an unrolled layer: add what `stages` make of the initial state."""

    stages: "Stages"


@dataclass(frozen=True)
class Feedback:
    """In the later steps: add what `loop` makes of the sum a step before. The first step did `opening` instead."""

    loop: tuple[Stage, ...]
    opening: "Stages"


Stages = tuple[Stage | Opening | Feedback, ...]


@dataclass(frozen=True)
class Flow:
    """`stages` applied to a string of `length` tokens: at `step`, or at every step if that is None.

    An unrolled layer's initial state is step -1.
    """

    axes: tuple[Axis, ...]
    dtype: Any
    length: int
    stages: Stages = ()
    step: int | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    @property
    def is_tokens(self) -> bool:
        return not self.stages and self.dtype.kind in "iu"

    @property
    def width(self) -> int | None:
        """The size of each step's vector, if that lies along the last axis."""
        if self.is_tokens or not self.axes or any(axis.role == "feature" for axis in self.axes[:-1]):
            return None
        return self.axes[-1].size if self.axes[-1].role in ("", "feature") else None


@dataclass(frozen=True)
class Stack:
    """Flows side by side on an axis, as the layers are in PyTorch's `h_n`. One of them may be picked out again."""

    axis: int
    parts: tuple[Flow, ...]


class CellState:
    """An LSTM's last c, which no readout reads."""


def at_first_step(stages: Stages) -> Stages:
    return tuple(each for stage in stages for each in (stage.opening if isinstance(stage, Feedback) else (stage,)))


def common_row(values: Any) -> Any:
    """The vector along the last axis, if it is the same wherever one looks."""
    rows = np.atleast_1d(values).reshape(-1, values.shape[-1] if values.ndim else 1)
    return rows[0] if np.array_equal(rows, np.broadcast_to(rows[0], rows.shape), equal_nan=True) else None
