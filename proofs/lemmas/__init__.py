"""The lemma library: the theory of one cell as obligations for SMT solvers. See docs/theory.md."""
