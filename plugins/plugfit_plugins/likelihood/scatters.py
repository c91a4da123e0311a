"""The scatters that a fit has estimated, for its data sets without stated errors."""

import math
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.cost import Cost, CostPart
from plugfit.inputs import ScatterPrior, members_of
from plugfit.kernels import Floats
from plugfit.results import Solution


def variances(solution: Solution, unbiased: bool) -> dict[CostPart, float]:
    """Of each data set whose scatter is unknown: by maximum likelihood, or unbiased."""
    cost, verdicts, found = solution.cost, solution.verdicts, dict[CostPart, float]()
    counts = np.array([part.evaluator.count for part in cost.parts], float)
    if unbiased and verdicts.part_dofs is not None:
        counts = verdicts.part_dofs[0]
    elif unbiased:
        counts -= verdicts.ranks[0]
    squares_of = dict(zip(cost.parts, solution.part_costs, strict=True))
    count_of = dict(zip(cost.parts, counts.tolist(), strict=True))
    for parts, prior in [(cost.parts, ScatterPrior())] if cost.scaled else cost.noise_groups:
        squares = sum(squares_of[part] for part in parts)
        count = sum(count_of[part] for part in parts)
        variance = (squares + prior.squares) / (count + prior.dof or math.nan) + 1e-300
        found |= dict.fromkeys(parts, variance)
    return found


def estimated_scatters(cost: Cost) -> int:
    """How many there are in effect. Data sets that share theirs in part count in part."""
    groups = cost.noise_groups
    if len(groups) < 2:
        return len(groups) + cost.scaled
    counts = np.array([parts[0].evaluator.count for parts, _ in groups])
    return scatters_in_effect(counts, np.array([prior.dof for _, prior in groups]))


def scatters_in_effect(counts: Floats, borrowed: Floats) -> int:
    """For data sets of so many points, which have borrowed so many degrees of freedom."""
    return round(1 + (len(counts) - 1) * np.mean(counts / (counts + borrowed)))


def datasets(solution: Solution) -> list[tuple[pf.Objective, dict[str, Any]]]:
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
