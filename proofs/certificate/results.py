"""The two ways in which a claim can fail to be valid."""


class Invalid(Exception):
    """The evidence does not establish the claim."""


class Unchecked(Exception):
    """The checker can tell neither way."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Invalid(otherwise)
