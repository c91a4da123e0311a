"""What one fit leaves behind, and the statistics that follow from it."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .cost import Cost, has_unknown_scatter
from .curvature import AT_LOWER, AT_UPPER, FAILED, UNDETERMINED
from .engine.jit import Floats, Ints
from .joint import members_of
from .ledger import Ledger
from .parameters import Parameters
from .part import Minimum, Part
from .protocols import Values
from .uncertainty import has_sandwich
from .verdict import Verdicts


def objections(cost: Cost, verdicts: Verdicts, sets: Ints) -> dict[str, Any]:
    """What the objectives' `checks` and `irregular` say against fits: for each flag, which."""
    found: dict[str, Any] = {}
    if verdicts.part_costs is None or verdicts.part_dofs is None:
        return found
    is_judged = (verdicts.doubts & (FAILED | UNDETERMINED)) == 0
    for place, part in enumerate(cost.parts):
        own = {}
        if hasattr(part.objective, "irregular") and verdicts.known_p_values is not None:
            is_regular = (verdicts.doubts & (AT_LOWER | AT_UPPER) == 0) & (
                verdicts.ranks < cost.count
            )
            own[part.objective.irregular] = is_regular & np.isnan(verdicts.known_p_values)
        if hasattr(part.objective, "checks"):
            minimum = Minimum(part, verdicts.points, sets, verdicts.part_costs[:, place])
            minimum.dof, minimum.roots = (
                verdicts.part_dofs[:, place],
                part.own_roots(verdicts.roots),
            )
            own |= part.objective.checks(minimum)
        for sentence, which in own.items():
            found[sentence] = found.get(sentence, False) | (is_judged & which)
    return {sentence: which for sentence, which in found.items() if which.any()}


def own_doubts(objective: Any, values: Values) -> list[str]:
    """What the objectives' `doubts` say against one fit."""
    doubters = (member for member in members_of(objective) if hasattr(member.objective, "doubts"))
    return [flag for member in doubters for flag in member.objective.doubts(member.own(values))]


def has_own_doubts(cost: Cost) -> bool:
    return any(hasattr(part.objective, "doubts") for part in cost.parts)


class Workings(NamedTuple):
    """The core's own view of a `Result`. One that was loaded has none."""

    cost: Cost
    verdicts: Verdicts
    ledger: Ledger
    options: Mapping[str, Any]

    @property
    def point(self) -> Floats:
        return self.verdicts.points[0].copy()

    @property
    def parameters(self) -> Parameters:
        """The fit's parameters, starting from the fitted point."""
        return self.cost.parameters.moved(self.point)

    def values_for(self, part: Part) -> Values:
        """The fitted values under one data set's own names."""
        return part.values(part.own_points(self.point[None])[0])

    @property
    def part_costs(self) -> list[float]:
        """Each data set's own cost, without the priors."""
        known = self.verdicts.part_costs
        return [float(self.verdicts.costs[0])] if known is None else known[0].tolist()

    @property
    def undetermined(self) -> Any:
        """The places of the free parameters that the data do not determine."""
        return np.flatnonzero(self.verdicts.marks[0] & UNDETERMINED)

    def covariance(self) -> Floats:
        covariance, unknown = self.verdicts.covariances[0].copy(), self.undetermined
        covariance[unknown] = covariance[:, unknown] = math.nan
        covariance[unknown, unknown] = math.inf
        if self.cost.kind == "cost":
            covariance[:] = math.nan
        return covariance

    def p_value(self, dof: int | None) -> float | None:
        if self.verdicts.part_costs is not None:
            known = self.verdicts.known_p_values
            return None if known is None or math.isnan(known[0]) else float(known[0])
        if not self.cost.has_residuals or self.cost.scaled or not dof:
            return None
        return float(special.chdtrc(dof, self.verdicts.costs[0]))

    def log_likelihood(self) -> float | None:
        if self.cost.kind == "cost" or has_sandwich(self.cost):
            return None
        total = 0.0
        for part, own in zip(self.cost.parts, self.part_costs, strict=True):
            if has_unknown_scatter(part):
                count = part.evaluator.count
                own = count * (math.log(2 * math.pi * own / count + 1e-300) + 1)
            for extra in ("normalization", "penalty"):
                if callable(function := getattr(part.objective, extra, None)):
                    own += float(function(self.values_for(part)))
            total += own
        return -total / 2

    def details(self) -> dict[str, Any]:
        details = dict(self.ledger.details)
        for part in self.cost.parts:
            if hasattr(part.objective, "details"):
                with np.errstate(all="ignore"):
                    own = part.objective.details(self.values_for(part))
                prefix = f"{part.label}_" if part.label else ""
                details |= {f"{prefix}{name}": value for name, value in own.items()}
        return details
