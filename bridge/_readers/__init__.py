"""From a file, a state dict or a module to a `Network`. Only PyTorch files need torch."""
