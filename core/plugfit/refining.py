"""Adapt an objective to a point: finer grids, and scales that are estimated from the residuals."""

import contextlib
from typing import Any

import numpy as np

from . import pooling
from .engine.jit import Floats
from .joint import Joint
from .parameters import Parameters
from .part import Part
from .propagation import all_free

MOST_REFINEMENTS = 40


def may_refine(objective: Any) -> bool:
    if type(objective) is not Joint:
        return bool(getattr(objective, "refined", None))
    is_pooling = pooling.is_moderated(objective) or pooling.scales_together(objective)
    return is_pooling or any(may_refine(member.objective) for member in objective.members)


def refined_at(
    objective: Any, parameters: Parameters, point: Floats, cause: str | None = None
) -> Any:
    """The objective, with its grids and scales made fit for this point; itself if they are."""
    with contextlib.suppress(Exception):  # a model that fails here is reported by the fit itself
        if type(objective) is Joint:
            return _refined_joint(objective, parameters, point, cause)
        for _ in range(MOST_REFINEMENTS):
            if (better := _refined_once(objective, parameters, point, cause)) is None:
                break
            objective = better
    return objective


def _refined_joint(joint: Joint, parameters: Parameters, point: Floats, cause: str | None) -> Joint:
    values, members = parameters.values(point), list(joint.members)
    are_scaled_together = pooling.scales_together(joint)
    for place, member in enumerate(members):
        if are_scaled_together and getattr(member.objective, "lacks_scale", False):
            continue
        if may_refine(member.objective):
            own = all_free(member.own(values))
            members[place] = member._replace(
                objective=refined_at(member.objective, own, own.start, cause)
            )
    if any(a.objective is not b.objective for a, b in zip(members, joint.members, strict=True)):
        joint = joint.with_members(members)
    if pooling.is_moderated(joint):
        joint = pooling.with_scatter_priors(joint, parameters, values) or joint
    return pooling.with_robust_scales(joint, parameters, values) or joint


def coarseness_of(objective: Any, values: Any) -> Any:
    return objective.coarseness(values)


def _refined_once(objective: Any, parameters: Parameters, point: Floats, cause: str | None) -> Any:
    if hasattr(objective, "coarseness"):
        own = parameters.moved(point) if cause else parameters
        part = Part(objective, own, {}, cause, function=coarseness_of)
        if not 1 < part.evaluator.costs(point[None])[0] < np.inf:
            return None
    return objective.refined(parameters.values(point))
