"""A solver that does not return gives `unknown`, and Ctrl-C ends `sinc lemmas` while one runs."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest

from proofs.lemmas.engine.queries import Query
from proofs.lemmas.engine.solvers import SOLVERS
from proofs.lemmas.engine.watchdog import Watchdog

# The least known solution has 16 digits, and no solver finds it.
CUBES = Query(
    "cubes",
    "mutant",
    "QF_NIA",
    "(set-logic QF_NIA) (declare-fun x () Int) (declare-fun y () Int) (declare-fun z () Int)"
    "(assert (= (+ (* x x x) (* y y y) (* z z z)) 33))",
)
EASY = Query("easy", "mutant", "QF_LIA", "(set-logic QF_LIA) (declare-fun x () Int) (assert (> x 1))")


@pytest.mark.parametrize("solver", SOLVERS.values(), ids=SOLVERS)
def test_a_solver_with_no_limit_on_its_steps_is_ended_and_the_next_query_is_answered(solver):
    with closing(Watchdog()) as watchdog:
        assert watchdog.ask(partial(solver, steps=0), CUBES, seconds=0.3) == "unknown"
        assert watchdog.ask(solver, EASY) == "sat"


@pytest.mark.parametrize("broken", [sys.exit, print], ids=["dies", "prints"])
def test_a_broken_solver_cannot_answer_a_later_query(broken):
    with closing(Watchdog()) as watchdog:
        assert watchdog.ask(broken, EASY) == "unknown"
        assert watchdog.ask(SOLVERS["cvc5"], EASY) == "sat"


STUCK = f"""
import sys
from functools import partial
from bridge._cli.app import main
from proofs.lemmas.engine.queries import Query
from proofs.lemmas.engine.solvers import ask_cvc5
from proofs.lemmas.engine.watchdog import Watchdog

def stuck(watchdog, solver, query, ask=Watchdog.ask):
    print(ask(watchdog, solver, {EASY!r}), flush=True)
    return ask(watchdog, partial(ask_cvc5, steps=0), {CUBES!r})

Watchdog.ask = stuck
sys.argv = ["sinc", "lemmas", "powers"]
main()
"""


def test_ctrl_c_ends_the_command_and_its_solver():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", STUCK], start_new_session=True, **pipes) as command:
        assert command.stdout.readline() == "sat\n"
        os.killpg(command.pid, signal.SIGINT)
        # The solver's process shares standard error, so this returns only once both have ended.
        printed, errors = command.communicate(timeout=60)
    assert (command.returncode, printed) == (130, "")
    assert "Traceback" not in errors
