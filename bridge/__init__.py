"""sinc's Python API. These five names are public and stay; everything else in sinc is private.

>>> from bridge import verify
>>> report = verify("examples/trained.pt", activation="relu", language="dyck1")
>>> report.verdict
'refuted'
"""

from bridge._reports.counterexample import Counterexample
from bridge._reports.report import Report
from bridge._verify import verify
from formal.errors import InputError
from neural.regulariser import cic_loss

__all__ = ["Counterexample", "InputError", "Report", "cic_loss", "verify"]
