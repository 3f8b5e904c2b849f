"""Exact numbers, from text and to text."""

import re
from decimal import Decimal, localcontext
from fractions import Fraction

from formal.errors import InputError, abridged

MAX_DIGITS = 400
"""The most digits in a typed numerator or denominator: enough for float64's whole range."""

_NUMBER = re.compile(r"[+-]?(?:\d+/\d+|(?:\d+\.?\d*|\.\d+)(?:[eE](?P<exponent>[+-]?\d+))?)", re.ASCII)


def parse_rational(text: str) -> Fraction:
    """The exact value of a decimal such as `-0.1` or `1e-3`, or of a fraction such as `1/3`."""
    compact = re.sub(r"(?<=^[+-])\s+", "", text.strip().replace("\N{MINUS SIGN}", "-"))
    compact = "/".join(part.strip() for part in compact.split("/"))
    match = _NUMBER.fullmatch(compact)
    if match is None:
        raise InputError(f"{abridged(text)} is not a finite number: write one like -0.25, 1e-3 or 1/3")
    too_long = InputError(f"{abridged(text)} needs more than {MAX_DIGITS} digits: use a shorter number")
    if len(compact) > 3 * MAX_DIGITS or abs(int(match["exponent"] or 0)) > 3 * MAX_DIGITS:
        raise too_long
    try:
        value = Fraction(compact)
    except ZeroDivisionError:
        raise InputError(f"{abridged(text)} divides by zero") from None
    if max(abs(value.numerator), value.denominator) >= 10**MAX_DIGITS:
        raise too_long
    return value


def approximately(value: Fraction, digits: int = 9) -> str:
    """`value` to so many significant digits, at any magnitude."""
    with localcontext(prec=digits):
        rounded = (Decimal(value.numerator) / Decimal(value.denominator)).normalize()
    return format(rounded, "f" if -5 <= rounded.adjusted() < digits else "e")
