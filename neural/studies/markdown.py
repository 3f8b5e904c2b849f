"""Tables and pictures for people."""

from collections.abc import Iterable, Sequence
from math import isnan
from typing import Any


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(str(cell).replace('*', '&ast;') for cell in line)} |" for line in lines)


def picture(name: str, caption: str) -> str:
    """A paragraph that shows the figure which the folder holds under this name."""
    return f"![{caption}]({name}.png)"


def number(value: float, form: str) -> str:
    return "-" if isnan(value) else format(value, form)


def with_interval(row: Any, name: str, form: str) -> str:
    """From the columns that `Estimate.columns` makes."""
    value, low, high = (number(getattr(row, name + suffix), form) for suffix in ("", "_low", "_high"))
    return value if "-" in (low, high) else f"{value} [{low}, {high}]"


def p_value(value: float) -> str:
    return number(value, ".0e" if value < 0.001 else ".3f")
