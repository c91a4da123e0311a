"""For plugin authors who want a compiled inner loop: the decorators that plugfit's own use.

    @kernel
    def largest(values: In1) -> float: ...

A kernel is compiled on its first call and cached on disk. Its arguments are annotated `int`,
`float`, `bool`, or with the array types here. Functions that only kernels call take `@helper`.
"""

from .engine.evaluator import EPSILON
from .engine.jit import (
    Floats,
    In1,
    In2,
    In3,
    Ints,
    IntsIn1,
    IntsIn2,
    IntsOut1,
    IntsOut2,
    Out1,
    Out2,
    Out3,
    helper,
    kernel,
)
from .engine.memory import borrow, give_back
from .engine.portal import run_tape
from .engine.triangles import column_norms, copy_factor, drop_column, rotate_in

__all__ = [
    "EPSILON",
    "Floats",
    "In1",
    "In2",
    "In3",
    "Ints",
    "IntsIn1",
    "IntsIn2",
    "IntsOut1",
    "IntsOut2",
    "Out1",
    "Out2",
    "Out3",
    "borrow",
    "column_norms",
    "copy_factor",
    "drop_column",
    "give_back",
    "helper",
    "kernel",
    "rotate_in",
    "run_tape",
]
