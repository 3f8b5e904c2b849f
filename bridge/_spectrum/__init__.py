"""`sinc spectrum`: a model's outputs as signals, beside the right labels and the shipped reference."""

COUNT, LENGTH = 64, 100
"""How many random strings a spectrum is taken on by default, and their length."""
