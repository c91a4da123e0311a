"""A fit's full likelihood, with the scatters that it has estimated."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf
from plugfit import Objective
from plugfit.cost import Cost, CostPart
from plugfit.inputs import ScatterPrior, members_of
from plugfit.results import Solution

from .thresholds import rise


def variances(solution: Solution, unbiased: bool) -> dict[CostPart, float]:
    """Of each data set whose scatter is unknown: by maximum likelihood, or unbiased."""
    cost, verdicts, found = solution.cost, solution.verdicts, dict[CostPart, float]()
    counts = np.array([part.evaluator.count for part in cost.parts], float)
    if unbiased and verdicts.part_dofs is not None:
        counts = verdicts.part_dofs[0]
    elif unbiased:
        counts -= verdicts.ranks[0]
    own = dict(zip(cost.parts, zip(solution.part_costs, counts.tolist(), strict=True), strict=True))
    for parts, prior in [(cost.parts, ScatterPrior())] if cost.scaled else cost.noise_groups:
        squares, count = (sum(column) for column in zip(*map(own.get, parts), strict=True))
        variance = (squares + prior.squares) / (count + prior.dof or math.nan) + 1e-300
        found |= dict.fromkeys(parts, variance)
    return found


def estimated_scatters(cost: Cost) -> int:
    """How many there are in effect. Data sets that share theirs in part count in part."""
    groups = cost.noise_groups
    if len(groups) < 2:
        return len(groups) + cost.scaled
    counts = np.array([parts[0].evaluator.count for parts, _ in groups])
    own_shares = counts / (counts + [prior.dof for _, prior in groups])
    return round(1 + (len(groups) - 1) * own_shares.mean())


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


def datasets(solution: Solution) -> list[tuple[Objective, dict[str, Any]]]:
    """Each data set's objective, with its estimated scatter to simulate with, and its values."""
    cost = solution.cost
    values = cost.parameters.values(solution.point)
    estimated = variances(solution, unbiased=True) if len(cost.parts) > 1 else {}
    found = []
    for member, part in zip(members_of(cost.objective), cost.parts, strict=True):
        objective = member.objective
        if part in estimated and part.can.with_scale:
            objective = part.can.with_scale(objective, math.sqrt(estimated[part]))
        found.append((objective, member.own(values)))
    return found


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "likelihood.datasets": datasets,
        "likelihood.estimated_scatters": estimated_scatters,
        "likelihood.log_likelihood": log_likelihood,
        "likelihood.rise": rise,
    }
