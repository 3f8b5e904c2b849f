"""Nodes that compute: linear layers and activations."""

from dataclasses import replace
from typing import Any

import numpy as np

from bridge._readers.formats.onnx_graphs.flows import ONE, Flow, axis_of, common_row
from bridge._readers.formats.onnx_graphs.nodes import Node
from bridge._readers.formats.onnx_graphs.unrolled import fed_back
from bridge._readers.stages import Stage


def matmul(node: Node) -> Flow:
    return _product(node, node.constant(1).T)


def gemm(node: Node) -> Flow:
    for name, only in (("alpha", 1), ("beta", 1), ("transA", 0)):
        node.require(name, only)
    flow = _product(node, node.constant(1) if node.attribute("transB") else node.constant(1).T)
    return flow if node.operand(2) is None else _sum(node, flow, 2)


def add(node: Node) -> Flow:
    if all(isinstance(each, np.ndarray) for each in node.operands):
        raise node.refusal("computes a weight from other weights, which rounds: export the weights as they are used")
    first = int(isinstance(node.operand(0), np.ndarray))
    return _sum(node, node.flow(first), 1 - first)


def activation(node: Node) -> Flow:
    flow = node.flow()
    return replace(flow, stages=(*flow.stages, Stage(node.operation.lower(), node.name)))


def softmax(node: Node) -> Flow:
    """Its logarithm ranks the outputs alike, and stands for the same probabilities."""
    flow, axis = node.flow(), node.attribute("axis", -1 if node.opset >= 13 else 1)
    index = node.axis(axis, len(flow.axes))
    is_last = flow.width is not None and index == len(flow.axes) - 1
    # Before opset 13 it also spans the later axes. From then on the outputs may lie anywhere, as for `nn.NLLLoss`.
    if not (is_last or (node.opset >= 13 and flow.axes[index].role == "feature")):
        raise node.refusal(f"has axis={axis}, and sinc reads a softmax over the outputs of each step")
    return replace(flow, stages=(*flow.stages, Stage("softmax", node.name)))


def _product(node: Node, weight: Any) -> Flow:
    flow = _initial_state(node) if isinstance(node.operand(0), np.ndarray) else node.flow()
    if weight.ndim != 2 or weight.shape[1] != flow.width:
        raise node.refusal("does not multiply each step's vector by one matrix, as a linear layer does")
    stage = Stage("product", node.name, {"weight": weight})
    return replace(flow, axes=(*flow.axes[:-1], axis_of("feature", len(weight))), stages=(*flow.stages, stage))


def _initial_state(node: Node) -> Flow:
    """A constant that is multiplied by a matrix can only be where an unrolled layer starts."""
    values = node.constant(0)
    if (row := common_row(values)) is None:
        raise node.refusal("computes a weight from other weights, or starts each string of a batch in its own state")
    axes = (*(axis_of("batch", size) for size in values.shape[:-1]), axis_of("feature", len(row)))
    return Flow(axes, values.dtype, 0, (Stage("initial state", node.name, {"h0": row}),), -1)


def _sum(node: Node, flow: Flow, position: int) -> Flow:
    if not isinstance(node.operand(position), np.ndarray):
        other = node.flow(position)
        rank = max(len(flow.axes), len(other.axes))
        return fed_back(node, _padded(flow, rank), _padded(other, rank))
    values = node.constant(position)
    flow, row = _padded(flow, values.ndim), common_row(values)
    fits = all(size in (1, wanted) for size, wanted in zip(values.shape[::-1], flow.shape[::-1], strict=False))
    if row is None or flow.width is None or not fits:
        raise node.refusal("does not add one vector to every step, as a bias does")
    # Exporters drop some sums with zero and keep others, and an unrolled layer's steps must compare equal.
    shift = (Stage("shift", node.name, {"bias": np.broadcast_to(row, flow.width)}),) if row.any() else ()
    return replace(flow, stages=(*flow.stages, *shift))


def _padded(flow: Flow, rank: int) -> Flow:
    return replace(flow, axes=(*[ONE] * (rank - len(flow.axes)), *flow.axes))
