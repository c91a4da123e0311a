"""Trace a NumPy function, differentiate it and evaluate it. Knows arrays, nothing of fitting."""

from .compiled import Compiled, compile_terms, fold
from .evaluator import EPSILON, FIRST_SET, Evaluator
from .functions import slope
from .loops import Untraceable
from .plain_rows import PlainRows
from .plain_sum import PlainSum
from .recorder import Recorder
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
