"""The one interface to a function of parameters, whichever engine runs it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..kernels import Floats, Ints
from .terms import Terms

NO_BATCH: Ints = np.zeros(0, np.int64)  # as `sets`, where there is only one data set
TapeArguments = tuple[int, Ints, Ints, Floats]  # the leading ones of `plugfit.kernels.run_tape`
Tape = tuple[TapeArguments, int]  # with the runs that fit in a fraction of a second


class NaturalSteps(NamedTuple):
    """For each parameter, a step over which the cost changes clearly and nearly as a parabola.

    `rises` are the largest changes within the steps. The derivatives are 0 where no parabola fits.
    """

    steps: Floats
    rises: Floats
    slopes: Floats
    curvatures: Floats

    @property
    def least_rise(self) -> float:
        """Over the parameters that have any effect."""
        return min((rise for rise in self.rises.tolist() if rise > 0), default=0.0)


class Evaluator:
    """Evaluates n terms of k parameters at m points; point i belongs to data set `sets[i]`.

    The cost is the sum of the terms, or of their squares when `squared`. Where the function
    fails, results are not finite. `points` must be a C-contiguous (m, k) array of doubles.
    A subclass writes the first six methods, or only `jacobians` if it derives from
    `plugfit_plugins.kit.evaluators.JacobianEvaluator`. The others are ways to be quicker.
    """

    squared: bool
    count: int  # n
    # It is a translation of the function: quick, with exact derivatives, and to be checked.
    compiled = False
    is_verified = False  # a translation of this structure has been seen to be right
    is_local = False  # it may be right in one region only, as an iteration cut to a fixed length is
    calls = 0  # of the function itself, so far
    precision = 1e-14  # the relative error of the derivatives
    tolerance = 0.0  # and of the values, if they come from solving equations
    smooth = False  # known to have no kinks or jumps
    linear: tuple[int, ...] = ()  # parameters that it is jointly linear in; all, if `compiled`
    row_seconds = 0.0  # about how long a term and its derivatives take, if that is known
    wants_steps = False  # its differences gain from `adopt_steps`

    def terms(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        """Shape (m, n)."""
        raise NotImplementedError

    def jacobians(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        """Shape (m, k + 1, n): the terms' derivatives by each parameter, then the terms."""
        raise NotImplementedError

    def costs(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        """Shape (m,), with inf where the function fails."""
        raise NotImplementedError

    def gradients(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        """Shape (m, k + 1): the cost's gradient, then the cost."""
        raise NotImplementedError

    def factors(
        self, points: Floats, sets: Ints = NO_BATCH, ceilings: Floats | None = None
    ) -> Floats:
        """Shape (m, k + 1, k + 1): [[R, q], [0, cost]], where J = QR and q = Qᵀr. Needs `squared`.

        R and q may be left out for a point whose cost is far above its ceiling.
        """
        raise NotImplementedError

    def expansions(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        """Shape (m, 2k + 1, k + 1): a factor as above, and under it [S, s].

        Half the cost's gradient is Rᵀq + s and half its Hessian RᵀR + S. R and q are 0 unless
        `squared`, and s is 0 if it is.
        """
        raise NotImplementedError

    def estimates(
        self, points: Floats, sets: Ints = NO_BATCH, ceilings: Floats | None = None
    ) -> tuple[Floats, float]:
        """As `factors` for one point, but R and q may be guessed from the latest factors nearby.

        Also gives about the relative error of the Jacobian: 0 if it is no guess.
        """
        return self.factors(points, sets, ceilings), 0.0

    def tape(self, name: str) -> Tape | None:
        """One of these methods in the form that a kernel can run, if it has one."""
        return None

    def sharpen(self) -> bool:
        """Spend more on each derivative from now on. False if there is nothing to gain."""
        return False

    def tighten(self, points: Floats, sets: Ints, knows_scatter: bool) -> bool:
        """Lower the `tolerance`, if it could move a fit at these points. False if it could not."""
        return False

    def reference(self, terms: Terms) -> Terms:
        """The plain function that it has to agree with."""
        return terms

    def adopt_steps(self, natural: NaturalSteps) -> None:
        """Take the steps of finite differences from these."""

    def on_rows(self, rows: Ints | slice) -> "Evaluator | None":
        """Some of one data set's terms, if each of them stands alone."""
        return None

    def suspects(self, terms: Terms, points: Floats, sets: Ints) -> Sequence[int]:
        """The points at which only a plain call of the terms can show that it is right."""
        return range(len(points))

    def extremes_suffice(self, terms: Terms) -> bool:
        """Whether a batch's suspects follow from its points, whichever data sets they belong to."""
        return False

    def template(self) -> "Template | None":
        """Itself without its data, if it can serve a repeat of this fit."""
        return None


class Template(Protocol):
    """An evaluator that waits for data."""

    def with_data(self, arrays: list[Floats]) -> Evaluator | None:
        """For the arrays of `Data.layout`. None if the function may have changed."""


def finite_or_inf(costs: Floats) -> Floats:
    """A cost that is NaN or -inf is a failure too."""
    return np.where(np.isfinite(costs), costs, np.inf)
