"""Exact numbers, from text and to text."""

import re
from decimal import Decimal, localcontext
from fractions import Fraction

from formal.errors import InputError, abridged

MAX_DIGITS = 400
"""The most digits in a typed numerator or denominator: enough for float64's whole range."""

_TOO_LARGE = 10**MAX_DIGITS
_MAX_WRITTEN = 3 * MAX_DIGITS
"""A number is not worked out if it is written with more digits than this, or with a greater exponent."""

_NUMBER = re.compile(
    r"""\s*+ (?P<sign>[+-]?) \s*+ (?=\.?[0-9]) (?P<whole>[0-9]*+)
    (?: \s*+ / \s*+ (?P<divisor>[0-9]++) | \.? (?P<decimals>[0-9]*+) (?:[eE] (?P<exponent>[+-]?[0-9]++))? )
    \s*+""",
    re.VERBOSE,
)


def parse_rational(text: str) -> Fraction:
    """The exact value of a decimal such as `-0.1` or `1e-3`, or of a fraction such as `1/3`."""
    if (match := _NUMBER.fullmatch(text.replace("\N{MINUS SIGN}", "-"))) is None:
        raise InputError(f"{abridged(text)} is not a finite number: write one like -0.25, 1e-3 or 1/3")
    sign, whole, divisor, decimals, exponent = parts = match.groups("")
    if len("".join(parts)) <= _MAX_WRITTEN and abs(power := int(exponent or 0)) <= _MAX_WRITTEN:
        numerator, denominator, power = int(sign + whole + decimals), int(divisor or 1), power - len(decimals)
        if not denominator:
            raise InputError(f"{abridged(text)} divides by zero")
        value = Fraction(numerator * 10 ** max(power, 0), denominator * 10 ** max(-power, 0))
        if abs(value.numerator) < _TOO_LARGE and value.denominator < _TOO_LARGE:
            return value
    raise InputError(f"{abridged(text)} needs more than {MAX_DIGITS} digits: use a shorter number")


def approximately(value: Fraction, digits: int = 9) -> str:
    """`value` to so many significant digits, at any magnitude."""
    with localcontext(prec=digits):
        rounded = (Decimal(value.numerator) / Decimal(value.denominator)).normalize()
    return format(rounded, "f" if -5 <= rounded.adjusted() < digits else "e")
