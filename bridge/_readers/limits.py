"""How large a model may be. docs/limits.md states every limit."""

import math
from collections.abc import Iterable

from formal.errors import InputError

MAX_FILE_BYTES = 1 << 30
MAX_WEIGHTS = 50_000_000


def check_size(shapes: Iterable[Iterable[int]]) -> None:
    if (total := sum(math.prod(shape) for shape in shapes)) > MAX_WEIGHTS:
        raise InputError(f"the model has {total:,} weights, and sinc reads at most {MAX_WEIGHTS:,}")
