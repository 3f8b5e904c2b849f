"""The mathematics: machines, grammars, networks as exact values, and decision procedures.

Private to sinc: the public API is what `bridge` exports. Imports no sibling package and never torch.
"""

__all__: list[str] = []
