"""The studies, and the runner that they share."""
