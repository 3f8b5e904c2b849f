"""Numbers short enough for a page, at any magnitude."""

from fractions import Fraction

from formal.rationals import approximately

_MOST_DIGITS = 19


def whole(number: int) -> str:
    """Exact while a reader can still take it in."""
    return f"{number:,}" if number < 10**_MOST_DIGITS else f"about {brief(Fraction(number))}"


def brief(value: Fraction | None, digits: int = 6) -> str:
    return "overflow" if value is None else approximately(value, digits).replace("e+", "e")
