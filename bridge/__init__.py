"""sinc's Python API. These four names are public and stay; everything else in sinc is private.

>>> from bridge import verify
>>> report = verify("examples/trained.pt", activation="relu", language="dyck1")
>>> report.verdict
'refuted'
"""

from bridge._reports.counterexample import Counterexample
from bridge._reports.report import Report
from bridge._verify import verify
from formal.errors import InputError

__all__ = ["Counterexample", "InputError", "Report", "verify"]
