"""Speed and memory, as ratios beside a peer in one run. docs/benchmarks.md has the figures."""
