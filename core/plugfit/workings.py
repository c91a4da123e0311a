"""What one fit leaves behind, and the statistics that follow from it."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .cost import Cost, has_unknown_scatter
from .curvature import AT_LOWER, AT_UPPER, FAILED, UNDETERMINED
from .engine.jit import Floats
from .ledger import Ledger
from .parameters import Parameters
from .part import Part
from .protocols import Values
from .verdict import Verdicts


def irregular(cost: Cost, verdicts: Verdicts) -> Any:
    """Which fits end where their objective knows that its approximations fail."""
    p_values = verdicts.known_p_values
    if p_values is None or not any(hasattr(part.objective, "irregular") for part in cost.parts):
        return np.zeros(len(verdicts.points), bool)
    is_explained = verdicts.doubts & (AT_LOWER | AT_UPPER | FAILED | UNDETERMINED) != 0
    return ~is_explained & (verdicts.ranks < cost.count) & np.isnan(p_values)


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
        if self.cost.kind == "cost" or self.verdicts.plain_covariances is not None:
            return None
        total = 0.0
        for part, own in zip(self.cost.parts, self.part_costs, strict=True):
            if has_unknown_scatter(part):
                count = part.evaluator.count
                own = count * (math.log(2 * math.pi * own / count + 1e-300) + 1)
            for extra in ("normalization", "penalty"):
                if function := getattr(part.objective, extra, None):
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
