"""Strings to train and test on, and their labels. NumPy only."""
