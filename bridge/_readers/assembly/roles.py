"""Which of the other layers is the embedding, which the input layer, and which the head.

A state dict does not say how its layers are wired. So list every wiring that the shapes and names
allow, and refuse unless one is left.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

from bridge._readers.names import listed, numbered
from formal.errors import InputError

ROLES = ("embedding", "input", "head")

REMEDY = (
    "Leave out what the outputs do not depend on with --ignore NAME, "
    f"or say what a layer is with --role NAME={'|'.join(ROLES)}"
)
MAX_DENSE_LAYERS = 6
_NAMED_HEAD = re.compile(r"head|out|decod|classif|logit|pred|unemb|h2o|hidden2|(^|_)w_y", re.IGNORECASE)
_NAMED_EMBEDDING = re.compile(r"emb|lookup", re.IGNORECASE)
_NAMED_INPUT = re.compile(r"emb|lookup|encod|input|(^|_)in($|_)|i2h", re.IGNORECASE)


@dataclass(frozen=True)
class Dense:
    """A matrix, with or without a bias, and the roles that are not ruled out for it.

    `listed_first` says whether the source lists it before the recurrent layers; None if it keeps no order.
    """

    name: str
    shape: tuple[int, ...]
    roles: frozenset[str]
    listed_first: bool | None


Wiring = tuple[tuple[Dense, str], ...]
"""Each layer with its role, from the input to the output."""


def plausible_roles(name: str, has_bias: bool, listed_first: bool | None) -> frozenset[str]:
    """What a layer's name and place allow. One that is listed late and not named as an input is none."""
    last = name.rsplit(".", 1)[-1]
    before = frozenset({"input"} if has_bias else {"input", "embedding"})
    if _NAMED_HEAD.search(last):
        return frozenset({"head"})
    if _NAMED_INPUT.search(last):
        return before
    return frozenset({"head"}) if listed_first is False else before | {"head"}


def wire(layers: Sequence[Dense], inputs: int, units: int, encoded: int | None) -> Wiring:
    """`inputs` and `units` are the recurrent stack's widths. `encoded` is the width of `--encoding`."""
    wirings = [] if len(layers) > MAX_DENSE_LAYERS else list(_wirings(layers, inputs, units, encoded))
    preferences: list[Callable[[Wiring], bool]] = [
        lambda wiring: all(layer.listed_first in (None, role != "head") for layer, role in wiring),
        lambda wiring: all(role == "embedding" for layer, role in wiring[:1] if _is_named_embedding(layer)),
        lambda wiring: [role for _, role in wiring] == ["head"],
    ]
    if len(layers) == 1 and layers[0].listed_first:
        # A head may be defined first, and a file that keeps no order would give this layer to the head.
        preferences = preferences[1:2]
    for prefer in preferences:
        wirings = list(filter(prefer, wirings)) or wirings
    shapes = listed(f"{layer.name}.weight {layer.shape}" for layer in layers)
    if not wirings:
        raise InputError(
            f"sinc does not understand how {shapes} fit around a recurrent network of {inputs} input(s) and "
            f"{units} unit(s): it reads an embedding, one input layer and a head, at most {MAX_DENSE_LAYERS} "
            f"matrices in all. {REMEDY}"
        )
    if len(wirings) > 1:
        raise InputError(f"{shapes} can be wired in more than one way, and sinc does not guess. {REMEDY}")
    return wirings[0]


def _is_named_embedding(layer: Dense) -> bool:
    return bool(_NAMED_EMBEDDING.search(layer.name.rsplit(".", 1)[-1]))


def _wirings(layers: Sequence[Dense], inputs: int, units: int, encoded: int | None) -> Iterator[Wiring]:
    for order in permutations(layers):
        if any(_is_numbered_after(first, second) for first, second in combinations(order, 2)):
            continue
        for front in ((), ("embedding",), ("input",), ("embedding", "input")):
            if len(front) <= len(order):
                wiring = tuple(zip(order, (*front, *["head"] * (len(order) - len(front))), strict=True))
                if all(role in layer.roles for layer, role in wiring) and _fits(wiring, inputs, units, encoded):
                    yield wiring


def _is_numbered_after(first: Dense, second: Dense) -> bool:
    """Whether `fc2` would come before `fc1`. That is allowed only if both roles are certain."""
    (letters, number), (other_letters, other_number) = numbered(first.name), numbered(second.name)
    certain = len(first.roles) == len(second.roles) == 1 and first.roles != second.roles
    return letters == other_letters and number > other_number and not certain


def _fits(wiring: Wiring, inputs: int, units: int, encoded: int | None) -> bool:
    """Whether each layer takes what the one before it gives, and the first can read two tokens."""
    width = encoded
    for layer, role in wiring:
        rows, columns = layer.shape
        if role == "head":
            fits, units = columns == units, rows
        elif role == "embedding":
            fits, width = rows >= 2 and encoded is None, columns
        else:
            fits, width = (
                columns == width or (width is None and (columns >= 2 or len(layer.roles) == 1)),
                rows,
            )
        if not fits:
            return False
    return width in (None, inputs)
