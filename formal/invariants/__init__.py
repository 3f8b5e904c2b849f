"""ReLU networks over the reals, at all lengths: pruning, inductive invariants and exact pumping.

The entry is `prove.prove`. docs/methods/invariants.md has the arguments.
"""
