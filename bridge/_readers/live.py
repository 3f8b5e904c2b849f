"""What a live module shows of its computation beyond its tensors. Ignoring that would verify another network."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np
from torch import Tensor, nn

from bridge._readers.checkpoints import may_be_state
from bridge._readers.recurrent import is_initial_state
from bridge._readers.stored import Stored, is_under, listed
from formal.errors import InputError

_LAYERS = (nn.Linear, nn.Embedding, nn.RNN, nn.GRU, nn.LSTM, nn.RNNCell, nn.GRUCell, nn.LSTMCell)

Parts = dict[str, nn.Module]


def scrutinised(stored: Stored, module: nn.Module, ignore: Sequence[str]) -> Stored:
    """`stored`, with what only the live module can tell."""

    def counts(name: str) -> bool:
        return not any(is_under(name, prefix) for prefix in ignore)

    parts = {name: part for name, part in module.named_modules() if counts(name)}
    if lazy := [key for key, tensor in stored.tensors.items() if nn.parameter.is_lazy(tensor)]:
        raise InputError(f"{listed(lazy)} is lazy and has no values yet: run the module once")
    if altered := [name for name, part in parts.items() if name and _is_altered(part)]:
        raise InputError(
            f"{listed(altered)} has a forward hook or its own `forward`, which sinc cannot read. "
            "If it still computes what PyTorch's layer does, verify the module's state_dict()"
        )
    attributes = {
        f"{name}.{key}".lstrip("."): value for name, part in parts.items() for key, value in vars(part).items()
    }
    known = set(module.modules())
    if loose := [key for key, value in attributes.items() if counts(key) and _holds_another_module(value, known)]:
        raise InputError(
            f"{listed(loose)} holds layers that PyTorch does not know of: use an nn.ModuleList, or name it in `ignore`"
        )
    doubtful = {key: np.array(value) for key, value in attributes.items() if may_be_state(key, value)}
    states = dict(_loose_states(attributes))
    heads = dict.fromkeys(_before_sigmoids(parts), frozenset({"head"}))
    tensors = {**stored.tensors, **states, **doubtful}
    return replace(stored, tensors=tensors, roles={**stored.roles, **heads}, doubtful=tuple(doubtful))


def _is_altered(part: nn.Module) -> bool:
    """A container's `forward` is the user's wiring, which is never read. A layer's is taken to be PyTorch's."""
    for layer in (*_LAYERS, nn.ReLU, nn.Tanh, nn.Dropout, nn.Identity):
        if isinstance(part, layer):
            own_forward = getattr(part.forward, "__func__", None) is not layer.forward
            return own_forward or bool(part._forward_hooks or part._forward_pre_hooks)
    return False


def _loose_states(attributes: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """Initial states that are not one tensor. The members of a pair get names that are refused."""
    for key, value in attributes.items():
        if is_initial_state(key) and isinstance(value, np.ndarray):
            yield key, value
        elif is_initial_state(key) and isinstance(value, list | tuple):
            for index, member in enumerate(value):
                yield f"{key}.{index}", member if isinstance(member, Tensor) else np.array(member, dtype=object)


def _holds_another_module(value: object, known: set[nn.Module]) -> bool:
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return any(isinstance(member, nn.Module) and member not in known for member in members)


def _before_sigmoids(parts: Parts) -> Iterator[str]:
    """The layers that an `nn.Sequential` feeds to a sigmoid. That changes no verdict only after the head."""
    names = {part: name for name, part in parts.items()}
    for name, chain in parts.items():
        if not isinstance(chain, nn.Sequential):
            continue
        steps = [part for _, part in chain.named_modules(remove_duplicate=False) if part in names]
        steps = [part for part in steps if isinstance(part, (*_LAYERS, nn.Sigmoid))]
        if len(steps) < 2 or not any(isinstance(part, nn.Sigmoid) for part in steps):
            continue
        if any(isinstance(part, nn.Sigmoid) for part in steps[:-1]) or not _may_be_head(steps[-2], parts):
            raise InputError(
                f"{listed([name or 'the module'])} applies a sigmoid elsewhere than to the logits, "
                "and sinc reads no such network"
            )
        yield names[steps[-2]]


def _may_be_head(layer: nn.Module, parts: Parts) -> bool:
    """Whether it takes the recurrent state, or what a layer defined before it gives."""
    earlier = takewhile(lambda part: part is not layer, parts.values())
    widths = {part.out_features for part in earlier if isinstance(part, nn.Linear)}
    widths |= {part.hidden_size for part in parts.values() if isinstance(part, nn.RNNBase | nn.RNNCellBase)}
    return isinstance(layer, nn.Linear) and layer.in_features in widths
