from typing import Any

def instruction_sets() -> tuple[str, ...]: ...
def fit(
    instruction_set: str,
    kind: int,
    layers: int,
    units: int,
    epochs: int,
    rate: float,
    tokens: Any,
    labels: Any,
    weights: Any,
    means: Any,
    logits: Any,
    /,
) -> None: ...
