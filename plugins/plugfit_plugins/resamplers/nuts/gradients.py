"""The cost with its gradient, as a tape: the engine's own, or one that calls Python."""

import ctypes
import math

import numpy as np

import plugfit as pf
from plugfit.cost import TapeArguments
from plugfit.kernels import In1, In2, IntsIn1, IntsIn2, Out3, kernel, machine_code_of

from ...engines.lanes import call_address, start_of
from ...kit.addresses import address_of_function

# Of the evaluations that fit in a fraction of a second. With fewer, one path could keep Ctrl-C
# waiting, and beside such an evaluation a call of Python costs nothing.
_FEWEST_LENT = 8
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


class Gradients:
    """For one round of the chains. Call `check` after each run of a kernel, and `settle` last.

    Attributes:
        tape: the leading arguments of `run_tape`.
        most: the evaluations after which a kernel should return.
        calls_python: then only one thread may use it.
    """

    tape: TapeArguments

    def __init__(self, problem: pf.Problem) -> None:
        self._problem = problem
        self._error: BaseException | None = None
        loan = problem.lend("gradients")
        if loan and loan[-1] >= _FEWEST_LENT:
            (self.tape, _, self.most), self.calls_python = loan, False
            return
        self._callback = _CALLBACK(self._evaluate)
        links = np.array([address_of_function(self._callback)], np.int64)
        self.tape = machine_code_of(_call_python), np.zeros((0, 0), np.int64), links, np.zeros(0)
        self.most, self.calls_python = 1, True

    def _evaluate(self, point_address: int, out_address: int) -> int:
        """An exception cannot pass through a kernel. It is kept, and the path ends at once."""
        try:
            if self._error is None:
                k = len(self._problem.names)
                point = np.array((ctypes.c_double * k).from_address(point_address))
                out = np.asarray((ctypes.c_double * (k + 1)).from_address(out_address))
                out[k], out[:k] = self._problem.cost_and_gradient(point)
        except BaseException as error:
            self._error = error
        return 0

    def check(self) -> None:
        """Raise what the user's function raised, or Ctrl-C."""
        if self._error is not None:
            raise self._error

    def settle(self, evaluations: int) -> None:
        """Count what the kernels spent. Calls through Python have counted themselves."""
        if not self.calls_python:
            self._problem.settle(evaluations, self._problem.starts[:0], np.zeros(0))


@kernel
def _call_python(
    code: IntsIn2, links: IntsIn1, constants: In1, points: In2, sets: IntsIn1, chunk: int, out: Out3
) -> None:
    out[0, 0, -1] = math.inf
    call_address(links[0], (start_of(points), start_of(out)))
