"""For plugin authors who want a compiled inner loop: the decorators that plugfit's own use.

    @kernel
    def largest(values: In1) -> float: ...

A kernel is compiled on its first call and cached on disk. Its arguments are annotated `int`,
`float`, `bool`, or with the array types here. Functions that only kernels call take `@helper`.
"""

from ..protocols import Bools, Floats, Ints
from . import threads
from .jit import (
    EPSILON,
    In1,
    In2,
    In3,
    IntsIn1,
    IntsIn2,
    IntsOut1,
    IntsOut2,
    Out1,
    Out2,
    Out3,
    helper,
    inlined,
    kernel,
    machine_code_of,
    signature_of,
    summing_kernel,
)
from .memory import borrow, copy_into, give_back
from .tapes import run_tape
from .triangles import absorb, column_norms, copy_factor, dot, drop_column, factorize, rotate_in
