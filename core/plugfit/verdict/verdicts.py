"""What is known about some points: the record that each stage of the verdict adds to."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..kernels import Floats, In3, Ints, Out2, kernel
from ..protocols import Bools
from .curvature import COST, DIRECTION, DISTANCE, MARKS, RANK, SUMMARY, UNIT, WIDTHS
from .doubts import TOO_HIGH, UNCONVERGED, UNDETERMINED


@kernel
def _write_errors(tables: In3, errors: Out2) -> None:
    for item in range(len(tables)):
        table, k = tables[item], errors.shape[1]
        for j in range(k):
            variance = 0.0
            for row in range(k):
                variance += table[row, j] ** 2
            errors[item, j] = (
                math.inf if int(table[MARKS, j]) & UNDETERMINED else math.sqrt(variance)
            )


class Verdicts:
    """For m points of k parameters, with the points along the first axis of every array.

    Attributes:
        points: those that were judged.
        doubts: the bits of `plugfit.verdict.DOUBTS` that each has.
        objections: for each flag that has a sentence and no bit, which points have it.
    """

    objections: Mapping[str, Bools] = {}
    is_constrained = False  # by an optimizer; then no probe of the cost may leave the point
    binding: tuple[str, ...] = ()  # the flags of the constraints that bind, for a single fit
    has_valleys = False  # too narrow for the Hessian, so their curvature is from differences
    patterned: Bools | None = None  # where the residuals are plainly not noise, if anywhere
    # Set only where the curvature alone does not give the errors.
    known_p_values: Floats | None = None
    known_dofs: Floats | None = None  # of Student's t, for each parameter
    plain_roots: Floats | None = None  # from the curvature alone
    part_costs: Floats | None = None  # of each data set
    part_dofs: Floats | None = None

    def __init__(self, points: Floats) -> None:
        count, k = points.shape
        self.points, self.k, self.doubts = points, k, np.empty(count, np.int64)
        self.table = np.zeros((count, 2 * k + 4, max(k, 4)))  # laid out in `curvature`

    @property
    def roots(self) -> Floats:
        """Matrices W with WᵀW the covariance."""
        return self.table[:, : self.k, : self.k]

    @property
    def flat(self) -> Floats:
        """The directions that the derivatives showed to be undetermined, as rows."""
        return self.table[:, self.k : 2 * self.k, : self.k]

    @property
    def undetermined_directions(self) -> Floats:
        """Those, made to agree with the `marks`, which later stages may have changed."""
        is_lost = (self.marks & UNDETERMINED) != 0
        flat = self.flat * is_lost[:, None, :]
        return flat + (is_lost & ~flat.any(axis=1))[..., None] * np.eye(self.k)

    @property
    def directions(self) -> Floats:
        """A step towards the minimum."""
        return self.table[:, DIRECTION, : self.k]

    @property
    def marks(self) -> Ints:
        """Each parameter's own bits. It is a copy: assign to it whole."""
        return self.table[:, MARKS, : self.k].astype(np.int64)

    @marks.setter
    def marks(self, marks: Ints) -> None:
        self.table[:, MARKS, : self.k] = marks

    @property
    def widths(self) -> Floats:
        """Each parameter's error with the others held."""
        return self.table[:, WIDTHS, : self.k]

    @property
    def costs(self) -> Floats:
        """The cost at each point; inf where it fails."""
        return self.table[:, SUMMARY, COST]

    @property
    def distances(self) -> Floats:
        """The root of the fall in cost that is left."""
        return self.table[:, SUMMARY, DISTANCE]

    @property
    def ranks(self) -> Floats:
        """How many parameters, or combinations of them, are determined."""
        return self.table[:, SUMMARY, RANK]

    @property
    def units(self) -> Floats:
        """The rise in cost that one error is worth."""
        return self.table[:, SUMMARY, UNIT]

    @property
    def has_doubts(self) -> bool:
        """Whether any point has any."""
        return bool(self.doubts.item() if len(self.doubts) == 1 else self.doubts.any())

    @property
    def are_all_ok(self) -> bool:
        """Whether there is no reason to look for a better point."""
        return self.patterned is None and not self.has_doubts

    @property
    def converged(self) -> Bools:
        """Whether each point is a minimum."""
        return (self.doubts & UNCONVERGED) == 0

    @property
    def undetermined(self) -> Bools:
        """Whether some parameter has no finite error."""
        return (self.doubts & UNDETERMINED) != 0

    @property
    def misfit(self) -> Bools:
        """Whether the cost is too high for the stated errors or, without them, the residuals are
        plainly not noise."""
        is_too_high = (self.doubts & TOO_HIGH) != 0
        return is_too_high if self.patterned is None else is_too_high | self.patterned

    @property
    def errors(self) -> Floats:
        """Each parameter's standard error; inf if it is undetermined."""
        errors = np.empty(self.points.shape)
        _write_errors(self.table, errors)
        return errors

    def updated(self, rows: Ints, others: "Verdicts") -> "Verdicts":
        """A copy in which these rows have the others' verdicts."""

        def merged(mine: Any, theirs: Any) -> Any:
            if mine is None and theirs is None:
                return None
            both = np.zeros(len(self.points), bool) if mine is None else mine.copy()
            both[rows] = False if theirs is None else theirs
            return both

        new = copy.copy(self)
        for name, array in vars(self).items():
            if isinstance(array, np.ndarray):
                vars(new)[name] = merged(array, vars(others).get(name))
        patterned = merged(self.patterned, others.patterned)
        new.patterned = patterned if patterned is not None and patterned.any() else None
        new.objections = {
            sentence: merged(self.objections.get(sentence), others.objections.get(sentence))
            for sentence in {**self.objections, **others.objections}
        }
        return new
