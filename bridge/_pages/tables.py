"""Tables that a reader can sort."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

Key = str | int | float | Fraction | Decimal | None


class Entry(NamedTuple):
    """It sorts by `key`, and last without one. `style` is a CSS class, and `link` an id on the page."""

    text: str
    key: Key
    style: str = ""
    link: str = ""


class Table(NamedTuple):
    """Each entry comes with its rank in its column, since a browser would round numbers above 2^53."""

    header: list[tuple[str, bool]]
    """Each column's name, and whether it holds numbers."""
    rows: list[list[tuple[Entry, int | None]]]


def table(header: Sequence[str], rows: Sequence[Sequence[Entry]]) -> Table:
    """A column with nothing in it is left out."""
    names, columns = [], []
    for name, entries in zip(header, zip(*rows, strict=True), strict=False):
        if keys := {entry.key for entry in entries if entry.key is not None}:
            ordered = sorted(keys, key=lambda key: (isinstance(key, str), key))
            ranks: dict[Key, int] = {key: rank for rank, key in enumerate(ordered)}
            names.append((name, not isinstance(ordered[-1], str)))
            columns.append([(entry, ranks.get(entry.key)) for entry in entries])
    return Table(names, [list(row) for row in zip(*columns, strict=True)])
