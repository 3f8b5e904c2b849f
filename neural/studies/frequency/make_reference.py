"""Makes the reference from finished studies:

python -m neural.studies.frequency.make_reference DIR... > neural/studies/frequency/reference.json
"""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from neural.spectra import MEASURES
from neural.studies.frequency.analysis import GROUP, KEY
from neural.studies.frequency.design import FRESH_STRINGS
from neural.studies.frequency.probing import FRESH, from_text
from neural.studies.frequency.reference import Population, Reference

_PROTOCOL = ("length", "changes", "epochs", "learning_rate", "seed")
_DIGITS = 4


def reference_of(folders: Sequence[Path]) -> Reference:
    """The studies must share one protocol. A model that several of them hold counts once."""
    studies = [json.loads((folder / "study.json").read_bytes()) for folder in folders]
    protocol, *others = ({name: study["settings"][name] for name in _PROTOCOL} for study in studies)
    if any(other != protocol for other in others):
        raise ValueError(f"the studies differ in one of {', '.join(_PROTOCOL)}")
    tables = (pd.read_csv(x / "models.csv").merge(pd.read_csv(x / "outputs.csv"), on=KEY) for x in folders)
    populations = _populations(pd.concat(tables).drop_duplicates(KEY), protocol["length"])
    return Reference(protocol | {"studies": studies}, protocol["length"], FRESH_STRINGS, tuple(populations))


def _populations(models: pd.DataFrame, length: int) -> Iterator[Population]:
    for (cell, layers, width, trained), group in models.groupby(GROUP):
        kept, diverged = group.dropna(subset=list(FRESH)), int(group.diverged.sum())
        values = {name: tuple(kept[column].round(_DIGITS)) for name, column in zip(MEASURES, FRESH, strict=True)}
        shares = from_text(kept.fresh_shares, length // 2).mean(0) if len(kept) else ()
        counts = len(group), diverged, len(group) - diverged - len(kept)
        rounded = tuple(float(f"{share:.3g}") for share in shares)
        yield Population(cell, int(layers), int(width), bool(trained), *counts, values, rounded)


if __name__ == "__main__":
    sys.stdout.write(reference_of([Path(each) for each in sys.argv[1:]] or sys.exit(__doc__)).to_json())
