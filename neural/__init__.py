"""Models and training. Private to sinc: the public API is what `bridge` exports. Never imports Z3."""

__all__: list[str] = []
