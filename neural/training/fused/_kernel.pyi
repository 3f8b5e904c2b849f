from typing import Any

def instruction_sets() -> tuple[str, ...]: ...
def train(
    instruction_set: str,
    state: Any,
    strings: Any,
    classes: Any,
    pool: Any,
    slots: Any,
    width: int,
    steps_done: float,
    rate: float,
    squared: bool,
    bias: bool,
    /,
) -> None: ...
def validate(
    instruction_set: str, weights: Any, strings: Any, lengths: Any, losses: Any, width: int, squared: bool, /
) -> None: ...
