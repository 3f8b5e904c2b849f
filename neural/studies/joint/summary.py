"""The experiment in words."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import pandas as pd

from neural.studies.joint.analysis import LEVEL, findings
from neural.studies.joint.design import CONVERGED, PREDICTORS, Settings
from neural.studies.joint.ranks import FEWEST
from neural.studies.markdown import number, picture, table, with_interval

TITLES = {
    "nothing": "By itself",
    "validation_loss": "Beyond validation loss",
    "both_losses": "Beyond validation loss and the loss on the probes",
}


def headline(tables: dict[str, pd.DataFrame]) -> str:
    counts, correlations = tables["populations"], tables["correlations"]
    lines = [
        f"Of {counts.trained.sum():,} trained models {counts.converged.sum():,} converged, and for "
        f"{counts.exact.sum():,} of those the length of the shortest failure is exact."
    ]
    tested = correlations[(correlations.subset == "converged") & correlations.p_holm.notna()]
    if untested := [name for name in counts.population if name not in set(tested.population)]:
        lines.append(f"Too few models converged, or they differ too little, to test: {', '.join(untested)}.")
    for held, title in TITLES.items() if len(tested) else ():
        found = findings(correlations, held)
        names = dict.fromkeys(name for name, _ in found)
        listed = "; ".join(f"{name} ({', '.join(x for each, x in found if each == name)})" for name in names)
        lines.append(
            f"{title}, the spectrum predicts that length for: {listed}."
            if found
            else f"{title}, no measure of the spectrum is shown to predict that length."
        )
    return "\n".join(lines)


def page(tables: dict[str, pd.DataFrame], settings: Settings) -> str:
    parts = [
        "# Does the spectrum predict where counting fails?",
        headline(tables),
        "Settings: " + ", ".join(f"{name} {value}" for name, value in asdict(settings).items()) + ".",
        f"A model has converged if its validation loss is at most {CONVERGED}. All below is about those models.",
        _populations(tables["populations"]),
        picture("models", "Each model's shortest failure, against its loss and two measures of its spectrum."),
        "Each entry is Spearman's correlation with the length of the shortest failure, and its 95 % interval. "
        "`at_least` takes each length as the least that it is proved to be, and `at_most` as that of the shortest "
        f"failure found. Bold: p < {LEVEL} after Holm's correction, and the interval is clear of 0, at both ends. "
        f"A dash: fewer than {FEWEST} models, or no variation.",
        picture("correlations", "Each predictor's rank correlation with the shortest failure, and its interval."),
        *_correlations(tables["correlations"]),
    ]
    return "\n\n".join(parts) + "\n"


def _populations(counts: pd.DataFrame) -> str:
    header = ["Population", "Units", "Trained", "Converged", "Exact", "No failure found", "Median length"]
    rows = (
        [x.population, x.units, x.trained, x.converged, x.exact, x.proved + x.unknown, _span(x)]
        for x in counts.itertuples()
    )
    return table(header, rows)


def _span(row: Any) -> str:
    return " to ".join(dict.fromkeys(number(end, "g") for end in (row.median_at_least, row.median_at_most)))


def _correlations(correlations: pd.DataFrame) -> Iterator[str]:
    for held, title in TITLES.items():
        chosen = correlations[(correlations.subset == "converged") & (correlations.held_fixed == held)]
        found, rows = findings(correlations, held), []
        for (name, end), group in chosen.groupby(["population", "end"], sort=False):
            marks = {predictor: "__" * ((name, predictor) in found) for predictor in PREDICTORS}
            entries = ((marks.get(x.predictor, ""), with_interval(x, "rho", ".2f")) for x in group.itertuples())
            rows.append([name, end, *(mark + text + mark for mark, text in entries)])
        yield f"## {title}"
        yield table(["Population", "End", *chosen.predictor.unique()], rows)
