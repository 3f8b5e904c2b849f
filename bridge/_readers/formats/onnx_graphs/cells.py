"""ONNX's RNN, GRU and LSTM nodes."""

from dataclasses import replace
from typing import Any

import numpy as np

from bridge._readers.formats.onnx_graphs.flows import ONE, CellState, axis_of, common_row
from bridge._readers.formats.onnx_graphs.nodes import Node
from bridge._readers.stages import Stage, regated
from bridge._readers.stored import LEFT_TO_RIGHT
from formal.errors import InputError, abridged

GATES = {"RNN": (0,), "GRU": (1, 0, 2), "LSTM": (0, 2, 3, 1)}
"""Where each of PyTorch's gates lies in ONNX, whose orders are z, r, h and i, o, f, c."""

_ACTIVATIONS: dict[str, dict[tuple[str, ...], str]] = {
    "RNN": {("tanh",): "tanh", ("relu",): "relu", ("tanh", "tanh"): "tanh", ("relu", "relu"): "relu"},
    "GRU": {("sigmoid", "tanh"): "gru"},
    "LSTM": {("sigmoid", "tanh", "tanh"): "lstm"},
}


class NotAlongTime(InputError):
    """What comes of taking the input's batch axis for its time axis."""


def recurrent(node: Node) -> list[Any]:
    """Y, Y_h and Y_c."""
    _refuse_variants(node)
    stage = Stage(f"{_kind(node)} layer", node.name, _tensors(node))
    flow, batch_first = node.flow(), node.attribute("layout", 0)
    if (
        len(flow.axes) != 3
        or flow.axes[batch_first].role != "time"
        or flow.width != stage.tensors["weight_ih"].shape[1]
    ):
        raise NotAlongTime(node.refusal("does not run along the string, with one vector a step: export it again"))
    time, batch = flow.axes[batch_first], flow.axes[1 - batch_first]
    feature = axis_of("feature", stage.tensors["weight_hh"].shape[1])
    every = (batch, time, ONE, feature) if batch_first else (time, ONE, batch, feature)
    sequence = replace(flow, axes=every, stages=(*flow.stages, stage))
    last = replace(sequence, axes=tuple(axis for axis in every if axis != time), step=flow.length - 1)
    return [sequence, last, CellState()]


def _refuse_variants(node: Node) -> None:
    if (direction := node.attribute("direction", "forward")) != "forward":
        raise node.refusal(f"has direction={abridged(direction)}, {LEFT_TO_RIGHT}")
    node.require("clip", None)
    node.require("input_forget", 0)
    if node.operation == "GRU" and not node.attribute("linear_before_reset"):
        raise node.refusal(
            "has linear_before_reset=0, so it applies its reset gate before the product: "
            "sinc reads the GRU of PyTorch and Keras, which applies it after"
        )
    if node.operand(4) is not None:
        raise node.refusal("takes sequence_lens: export the model without packed sequences")
    if (peepholes := node.constant(7)) is not None and peepholes.any():
        raise node.refusal("has peepholes (its input P), which sinc does not read")


def _kind(node: Node) -> str:
    known = _ACTIVATIONS[node.operation]
    named = tuple(each.decode().lower() for each in node.attribute("activations", ())) or next(iter(known))
    if named not in known:
        wanted = "Tanh or Relu" if node.operation == "RNN" else "the default ones"
        raise node.refusal(f"has activations={abridged(list(named))}, and sinc reads {wanted}")
    node.attribute("activation_alpha")  # None of the three functions has a parameter.
    node.attribute("activation_beta")
    return known[named]


def _tensors(node: Node) -> dict[str, Any]:
    order, (weight, recurrence, bias) = GATES[node.operation], map(node.constant, (1, 2, 3))
    units = node.attribute("hidden_size", recurrence.shape[-1])
    rows = len(order) * units
    shapes = (weight.shape[:-1], recurrence.shape, (1, 2 * rows) if bias is None else bias.shape)
    if shapes != ((1, rows), (1, rows, units), (1, 2 * rows)):
        raise node.refusal(f"has weights that do not fit hidden_size={units}: export the model again")
    tensors = {"weight_ih": weight[0], "weight_hh": recurrence[0]}
    if bias is not None:
        tensors["bias_ih"], tensors["bias_hh"] = np.split(bias[0], 2)
    tensors = {name: regated(tensor, order) for name, tensor in tensors.items()}
    for name, state in (("h0", node.constant(5)), ("c0", node.constant(6))):
        if state is not None and state.any():
            if (row := common_row(state)) is None or len(row) != units:
                raise node.refusal(f"does not start every string of a batch in one state of {units} unit(s)")
            tensors[name] = row
    return tensors
