"""What every reader hands on: named tensors, and whatever else the source says about them."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from formal.errors import InputError, abridged

if TYPE_CHECKING:
    from bridge._readers.assembly.stages import Stage
    from bridge._readers.formats.onnx_graphs.runnable import Runnable

MAX_FILE_BYTES = 1 << 30
MAX_WEIGHTS = 50_000_000

EXPORT = "torch.save(model.state_dict(), 'weights.pt')"

SETTINGS = ("activation", "head_activation", "language", "readout", "tokens", "start", "end", "softmax", "cutoff")
"""What a file may say in place of a flag."""

LEFT_TO_RIGHT = "so its output after a prefix depends on what follows: sinc verifies networks that read left to right"

Uses = Mapping[str, tuple[tuple[int, ...], str]]
"""For each tensor of a source, its shape and what it was taken for."""


@dataclass(frozen=True)
class Stored:
    """`tensors` holds torch tensors or NumPy arrays, in the source's order, not yet checked.

    `roles` narrows what a layer can be, where the source knows. `skipped` names what lay beside the weights.
    `opener_first` marks a cell typed as a and b, whose inputs have no order for `--tokens` to change.
    `doubtful` names settings among `tensors` that may or may not be an initial state.
    `nonlinearities` holds what a checkpoint's configuration calls that: too loose to go by, but not to contradict.
    `joints` holds, for two linear layers known to follow each other, the name of what lies between them.

    A file that says how it is wired has `stages` in place of `tensors`. `ending` is the sigmoid or softmax that
    the source applies to the logits, and `graph` is ONNX's, for replay. `masks_zero` says that it skips
    input 0, and `mask_value` that it skips a vector which holds nothing else.
    """

    format: str
    tensors: Mapping[str, Any]
    settings: Mapping[str, str] = field(default_factory=dict)
    threshold: Fraction = Fraction(0)
    roles: Mapping[str, frozenset[str]] = field(default_factory=dict)
    skipped: tuple[str, ...] = ()
    opener_first: bool = False
    doubtful: tuple[str, ...] = ()
    nonlinearities: Mapping[str, str] = field(default_factory=dict)
    joints: Mapping[tuple[str, str], str] = field(default_factory=dict)
    stages: "tuple[Stage, ...]" = ()
    ending: str | None = None
    masks_zero: bool = False
    mask_value: Fraction | None = None
    graph: "Runnable | None" = None


def is_under(key: str, prefix: str) -> bool:
    """Whether `prefix` names the tensor or a layer that holds it. Wrappers before it may be left out."""
    return f".{prefix}." in f".{key}."


def listed(names: Iterable[str]) -> str:
    """Names from a file, quoted, and not more than a message can hold."""
    quoted = [abridged(name) for name in names]
    return ", ".join(quoted[:12]) + (f" and {len(quoted) - 12} more" if len(quoted) > 12 else "")


def numbered(name: str) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """A name's letters and its numbers, by which `fc2` is known to follow `fc1`."""
    parts = re.split(r"(\d{1,9})", name)
    return tuple(parts[::2]), tuple(map(int, parts[1::2]))


def check_size(shapes: Iterable[Iterable[int]]) -> None:
    if (total := sum(math.prod(shape) for shape in shapes)) > MAX_WEIGHTS:
        raise InputError(f"the model has {total:,} weights, and sinc reads at most {MAX_WEIGHTS:,}")
