"""A natural length for each parameter, so that units never matter to a search or a verdict."""

from collections.abc import Callable
from typing import Any

import plugfit as pf
from plugfit.cost import NaturalSteps

from .bare import bare_scales, bare_unit, cut_to_size
from .search import natural_steps, shortened


def at_start(
    problem: pf.Problem, cost: float, known: NaturalSteps | None, unit: float
) -> NaturalSteps:
    """For a problem whose start has this cost. A restart begins from the steps that are `known`.

    `unit` is a change in cost that matters, or 0 if unknown.
    """
    start, limits = problem.start, (problem.lower, problem.upper)
    if known is None:
        return shortened(natural_steps(problem.costs, start, cost, *limits, unit), cost, unit)
    first = known.steps
    if problem.objective.kind == "cost":
        first = cut_to_size(problem.costs, start, cost, first, *limits)
    return natural_steps(problem.costs, start, cost, *limits, unit, first)


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "scales.at_start": at_start,
        "scales.bare_scales": bare_scales,
        "scales.bare_unit": bare_unit,
        "scales.natural_steps": natural_steps,
    }
