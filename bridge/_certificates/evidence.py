"""Which argument backs the part of a verdict that says that strings are right."""

from formal.arithmetic import Arithmetic
from formal.cell.floats.bounds import envelope_bound, exact_range_bound
from formal.cell.problem import Problem
from formal.cell.reals.cell import Cell
from formal.cell.reals.invariant import offsets
from formal.cell.reals.shortest import is_regular
from formal.network import Network
from formal.specification import Specification
from formal.verdicts import Proved, Verdict

_ALWAYS_SWEPT = 256
"""Up to here a rounded cell's lattice costs next to nothing, and rests on less theory than the other bounds."""


def evidence(
    network: Network, specification: Specification, arithmetic: Arithmetic, verdict: Verdict
) -> dict[str, str]:
    if not isinstance(verdict, Proved) and not verdict.correct_up_to:
        return {"kind": "none"}
    problem = Problem.of(network, specification, arithmetic)
    cell, zones = problem.cell, problem.zones
    if isinstance(verdict, Proved):
        if not isinstance(cell, Cell) or (band := offsets(cell, zones)) is None:
            raise RuntimeError(f"{cell} is proved and has no invariant: this is a bug in sinc")
        return {"kind": "invariant", "slope": str(cell.a), "least": str(band.least), "greatest": str(band.greatest)}
    if isinstance(cell, Cell):
        return {"kind": "shapes" if is_regular(cell, zones) else "lattice"}
    if verdict.correct_up_to > _ALWAYS_SWEPT:
        if (reach := exact_range_bound(cell, zones)) >= verdict.correct_up_to:
            return {"kind": "exact-range", "count": str(reach // 2)}
        if envelope_bound(cell, zones) >= verdict.correct_up_to:
            return {"kind": "envelope"}
    return {"kind": "lattice"}
