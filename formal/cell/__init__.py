"""Whether one ReLU cell counts. `decide` is the way in; docs/one-cell.md has the arguments."""
