"""The import direction, and what must stay unloaded."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import bridge

ROOT = Path(__file__).parent.parent

FORBIDDEN = {
    "formal": ("neural", "proofs", "bridge", "torch"),
    "neural": ("proofs", "bridge", "z3", "formal.symbolic"),
    "proofs": ("neural", "bridge", "torch", "formal.cell.search", "formal.cell.decide"),
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", FORBIDDEN)
def test_imports_go_one_way(package):
    names = {name for path in (ROOT / package).rglob("*.py") for name in imports(path)}
    assert names
    assert [name for name in names if f"{name}.".startswith(tuple(f"{each}." for each in FORBIDDEN[package]))] == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["verify", "--cell", "a=0.1,b=-0.1,U=1"],
        ["verify", "--cell", "a=1,b=-1,U=2", "--arithmetic", "bfloat16"],
        ["counterexamples", "--cell", "a=1,b=-1,U=2"],
        ["check", "tests/samples/certificate-v1-shapes.json"],
    ],
)
def test_help_and_typed_cells_load_no_heavy_library(arguments):
    program = (
        "import atexit, sys; from bridge._cli.app import main;"
        "atexit.register(lambda: print('loaded:', sorted({'torch', 'z3', 'sympy'} & set(sys.modules)))); main()"
    )
    result = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, cwd=ROOT)
    assert result.returncode in (0, 10)
    assert result.stdout.endswith("loaded: []\n")


def test_the_public_names():
    assert {name for name in vars(bridge) if not name.startswith("_")} == set(bridge.__all__)
    assert {"Counterexample", "InputError", "Report", "verify"} <= set(bridge.__all__)


def test_the_checker_loads_only_value_types():
    program = "import sys, proofs.certificate.checker; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT).stdout.split()
    allowed = ("formal.languages", "proofs.certificate")
    values = ("alphabet", "arithmetic", "deadline", "errors", "network", "rationals", "specification", "words")
    ours = {name for name in loaded if name.startswith(("formal.", "proofs.")) and not name.startswith(allowed)}
    assert ours == {f"formal.{name}" for name in values}
    assert not {"bridge", "neural", "torch", "z3", "sympy"} & set(loaded)


def test_the_checker_of_networks_loads_no_search_inference_or_solver():
    program = "import sys, proofs.certificate.networks.claims; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT).stdout.split()
    engines = {name for name in loaded if name.startswith(("formal.networks.", "formal.invariants", "formal.cell"))}
    assert {name.split(".")[2] for name in engines} == {"kernel"}
    assert not {"bridge", "neural", "torch", "z3", "sympy"} & set(loaded)


def test_no_guard_of_the_checker_vanishes_when_optimised():
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in (ROOT / "proofs" / "certificate").rglob("*.py")]
    assert trees
    assert not any(isinstance(node, ast.Assert) for tree in trees for node in ast.walk(tree))
