"""What reading costs within the limits, and what refusing costs past them. docs/limits.md has the figures."""
