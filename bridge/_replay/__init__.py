"""Running a counterexample in the model's own runtime before it is shown."""

from bridge._replay.replayer import Replayer

__all__ = ["Replayer"]
