"""The one interface to a function of parameters, whether it runs as a tape or as Python."""

import numpy as np

from .jit import Floats, Ints

FIRST_SET: Ints = np.zeros(0, np.int64)  # as `sets`: every point belongs to data set 0
Tape = tuple[tuple[int, Ints, Ints, Floats], int]  # for `run_tape`; runs that take a moment
EPSILON = float(np.finfo(float).eps)


class Evaluator:
    """Evaluates n terms of k parameters at m points; point i belongs to data set `sets[i]`.

    The cost is the sum of the terms, or of their squares when `squared`. Where the function
    fails, results are not finite. `points` must be a C-contiguous (m, k) array of doubles.
    """

    squared: bool
    count: int  # n
    cause: str | None = None  # why the function is not compiled
    calls = 0  # plain calls so far
    precision = 1e-14  # the relative error of the derivatives
    smooth = True  # known to have no kinks or jumps
    linear: tuple[int, ...] = ()  # parameters that the terms are known to be jointly linear in

    def terms(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        """Shape (m, n)."""
        raise NotImplementedError

    def jacobians(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        """Shape (m, k + 1, n): the terms' derivatives by each parameter, then the terms."""
        raise NotImplementedError

    def costs(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        """Shape (m,), with inf where the function fails."""
        raise NotImplementedError

    def gradients(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        """Shape (m, k + 1): the cost's gradient, then the cost."""
        raise NotImplementedError

    def factors(
        self, points: Floats, sets: Ints = FIRST_SET, ceilings: Floats | None = None
    ) -> Floats:
        """Shape (m, k + 1, k + 1): [[R, q], [0, cost]], where J = QR and q = Qᵀr. Needs `squared`.

        R and q may be left out for a point whose cost is far above its ceiling.
        """
        raise NotImplementedError

    def expansions(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        """Shape (m, 2k + 1, k + 1): a factor as above, and under it [S, s].

        Half the cost's gradient is Rᵀq + s and half its Hessian RᵀR + S. R and q are 0 unless
        `squared`, and s is 0 if it is.
        """
        raise NotImplementedError

    def tape(self, name: str) -> Tape | None:
        """One of these methods in the form that a kernel can run, if it has one."""
        return None

    def sharpen(self) -> bool:
        """Spend more on each derivative from now on. False if there is nothing to gain."""
        return False


def finite_or_inf(costs: Floats) -> Floats:
    return np.where(np.isfinite(costs), costs, np.inf)
