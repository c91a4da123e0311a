"""What the verdict must do for a cost. It depends on the kind of fit, and not on the data."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from scipy import special

from ..cost.total import Cost
from ..inputs.capabilities import ModelCapabilities
from ..inputs.objective import model_of
from ..registry.discovery import plugins
from .checks import Check, FitKind, checks_for

IMPOSSIBLE = 1e-6  # a p-value, in either tail
ANY_COST = (-math.inf, math.inf)


class Plan(NamedTuple):
    """Worked out once for a cost, and kept for repeats of its fit."""

    has_own_statistics: bool  # the cost's curvature and value alone do not give them
    believable: tuple[float, float]  # the range of the cost, if it is χ²
    trusts_derivatives: bool  # as long as they find a minimum
    checks: Sequence[Check]


def plan_for(cost: Cost) -> Plan:
    """Ask the cost's parts, and each registered check."""
    first, evaluator = cost.parts[0], cost.evaluator
    if cost.spec.needs_errors:
        is_weighted = "weights" in first.terms.batch
        is_own = not cost.is_one_part or is_weighted or first.can.has_own_statistics
    else:  # but at a kink, errors are needed to judge convergence
        is_own = any(part.can.has_kinks for part in cost.parts)
    is_chi2 = cost.has_residuals and cost.spec.needs_errors and not (is_own or cost.scaled)
    is_probed = any(ModelCapabilities(model_of(part.objective)).probed for part in cost.parts)
    form = cost.is_bare, cost.is_robust, evaluator.squared, is_chi2
    kind = FitKind(cost.parameters.names, cost.spec.needs_errors, *form, is_probed)
    return Plan(
        has_own_statistics=is_own,
        believable=believable_chi2(cost.count - cost.k) if is_chi2 else ANY_COST,
        trusts_derivatives=not cost.is_bare and (evaluator.squared or evaluator.smooth),
        checks=checks_for(kind, plugins.changes),
    )


@functools.lru_cache(maxsize=256)
def believable_chi2(dof: int) -> tuple[float, float]:
    """The range outside which the stated errors cannot be right."""
    least, greatest = special.chdtri(dof, [1 - IMPOSSIBLE, IMPOSSIBLE]).tolist()
    return (least, greatest) if dof > 0 else ANY_COST
