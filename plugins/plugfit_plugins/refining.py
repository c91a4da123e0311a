"""Adapt an objective to a point: finer grids, scales from the residuals, and tighter solvers."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf
from plugfit import Objective, Problem, Verdicts
from plugfit.cost import Cost, CostPart, FitSpec, Unsupported
from plugfit.fitting import MOST_REFINEMENTS
from plugfit.inputs import Joint, data_of, offers, rebuilt
from plugfit.kernels import Floats, Ints

_MOST_CHANGES = 8  # that fits of events make to the mesh they share, before they go one by one
_ASKED = 8  # fits of a batch that are asked, by plain calls, whether the objective is fine enough


def refined_at(spec: FitSpec, point: Floats) -> Objective:
    """The objective, with its grids and scales made fit for this point; itself if they are."""
    objective = spec.objective
    with contextlib.suppress(Exception):  # a model that fails here is reported by the fit itself
        if type(objective) is Joint:
            return pf.tools["uncertainty.refined_joint"](spec, point)
        for _ in range(MOST_REFINEMENTS):
            if (finer := _refined_once(objective, spec, point)) is None:
                break
            objective = finer
    return objective


def _refined_once(objective: Objective, spec: FitSpec, point: Floats) -> Objective | None:
    can = offers(objective)
    # For events it is only a rough screen of a batch, and tracing it takes longer than asking.
    if can.coarseness and not _has_events(objective):
        parameters = spec.parameters.moved(point) if spec.engine.cause else spec.parameters
        part = CostPart.of(objective, parameters, spec.engine, function=can.coarseness)
        if not 1 < part.evaluator.costs(point[None])[0] < np.inf:
            return None
    return can.refined(objective, spec.parameters.values(point)) if can.refined else None


def refined_cost(cost: Cost, problem: Problem, points: Floats, sets: Ints) -> Cost | None:
    """The cost to minimise next; None if this one suits the points. A batch shares one for all.

    Raises `Unsupported` if its fits cannot.
    """
    spec = cost.spec
    if not len(sets):
        spec = spec._replace(objective=refined_at(spec, points[0]))
    changes = 0
    for fit in _worth_asking(cost, problem.judge(points), sets) if len(sets) else ():
        own = spec.for_set(sets[fit])
        if (finer := refined_at(own, points[fit])) is not own.objective:
            spec = spec._replace(objective=rebuilt(finer, data_of(spec.objective)))
            if (changes := changes + 1) > _MOST_CHANGES and _has_events(spec.objective):
                raise Unsupported("each of its fits needs a mesh of its own")
    if spec.objective is cost.objective:
        return None
    return Cost(spec._replace(parameters=spec.parameters.moved(points[0])))


def _has_events(objective: Objective) -> bool:
    data = data_of(objective)
    return data is not None and data.y is None


def _worth_asking(cost: Cost, verdicts: Verdicts, sets: Ints) -> Ints:
    """A few of the fits that converged; and the coarsest of all, if the objective can tell."""
    part, good = cost.parts[0], np.flatnonzero(verdicts.converged)
    few = good[:: len(good) // _ASKED + 1]
    if not part.can.coarseness:
        return few
    coarseness = part.evaluator_of(part.can.coarseness).costs(
        part.own_points(verdicts.points), sets
    )
    due = np.flatnonzero((coarseness > 1) & (coarseness < np.inf))
    due = due[np.argsort(-coarseness[due], kind="stable")]
    if _has_events(cost.objective):  # each fit may have a narrow peak in another place
        return np.concatenate([due, few])
    return np.concatenate([due[:: len(due) // _ASKED + 1], np.intersect1d(few, due)])


def tightened(cost: Cost, points: Floats, sets: Ints) -> Cost | None:
    """The cost, if its solvers were too rough for fits at these points and are now less so."""
    changed = [
        part.evaluator.tighten(part.own_points(points), sets, not part.can.unknown_scatter)
        for part in cost.all_parts
        if part.evaluator.tolerance
    ]
    return cost if any(changed) else None


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "refining.refined_at": refined_at,
        "refining.refined_cost": refined_cost,
        "refining.tightened": tightened,
    }
