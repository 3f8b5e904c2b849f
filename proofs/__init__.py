"""Statements proved by machine. Private to sinc: the public API is what `bridge` exports."""

__all__: list[str] = []
