"""What replay needs to run an ONNX file itself."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from bridge._readers.formats.onnx_graphs.flows import LENGTH, Flow


@dataclass(frozen=True)
class Runnable:
    """The file's nodes from its input up to the logits, or up to the top layer if there is no head."""

    model: onnx.ModelProto
    source: Flow
    result: Flow

    def takes(self, length: int) -> bool:
        """A graph of fixed length also serves shorter strings, if it has an output for each step."""
        fixed = self.source.length
        return fixed in (LENGTH, length) or (length < fixed and self.result.step is None)

    def feed(self, steps: Any) -> dict[str, Any]:
        """The input for these tokens or vectors, padded at the end and repeated over the batch."""
        length = len(steps) if self.source.length == LENGTH else self.source.length
        sizes = [length if axis.role == "time" else axis.size for axis in self.source.axes]
        values, time = np.zeros(sizes, self.source.dtype), [axis.role for axis in self.source.axes].index("time")
        by_step = np.moveaxis(values, time, 0)
        by_step[: len(steps)] = steps[:, None] if by_step.ndim > steps.ndim else steps
        return {self.model.graph.input[0].name: values}

    def at_step(self, output: Any, step: int) -> Any:
        places = {"time": step, "feature": slice(None)}
        return np.atleast_1d(output[tuple(places.get(axis.role, 0) for axis in self.result.axes)])
