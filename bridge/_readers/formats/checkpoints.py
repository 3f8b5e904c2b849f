"""Finding the weights in a checkpoint, among optimisers, histories and settings."""

import re
from argparse import Namespace
from collections.abc import Iterator, Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from bridge._readers.names import is_initial_state, is_recurrent_key
from bridge._readers.stored import EXPORT, Stored
from formal.errors import InputError

_MAX_DEPTH = 16
_MAX_ENTRIES = 1_000_000

_BOOKKEEPING = re.compile(
    r"loss|(?<![a-z])(acc(?!ept|um)|iter|rate)|accuracy|rng|seed|hist|epoch|step|optim|sched|scaler|callback|loops"
    r"|metric|score|best|lr|hyper",
    re.IGNORECASE,
)
_PARAMETER = re.compile(r"(^|\.)(weight|bias)$")
_ENDS_LIKE_A_PARAMETER = re.compile(r"[._/](weights?|bias|[hc]_?0)$")

Path = tuple[str, ...]


def unwrap(format: str, checkpoint: object) -> Stored:
    """Every tensor, under its dotted path, but for the bookkeeping outside the state dict.

    A tensor that is not plainly bookkeeping is kept, so that it is either used or refused.
    """
    if not isinstance(checkpoint, Mapping | list | tuple):
        raise InputError(f"this is a {type(checkpoint).__name__}, not a state dict: save one with {EXPORT}")
    if _is_optimiser(checkpoint):
        raise InputError(
            "this is an optimiser's state, which has no weights: use the file that holds model.state_dict()"
        )
    entries = []
    for entry in _leaves(checkpoint, ()):
        entries.append(entry)
        if len(entries) > _MAX_ENTRIES:
            raise InputError(f"the checkpoint has over {_MAX_ENTRIES:,} entries: save model.state_dict() alone")
    homes = {path[:-1] for path, _ in entries if is_recurrent_key(path[-1])}
    tensors, settings, skipped = {}, {}, []
    for path, value in entries:
        key = ".".join(path)
        at_home = any(path[: len(home)] == home for home in homes)
        if key in ("activation", "head_activation") and _is_text(value):
            settings[key] = str(value)
        elif _is_weight(key, value, at_home) or _is_bare_parameter(key, value, path[:-1] in homes):
            if key in tensors:
                raise InputError(f"two tensors go by the name {key!r}: save model.state_dict() alone")
            tensors[key] = value if hasattr(value, "shape") else np.asarray(value, dtype=object)
        else:
            skipped.append(key if at_home else path[0])
    doubtful = [".".join(path) for path, value in entries if path[:-1] not in homes and may_be_state(path[-1], value)]
    stored = Stored(format, tensors, settings, skipped=tuple(dict.fromkeys(skipped)), doubtful=tuple(doubtful))
    return replace(stored, nonlinearities=dict(_nonlinearities(entries)))


def _nonlinearities(entries: list[tuple[Path, Any]]) -> Iterator[tuple[str, str]]:
    for path, value in entries:
        if isinstance(value, Namespace | SimpleNamespace):
            path, value = (*path, "nonlinearity"), getattr(value, "nonlinearity", None)
        if path[-1] == "nonlinearity" and _is_text(value) and (name := str(value).strip().lower()) in ("relu", "tanh"):
            yield ".".join(path), name


def may_be_state(name: str, value: object) -> bool:
    """A plain `hidden_init = 0.1` may be the initial state, or the spread of the first weights."""
    is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    return is_number and bool(value) and is_initial_state(name)


def _is_weight(key: str, value: Any, at_home: bool) -> bool:
    if _is_text(value) or value is None or isinstance(value, bool):
        return False
    if is_recurrent_key(key) or is_initial_state(key):
        return True
    if not hasattr(value, "shape"):  # Plain numbers are settings; lists may be weights written with `tolist`.
        return isinstance(value, list | tuple) and bool(_PARAMETER.search(key))
    if isinstance(value, np.generic):
        return bool(_PARAMETER.search(key))
    return at_home or bool(_PARAMETER.search(key)) or not (_is_bookkeeping(key) or not value.shape)


def _is_bookkeeping(key: str) -> bool:
    return bool(_BOOKKEEPING.search(key)) and not _ENDS_LIKE_A_PARAMETER.search(key)


def _is_bare_parameter(key: str, value: Any, in_state_dict: bool) -> bool:
    """What `tolist` or `item` leaves of a tensor: a matrix anywhere, a vector or a float in the state dict."""
    depth = 0
    while isinstance(value, list | tuple) and value and depth <= _MAX_DEPTH:
        value, depth = value[0], depth + 1
    is_number = isinstance(value, float | np.floating) or (depth > 0 and type(value) is int)
    return is_number and (in_state_dict or depth > 1) and not _is_bookkeeping(key)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, np.ndarray) and value.dtype.kind == "U")


def _is_optimiser(value: object) -> bool:
    return isinstance(value, Mapping) and "param_groups" in value and "state" in value


def _leaves(value: object, path: Path) -> Iterator[tuple[Path, Any]]:
    if len(path) > _MAX_DEPTH:
        raise InputError(f"the checkpoint nests over {_MAX_DEPTH} deep: save model.state_dict() alone")
    if isinstance(value, Mapping) and not _is_optimiser(value):
        children = list(value.items())
    elif isinstance(value, list | tuple) and (not path or any(map(_holds_tensors, value))):
        children = list(enumerate(value))
    else:
        yield path, value
        return
    for name, child in children:
        yield from _leaves(child, (*path, str(name)))


def _holds_tensors(value: object) -> bool:
    return isinstance(value, Mapping) or bool(getattr(value, "shape", ()))
