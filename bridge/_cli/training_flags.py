"""The flags that `dataset`, `train` and `study` share."""

from typing import Annotated

from bridge._cli.flags import choice
from neural.devices import DEVICES

MAX_SEED = 2**32 - 1
MAX_RUNS = 100_000
MAX_EPOCHS = 1_000_000
MAX_WORKERS = 1024

Device = Annotated[str, choice("auto (the default: a GPU if there is one), cpu or cuda.", DEVICES)]
