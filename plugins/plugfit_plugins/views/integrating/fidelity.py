"""Whether the cost that was fitted holds where the evidence needs it, far from the fit.

A quadrature that suits a peak at its fitted place can miss it at another, and a recording of the
model may hold in one region only.
"""

import math
from typing import NamedTuple

import numpy as np

import plugfit as pf
from plugfit.cost import Cost, FitSpec, engine_named
from plugfit.inputs import members_of, offers
from plugfit.kernels import Floats

_SLIGHT = 2e-3  # in ln L
_ENOUGH_IN_A_ROW = 8, 64  # points that need no change: without anything to refine, and with
_FAR_OFF = 20.0  # in ln L; such a point counts as that, lest one alone decide the mean


class Checked(NamedTuple):
    """Attributes:
    cost: one that suits all the points; the same one, if that did.
    bias: about how far the old one would have moved ln Z, if they are draws of the posterior.
    """

    cost: Cost
    bias: float


def can_refine(cost: Cost) -> bool:
    """Whether some data set has a grid that is adapted to the parameters."""
    return any(offers(member.objective).refined for member in members_of(cost.objective))


def checked(cost: Cost, points: Floats, costs: Floats) -> Checked:
    """Compare the `costs` at these points, which leave out the priors, with the plain function's
    on a grid that suits each. It stops once many in a row have agreed."""
    spec, gaps, in_a_row = cost.spec, [], 0
    for point, known in zip(points, costs.tolist(), strict=True):
        finer = spec._replace(objective=pf.tools["refining.refined_at"](spec, point))
        exact = _plain_cost(cost, finer, point)
        gaps.append(_gap(known, exact))
        is_due = finer.objective is not spec.objective
        if is_due and abs(_gap(_plain_cost(cost, spec, point), exact)) > _SLIGHT:
            spec, in_a_row = finer, 0
        elif (in_a_row := in_a_row + 1) == _ENOUGH_IN_A_ROW[can_refine(cost)]:
            break
    bias = float(np.mean(np.abs(gaps))) if gaps else 0.0
    if spec.objective is not cost.objective:
        return Checked(Cost(spec), bias)
    if bias > _FAR_OFF * _SLIGHT and cost.evaluator.compiled:
        return Checked(Cost(spec._replace(engine=engine_named("python"))), bias)
    return Checked(cost, bias)


def _gap(cost: float, exact: float) -> float:
    """In ln L."""
    return 0.0 if cost == exact else float(np.clip((exact - cost) / 2, -_FAR_OFF, _FAR_OFF))


def _plain_cost(cost: Cost, spec: FitSpec, point: Floats) -> float:
    """That of the data sets, with the objectives of this spec in place of the cost's own."""
    total = 0.0
    for part, member in zip(cost.parts, members_of(spec.objective), strict=True):
        terms, own = part.terms._replace(objective=member.objective), part.own_points(point)
        if (found := part.evaluator.reference(terms)(own)) is None:
            return math.inf
        total += float(found @ found if terms.squared else found.sum())
        if penalty := offers(member.objective).penalty:
            total += float(np.sum(penalty(member.objective, terms.values(own))))
    return total if math.isfinite(total) else math.inf
