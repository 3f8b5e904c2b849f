"""Telling the user that training will go without a compiled kernel."""

from bridge._cli.output import note


def note_missing_kernel(device: str, speed: str = "very slow") -> None:
    remedy = "install GCC or Clang, and then sinc again" if device == "cpu" else "install triton"
    note(f"The fused kernel is missing, so this will be {speed}: {remedy}.")
