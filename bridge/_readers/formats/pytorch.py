"""PyTorch's files and live modules. No code from a file is ever run."""

import argparse
import pathlib
import pickle
import re
import types
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from bridge._readers.stored import EXPORT, Stored, is_under, listed, numbered
from formal.errors import InputError

_PASS_THROUGH = (nn.Dropout, nn.Identity, nn.Sigmoid, nn.ModuleList, nn.Sequential, nn.modules.loss._Loss)
"""Modules without weights that change no verdict. Dropout is off, as in `eval()`."""


def _plain_data() -> list[Any]:
    """What checkpoints hold beside tensors, all of it inert. NumPy 1 pickled under other module names."""
    makers = (np.float64(0).__reduce__()[0], np.zeros(0).__reduce__()[0])
    old_names = [(maker, f"numpy.core.multiarray.{maker.__name__}") for maker in makers]  # type: ignore[union-attr]
    dtypes = {type(np.dtype(code)) for code in "?bhilqBHILQefdU"}
    paths = [
        (pathlib.PurePath, f"{module}.{name}")
        for module in ("pathlib", "pathlib._local")
        for name in ("PosixPath", "WindowsPath")
    ]
    return [
        argparse.Namespace,
        types.SimpleNamespace,
        np.dtype,
        np.ndarray,
        *makers,
        *old_names,
        *dtypes,
        *paths,
    ]


def load_weights_only(path: pathlib.Path) -> object:
    allowed = torch.serialization.get_safe_globals()
    # Leaving `safe_globals` withdraws what it was given, even if the caller had allowed that before.
    extra = [each for each in _plain_data() if each not in allowed]
    try:
        with (
            torch.serialization.safe_globals(extra),
            warnings.catch_warnings(action="ignore"),
            path.open("rb") as file,
        ):
            return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        if named := re.search(r"GLOBAL (\S+)", str(error)):
            # The legacy format has no checksum, and a cut can fall inside a class's name.
            doubt = "" if zipfile.is_zipfile(path) else ", unless it is cut short"
            raise InputError(
                f"this is a whole-module pickle, or holds other Python objects ({named[1]!r}){doubt}. Loading it "
                f"could run its code, so it was not opened. Where you trust it, export the weights: {EXPORT}"
            ) from None
        raise InputError(
            "PyTorch cannot read this as plain weights: the file is cut short or damaged, is in another format, "
            f"or was not written by torch.save with its default protocol. Save it again: {EXPORT}"
        ) from None
    except RuntimeError as error:
        if "TorchScript" in str(error):
            raise InputError(
                f"this is a TorchScript archive, which holds code: export the weights with {EXPORT}"
            ) from None
        raise


def as_array(key: str, tensor: torch.Tensor) -> Any:
    """A copy in NumPy, in the tensor's own precision."""
    import ml_dtypes

    try:
        dense = tensor.detach().cpu().contiguous()
        if dense.dtype == torch.bfloat16:
            return dense.float().numpy().astype(ml_dtypes.bfloat16)
        return dense.numpy().copy()
    except (RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"{listed([key])} is not a dense tensor of real numbers with data ({tensor.dtype}, {tensor.layout}, "
            f"on {tensor.device}): save the weights as plain float tensors"
        ) from error


