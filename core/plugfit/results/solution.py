"""What `solve` leaves behind, for one fit or many. A `Result` is read from it."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..cost.agreement import has_changed
from ..cost.part import CostPart
from ..cost.total import Cost, FitSpec
from ..errors import InputError
from ..inputs.objective import data_of
from ..kernels import Floats, Ints
from ..optimizing.run_state import STOP_FLAGS, RunState
from ..protocols import Bools, Values
from ..registry.lookup import tools
from ..verdict.curvature import NEAR
from ..verdict.doubts import Evidence, sentences
from ..verdict.verdicts import Verdicts
from .covariance import Covariance

CHANGED = (
    "The function no longer gives what it gave in the fit: something that it reads has changed, "
    "such as a loop variable or a global. Bind that value, as functools.partial does, or fit again."
)


class Solution(NamedTuple):
    """The points that m fits ended at, with all that is known about them.

    Attributes:
        sets: each fit's data set, in a batch.
        objections: for each flag of a check's or an objective's own, the fits that have it.
    """

    cost: Cost
    verdicts: Verdicts
    run: RunState
    sets: Ints
    objections: Mapping[str, Bools]

    def noise_dofs(self) -> Floats:
        """For each fit and parameter, the degrees of freedom of the noise estimate in its error."""
        cost, verdicts = self.cost, self.verdicts
        if verdicts.known_dofs is not None:
            return verdicts.known_dofs
        known = verdicts.part_dofs
        dofs = cost.count - verdicts.ranks if known is None else known[:, 0]
        return np.full(verdicts.points.shape, dofs[:, None] if cost.scaled else math.inf)

    def interval_dofs(self) -> Floats:
        """Those of Student's t for symmetric intervals, which allow for a skew likelihood too."""
        return np.minimum(self.noise_dofs(), tools["uncertainty.skew_dofs"](self))

    def covariance(self) -> Covariance:
        """What errors are propagated from."""
        verdicts = self.verdicts
        roots = verdicts.roots * math.nan if self.cost.is_bare else verdicts.roots
        return Covariance(roots, verdicts.undetermined_directions)

    # The rest is about the first fit, which outside a batch is the only one.

    @property
    def point(self) -> Floats:
        """A copy of the fitted vector."""
        return self.verdicts.points[0].copy()

    @property
    def spec(self) -> FitSpec:
        """The same fit, starting from its answer."""
        return self.cost.spec._replace(parameters=self.cost.parameters.moved(self.point))

    @property
    def part_costs(self) -> list[float]:
        """Each data set's own cost, without the priors."""
        known = self.verdicts.part_costs
        return [float(self.verdicts.costs[0])] if known is None else known[0].tolist()

    def values_for(self, part: CostPart) -> Values:
        """The fitted values under one data set's own names."""
        return part.terms.values(part.own_points(self.point))

    def has_changed(self) -> bool:
        """Whether the user's function no longer gives what it gave in the fit."""
        with np.errstate(all="ignore"):
            is_finite = math.isfinite(self.verdicts.costs[0])
            return is_finite and has_changed(self.cost, self.point, self.part_costs)

    def require_unchanged(self) -> None:
        """Call this before calling the user's function again."""
        if self.has_changed():
            raise InputError(CHANGED)

    def flags(self, goodness: str) -> tuple[str, ...]:
        """Each doubt as a sentence. `goodness` reads like "χ² = 30 for 3 degrees of freedom"."""
        cost, verdicts, run = self.cost, self.verdicts, self.run
        errors = float(verdicts.distances[0]) / math.sqrt(verdicts.units[0] or math.inf)
        is_known = not cost.is_bare and NEAR < errors < math.inf
        position = f"about {errors:.2g} errors from a minimum" if is_known else "not at a minimum"
        evidence = Evidence(
            cost.parameters, verdicts.marks[0], not cost.is_bare, position, goodness
        )
        stop = [STOP_FLAGS[run.stopped]] if run.stopped else []
        own = dict.fromkeys([*verdicts.binding, *run.flags, *self.objections])
        return (*stop, *sentences(int(verdicts.doubts[0]), evidence), *own)

    def details(self) -> dict[str, Any]:
        """What the optimizers have kept, and the objectives' own results."""
        details = dict(self.run.details)
        if any(part.can.details for part in self.cost.parts):
            self.require_unchanged()
        for part in self.cost.parts:
            if part.can.details:
                with np.errstate(all="ignore"):
                    own = part.can.details(part.objective, self.values_for(part))
                prefix = f"{part.terms.label}_" if part.terms.label else ""
                details |= {prefix + name: _laid_out(value, part) for name, value in own.items()}
        return details


def _laid_out(detail: Any, part: CostPart) -> Any:
    """A value for each point lines up with the y that was given, with NaN where it has none."""
    data = data_of(part.objective)
    if data is None or data.whole is None or not isinstance(detail, np.ndarray):
        return detail
    return data.whole.spread(detail) if detail.shape[-1:] == data.whole.rows.shape else detail
