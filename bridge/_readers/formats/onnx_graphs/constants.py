"""Nodes that only rearrange constants, or work out shapes. Nothing here does arithmetic on a weight."""

from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from bridge._readers.formats.onnx_graphs.flows import holds_length
from bridge._readers.formats.onnx_graphs.nodes import Node
from bridge._readers.limits import check_size

_SELECTING = {"Gather", "Identity", "Reshape", "Slice", "Squeeze", "Unsqueeze"}
_ON_INTEGERS = {"Abs", "Add", "Div", "Equal", "Mul", "Sub"}

MOVING = _SELECTING | {
    *("Cast", "CastLike", "Concat", "Constant", "ConstantOfShape", "Expand", "Flatten", "Shape", "Split"),
    *("Tile", "Transpose", "Where"),
}


def is_foldable(node: Node) -> bool:
    given = [each for each in node.operands if each is not None]
    if not all(isinstance(each, np.ndarray) for each in given):
        return False
    return node.operation in MOVING or (node.operation in _ON_INTEGERS and all(x.dtype.kind == "i" for x in given))


def fold(node: Node) -> list[Any]:
    """The node's results, from ONNX's own reference implementation, which honours all its attributes."""
    if any(map(holds_length, node.operands)) and not _only_moves_length(node):
        raise node.refusal("computes with the length of the string, so the network may differ from length to length")
    check_size([_shape_bound(node)])
    node.unread.clear()
    names = {name: value for name, value in zip(node.proto.input, node.operands, strict=True) if name}
    inputs, outputs = ([onnx.helper.make_empty_tensor_value_info(x) for x in y] for y in (names, node.proto.output))
    graph = onnx.helper.make_graph([node.proto], "constant", inputs, outputs)
    evaluator = ReferenceEvaluator(graph, opsets={node.proto.domain: node.opset})
    return [np.asarray(each) for each in evaluator.run(None, names)]


def _only_moves_length(node: Node) -> bool:
    if node.operation == "Mul":  # By a batch size of 1.
        return any((each == 1).all() for each in node.operands)
    if node.operation == "Cast":
        return bool(node.attribute("to") == onnx.TensorProto.INT64)
    return node.operation == "Concat" or (
        node.operation in _SELECTING and not any(map(holds_length, node.operands[1:]))
    )


def _shape_bound(node: Node) -> list[int]:
    """Sizes whose product is the result's, for the nodes that can make a large tensor out of small ones."""
    first, second = node.operand(0), node.operand(1)
    match node.operation:
        case "ConstantOfShape":
            return list(first.tolist())
        case "Expand":
            return list(np.broadcast_shapes(first.shape, tuple(second.tolist())))
        case "Tile":
            return [first.size, *second.tolist()]
        case "Gather":
            return [first.size // max(1, first.shape[node.attribute("axis", 0)]), second.size]
        case "Concat":
            return [sum(each.size for each in node.operands)]
        case operation if operation in (*_ON_INTEGERS, "Where"):
            return list(np.broadcast_shapes(*(each.shape for each in node.operands)))
    return []
