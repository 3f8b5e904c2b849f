"""The flags that `dataset`, `train` and `study` share."""

from typing import Annotated

import typer

MAX_SEED = 2**32 - 1
MAX_RUNS = 100_000
MAX_EPOCHS = 1_000_000
MAX_WORKERS = 1024

Device = Annotated[str, typer.Option(help="auto, cpu or cuda.", metavar="NAME")]
