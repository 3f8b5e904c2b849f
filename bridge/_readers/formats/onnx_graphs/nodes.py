"""A node with its operands, and a record of the attributes that nothing has honoured yet."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from bridge._readers.formats.onnx_graphs.flows import Flow, holds_length
from bridge._readers.names import listed
from formal.errors import InputError, abridged


class Node:
    """An operand is a NumPy array if it is constant, None if it is left out, and otherwise depends on the string."""

    def __init__(self, proto: onnx.NodeProto, operands: Sequence[Any], opset: int) -> None:
        self.proto, self.operands, self.opset = proto, operands, opset
        self.operation: str = proto.op_type if proto.domain in ("", "ai.onnx") else f"{proto.domain}.{proto.op_type}"
        self.name: str = proto.name or next(filter(None, proto.output), proto.op_type)
        self.unread = {each.name: each for each in proto.attribute}

    def refusal(self, cause: str) -> InputError:
        return InputError(f"the {abridged(self.operation)} node {listed([self.name])} {cause}")

    def attribute(self, name: str, default: Any = None) -> Any:
        """Whoever reads an attribute honours it. The others are refused afterwards."""
        if name not in self.unread:
            return default
        value = onnx.helper.get_attribute_value(self.unread.pop(name))
        return value.decode() if isinstance(value, bytes) else value

    def require(self, name: str, only: object, default: object = None) -> None:
        """Refuse unless the attribute has this value, which is also its default unless another is given."""
        if (value := self.attribute(name, only if default is None else default)) != only:
            wanted = "without it" if only is None else f"with {name}={only}"
            raise self.refusal(f"has {name}={abridged(value)}, and sinc reads it only {wanted}")

    def operand(self, position: int) -> Any:
        return self.operands[position] if position < len(self.operands) else None

    def flow(self, position: int = 0) -> Flow:
        if not isinstance(value := self.operand(position), Flow):
            raise self.refusal(
                f"works on {listed([self.proto.input[position]])}, which is not the output of one layer "
                "(it may be an LSTM's cell state, or the states of several layers), so sinc cannot follow it"
            )
        return value

    def constant(self, position: int) -> Any:
        """The operand, or None if it is left out."""
        value = self.operand(position)
        if value is not None and (not isinstance(value, np.ndarray) or holds_length(value)):
            raise self.refusal(
                f"takes {listed([self.proto.input[position]])} from the string, where sinc reads constants"
            )
        return value

    def integers(self, name: str, position: int) -> list[int] | None:
        """What older opsets keep in an attribute and newer ones in an operand."""
        values = self.attribute(name, self.constant(position))
        return None if values is None else [int(each) for each in np.ravel(values)]

    def axis(self, axis: int, rank: int) -> int:
        if not -rank <= axis < rank:
            raise self.refusal(f"names axis {axis} of {rank}: export the model again")
        return axis % rank
