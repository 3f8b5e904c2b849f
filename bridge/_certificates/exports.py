"""The files that `sinc verify` writes beside its report."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bridge._certificates.smtlib import smtlib
from bridge._certificates.writing import certify
from bridge._cli.output import note
from bridge._readers.files import read_file
from bridge._reports.findings import Findings
from formal.cell.problem import is_one_cell_problem
from formal.errors import InputError, abridged
from formal.verdicts import Proved
from neural.files import check_writable, is_same_file, write_atomically
from proofs.certificate.parsing import parse

_MODEL_SUFFIXES = (".pt", ".pth", ".ckpt", ".bin", ".tar", ".safetensors", ".npz", ".onnx", ".keras", ".h5")


@dataclass(frozen=True)
class Exports:
    certificate: Path | None
    smtlib: Path | None

    def check(self, models: Sequence[str]) -> None:
        """Refuse before the search whatever would fail, or do harm, after it."""
        for flag, path in (("--certificate", self.certificate), ("--smtlib", self.smtlib)):
            if path is None:
                continue
            if len(models) > 1:
                raise InputError(f"{flag} takes one model, and {len(models)} are named: verify each by itself")
            if any(is_same_file(path, Path(model)) for model in models) or _is_a_model(path):
                raise InputError(f"{flag} {abridged(str(path))} would write over a model: name another file")
            check_writable(path)
        if self.certificate and self.smtlib and is_same_file(self.certificate, self.smtlib):
            raise InputError("--certificate and --smtlib name the same file: give each its own")

    def write(self, findings: Findings) -> None:
        """SMT-LIB is written only for the proof of one cell."""
        problems = self.smtlib if isinstance(findings.verdict, Proved) else None
        if problems and not is_one_cell_problem(findings.model.network, findings.specification):
            note(f"Nothing was written to {problems}: SMT-LIB is for one cell that counts brackets. Use --certificate.")
            problems = None
        if not (self.certificate or problems):
            return
        model = findings.model
        data = certify(model.network, findings.specification, findings.arithmetic, findings.verdict, model.options)
        if self.certificate:
            write_atomically(self.certificate, data)
        if problems:
            write_atomically(problems, smtlib(parse(data)))


def _is_a_model(path: Path) -> bool:
    """With the flag's own value forgotten, the first of two models stands in its place."""
    if path.suffix.lower() == ".json":
        with suppress(InputError, ValueError):
            return bool(read_file(path))
    return path.suffix.lower() in _MODEL_SUFFIXES
