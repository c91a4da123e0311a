"""Adapt an objective to a point: finer grids, and scales that are estimated from the residuals."""

import contextlib

import numpy as np

from ..cost.part import CostPart
from ..cost.total import Cost, FitSpec
from ..inputs.joint import Joint, members_of, offers
from ..inputs.objective import data_of, rebuilt
from ..kernels import Floats, Ints
from ..optimizing.problem import Problem
from ..protocols import Objective
from ..registry.lookup import tools
from ..verdict.verdicts import Verdicts

MOST_REFINEMENTS = 40
_ASKED = 8  # fits of a batch that are asked, by plain calls, whether the objective is fine enough


def may_refine(objective: Objective) -> bool:
    """Whether it has anything to adapt."""
    if type(objective) is not Joint:
        return offers(objective).refined is not None
    return objective.can_share_scatter or any(may_refine(m.objective) for m in objective.members)


def refined_at(spec: FitSpec, point: Floats) -> Objective:
    """The objective, with its grids and scales made fit for this point; itself if they are."""
    objective = spec.objective
    with contextlib.suppress(Exception):  # a model that fails here is reported by the fit itself
        if type(objective) is Joint:
            return tools["uncertainty.refined_joint"](spec, point)
        for _ in range(MOST_REFINEMENTS):
            if (finer := _refined_once(objective, spec, point)) is None:
                break
            objective = finer
    return objective


def _refined_once(objective: Objective, spec: FitSpec, point: Floats) -> Objective | None:
    can, member = offers(objective), members_of(objective)[0]
    if can.coarseness:
        parameters = spec.parameters.moved(point) if spec.engine.cause else spec.parameters
        part = CostPart.of(member, parameters, spec.engine, function=can.coarseness)
        if not 1 < part.evaluator.costs(point[None])[0] < np.inf:
            return None
    return can.refined(objective, spec.parameters.values(point)) if can.refined else None


def refined_cost(cost: Cost, problem: Problem, points: Floats, sets: Ints) -> Cost | None:
    """The cost to minimise next; None if this one suits the points. A batch shares one for all."""
    spec = cost.spec
    if not len(sets):
        spec = spec._replace(objective=refined_at(spec, points[0]))
    for fit in _worth_asking(cost, problem.judge(points), sets) if len(sets) else ():
        own = spec.for_set(sets[fit])
        if (finer := refined_at(own, points[fit])) is not own.objective:
            spec = spec._replace(objective=rebuilt(finer, data_of(spec.objective)))
    if spec.objective is cost.objective:
        return None
    return Cost(spec._replace(parameters=spec.parameters.moved(points[0])))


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
    return np.concatenate([due[:: len(due) // _ASKED + 1], np.intersect1d(few, due)])
