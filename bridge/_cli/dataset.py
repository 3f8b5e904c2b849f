"""`sinc dataset`."""

from typing import Annotated

import typer

from bridge._cli import training_flags
from bridge._cli.sources import bad_flags
from formal.errors import one_of
from formal.languages.dyck import SEMI_DYCK1, language_named
from neural.data.splits import SPLITS, strings_of


def dataset(
    language: training_flags.Language = SEMI_DYCK1.name,
    split: Annotated[str, typer.Option(help=f"{', '.join(SPLITS)}.", metavar="NAME")] = "train",
    seed: Annotated[int, typer.Option(min=0, max=training_flags.MAX_SEED, help="Sets of one seed are disjoint.")] = 0,
) -> None:
    """Print one of the counting study's data sets, one string a line."""
    with bad_flags():
        strings = strings_of(language_named(language).name, one_of("split", split, SPLITS), seed)
    print("\n".join(strings), flush=True)
