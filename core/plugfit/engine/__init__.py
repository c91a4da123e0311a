"""Trace a NumPy function, differentiate it and evaluate it. Knows arrays, nothing of fitting."""

from . import functions  # noqa: F401 - registers NumPy's functions with the stand-ins
from .compiled import Compiled, compile_terms, fold
from .evaluator import EPSILON, FIRST_SET, Evaluator
from .loops import Untraceable
from .plain_rows import PlainRows
from .plain_sum import PlainSum
from .recorder import Recorder
from .slope import slope
from .standin import StandIn
from .steps import natural_steps
from .sums import Sum, Summand

__all__ = [
    "EPSILON",
    "FIRST_SET",
    "Compiled",
    "Evaluator",
    "PlainRows",
    "PlainSum",
    "Recorder",
    "StandIn",
    "Sum",
    "Summand",
    "Untraceable",
    "compile_terms",
    "fold",
    "natural_steps",
    "slope",
]
