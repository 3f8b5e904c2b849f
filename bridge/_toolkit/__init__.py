"""For users' own tests and training loops. Importing it loads neither pytest, Hypothesis nor torch."""
