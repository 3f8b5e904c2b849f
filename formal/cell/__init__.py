"""Whether one ReLU cell counts. `decide` is the way in; docs/theory.md has the arguments."""
