"""ONNX graphs, read by following one string through them, node by node."""
