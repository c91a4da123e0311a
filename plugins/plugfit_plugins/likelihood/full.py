"""The log-likelihood with all its constants, as AIC, BIC and likelihood ratios need it."""

import math

from plugfit.results import Solution

from .scatters import variances


def log_likelihood(solution: Solution) -> float | None:
    """The full ln L, constants in and priors out; None for a cost that is no likelihood."""
    cost = solution.cost
    if cost.is_bare or cost.is_robust:
        return None
    if cost.penalties:
        solution.require_unchanged()
    total, fitted_variances = 0.0, variances(solution, unbiased=False)
    for part, own in zip(cost.parts, solution.part_costs, strict=True):
        if (variance := fitted_variances.get(part)) is not None:
            own = own / variance + part.evaluator.count * math.log(2 * math.pi * variance)
        for extra in filter(None, (part.can.normalization, part.can.penalty)):
            own += float(extra(part.objective, solution.values_for(part)))
        total += own
    return -total / 2
