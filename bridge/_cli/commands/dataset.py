"""`sinc dataset`."""

from typing import Annotated

import typer

from bridge._cli import flags, training_flags
from bridge._cli.output import show_strings
from bridge._cli.sources import bad_flags
from bridge._options import Options
from formal.errors import one_of
from neural.data.sets import strings_in
from neural.data.splits import SPLITS


def dataset(
    language: flags.Language = None,
    split: Annotated[
        str, flags.choice("train (the default), validation, long, zigzag or very-long.", SPLITS)
    ] = "train",
    seed: Annotated[int, typer.Option(min=0, max=training_flags.MAX_SEED, help="Draws the strings.")] = 0,
) -> None:
    """Print a data set, one string a line. Those of Dyck-1 and semi-Dyck-1 are the counting study's."""
    with bad_flags():
        strings = strings_in(Options(language).counter_language, one_of("split", split, SPLITS), seed)
    show_strings("\n".join(strings))
