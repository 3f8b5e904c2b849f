"""The definitions as SymPy expressions and Z3 formulas. The decision procedures do not import these."""