def read_module(module: nn.Module, ignore: Sequence[str]) -> Stored:
    """The module's tensors, with what its parts' types say about them. `forward` is not read."""
    tensors: dict[str, Any] = {}
    roles, activations, strangers, skipped = {}, set(), [], []
    rows = [row for row in _linear_rows(module) if not any(is_under(x, y) for x in row[0] for y in ignore)]
    joints = {pair: " and ".join(map(_label, between.values())) or "nothing" for pair, between in rows}
    placed = {name for _, between in rows for name in between} | {each.name for each in endings(module)}
    first_names = {part: name for name, part in module.named_modules()}
    # One ReLU may stand in several places, and each of them must be understood.
    for name, part in module.named_modules(remove_duplicate=False):
        own = {**part._parameters, **part._buffers, **vars(part)}
        own = {key: value for key, value in own.items() if isinstance(value, torch.Tensor)}
        if own and _is_alias(name, first_names[part]):
            continue
        tensors |= {f"{name}.{key}".lstrip("."): value for key, value in own.items()}
        if any(is_under(name, prefix) for prefix in ignore):
            skipped.append(name)
        elif isinstance(part, nn.RNN):
            activations.add(part.mode.removeprefix("RNN_").lower())
        elif isinstance(part, nn.RNNCell):
            activations.add(part.nonlinearity)
        elif isinstance(part, nn.Linear):
            roles[name] = frozenset({"input", "head"})
        elif isinstance(part, nn.Embedding):
            if part.max_norm is not None:
                raise InputError(
                    f"{listed([name])} has max_norm, which rescales its rows: apply it, then set it to None"
                )
            roles[name] = frozenset({"embedding"})
        elif not (own or name in placed or isinstance(part, _PASS_THROUGH) or any(True for _ in part.children())):
            strangers.append(f"{name} ({type(part).__name__})")
    if strangers:
        raise InputError(
            f"sinc does not understand the module's {listed(strangers)}. "
            "If that has no part in computing the logits, name it in `ignore`. If it lies between the linear layers "
            "of the head, put those in an nn.Sequential, or name it in `ignore` and give `head_activation`"
        )
    if len(activations) > 1:
        raise InputError("the module mixes ReLU and tanh layers, which sinc does not read")
    settings = {"activation": activations.pop()} if activations else {}
    return Stored("nn.Module", tensors, settings, roles=roles, skipped=tuple(skipped), joints=joints)


def _is_alias(name: str, first_name: str) -> bool:
    """A second name for a layer. One that stands in a row twice, as `cells.0` and `cells.1`, is run twice."""
    return numbered(name)[0] != numbered(first_name)[0]


def _label(part: nn.Module) -> str:
    return {nn.ReLU: "relu", nn.Tanh: "tanh"}.get(type(part), type(part).__name__)


def _linear_rows(module: nn.Module) -> Iterator[tuple[tuple[str, str], dict[str, nn.Module]]]:
    """Each two linear layers that an `nn.Sequential` runs in turn, with the parts that it runs between them."""
    for owner, sequence in module.named_modules():
        if _runs_in_order(sequence):
            previous: str | None = None
            between: dict[str, nn.Module] = {}
            for name, part in _in_order(owner, sequence):
                if isinstance(part, nn.Linear):
                    if previous is not None:
                        yield (previous, name), between
                    previous, between = name, {}
                elif any(True for _ in part.parameters()):
                    previous = None
                elif not isinstance(part, nn.Dropout | nn.Identity):
                    between[name] = part


class Ending(NamedTuple):
    """The sigmoid or softmax `name`, with which an `nn.Sequential` ends, straight after the linear `layer`."""

    kind: str
    name: str
    layer: str


def endings(module: nn.Module, owner: str = "") -> Iterator[Ending]:
    """`dim=1` is the outputs of a last step, but time or the batch in a sequence, so it is left to be refused."""
    match steps := list(_in_order(owner, module)):
        case [*_, (layer, nn.Linear()), (name, nn.Sigmoid())]:
            yield Ending("sigmoid", name, layer)
        case [*_, (layer, nn.Linear()), (name, nn.Softmax(dim=-1 | 2) | nn.LogSoftmax(dim=-1 | 2))]:
            yield Ending("softmax", name, layer)
    for name, part in steps:
        for key, child in part.named_children():
            yield from endings(child, f"{name}.{key}".lstrip("."))


def _runs_in_order(part: nn.Module) -> bool:
    """A subclass or a hook could add a residual connection, say."""
    is_plain = getattr(part.forward, "__func__", None) is nn.Sequential.forward
    return is_plain and not (part._forward_hooks or part._forward_pre_hooks)


def _in_order(name: str, part: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    if not _runs_in_order(part):
        yield name, part
        return
    for key, child in part._modules.items():
        if child is not None:
            yield from _in_order(f"{name}.{key}".lstrip("."), child)
