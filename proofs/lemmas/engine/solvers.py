"""Z3 and cvc5, each as a function from a script to an answer.

Every query gets a fresh solver, and a limit on steps rather than seconds. So the answer depends
neither on earlier queries nor on the machine's load.
"""

from collections.abc import Callable

import cvc5
import z3

from proofs.lemmas.engine.queries import Answer, Query

Solver = Callable[[Query], Answer]

_Z3_STEPS = 100_000_000
_CVC5_STEPS = 20_000_000

# Z3's default strategies switch between methods by the clock.
_Z3_TACTICS = {
    "QF_NRA": ("qfnra-nlsat",),
    "QF_BVFP": ("simplify", "propagate-values", "solve-eqs", "fpa2bv", "simplify", "bit-blast", "sat"),
}
_CVC5_OPTIONS = {
    # By default cvc5 tries to linearise first, and on some polynomial identities it never returns.
    "QF_NRA": {"nl-cov": "true", "nl-ext": "none", "decision": "justification"},
    "QF_NIRA": {"nl-cov": "true"},
    "QF_BVFP": {"fp-exp": "true"},  # Without it, cvc5 takes only float32 and float64.
}


def ask_z3(query: Query, steps: int = _Z3_STEPS) -> Answer:
    context = z3.Context()
    solver = z3.Then("skip", *_Z3_TACTICS.get(query.logic, ("simplify", "smt")), ctx=context).solver()
    solver.set("rlimit", steps)
    solver.add(z3.parse_smt2_string(query.script, ctx=context))
    return answer_of(str(solver.check()))


def ask_cvc5(query: Query, steps: int = _CVC5_STEPS) -> Answer:
    solver = cvc5.Solver(cvc5.TermManager())
    for option, value in {
        "incremental": "false",
        "rlimit-per": str(steps),
        **_CVC5_OPTIONS.get(query.logic, {}),
    }.items():
        solver.setOption(option, value)
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, query.script, query.name)
    while not (command := parser.nextCommand()).isNull():
        # cvc5 aborts the process if its answer contradicts the script's status.
        if command.getCommandName() in ("set-info", "check-sat"):
            continue
        if complaint := command.invoke(solver, parser.getSymbolManager()):
            raise RuntimeError(f"cvc5 cannot read {query.name}: {complaint}")
    return answer_of(str(solver.checkSat()))


SOLVERS: dict[str, Solver] = {"z3": ask_z3, "cvc5": ask_cvc5}


def answer_of(text: str) -> Answer:
    return "sat" if text == "sat" else "unsat" if text == "unsat" else "unknown"
