"""See whether one fit's model contains another's."""

import operator
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.cost import CostPart, FitSpec
from plugfit.fitting import solve_single
from plugfit.inputs import (
    Joint,
    data_of,
    elements,
    members_of,
    model_of,
    offers,
    rebuilt,
    with_members,
)
from plugfit.kernels import Floats
from plugfit.verdict import AT_BOUND, UNDETERMINED

from ..constraints.exploring import without_walls
from . import matching
from .matching import SAME_COST

_EXACT = 1e-10  # of the real data's cost: a match to a curve that is exact but for convergence
_ERRORS = operator.attrgetter("sigma", "sigma_x", "rho", "covariance")


class Nesting(NamedTuple):
    """Where the richer model is the simpler one.

    Attributes:
        point: the richer fit's parameters there.
        bounds: how many of its bounds and constraints are met there.
        is_degenerate: some parameter is undefined there, as a peak's position is without a height.
    """

    point: Floats
    bounds: int
    is_degenerate: bool

    @property
    def is_regular(self) -> bool:
        """Whether the likelihood ratio follows χ²."""
        return not (self.bounds or self.is_degenerate)


def embedded(small: pf.Result, large: pf.Result) -> Nesting | None:
    """None if the richer model is nowhere the simpler one."""
    simple, rich = small.solution.cost, large.solution.cost
    if _scatter_option(simple.objective) != _scatter_option(rich.objective):
        return None
    with np.errstate(all="ignore"):
        if all(map(_is_curve, (*simple.parts, *rich.parts))):
            return _by_curve(small, large)
        if simple.scaled and all(part.can.noise_at for part in rich.parts):
            return _as_constant_noise(small, large)
        point = _by_name(small, large)
        if point is None and matching.has_rows(large):
            point = matching.by_rows(small, large, _starts(small, large))
        elif point is None:
            point = matching.by_substitution(small, large)
        if point is None:
            return None
        return Nesting(point, _bounds_met(large, point), matching.is_degenerate(large, point))


def _is_curve(part: CostPart) -> bool:
    """Whether it is a sum of squares that vanishes if y is replaced by the model's curve."""
    if not part.terms.squared or model_of(part.objective) is None:
        return False
    return part.objective.data.per_row.keys() <= {"y", "sigma", "sigma_x", "rho"}


def _bounds_met(result: pf.Result, point: Floats) -> int:
    return int(np.count_nonzero(point == result.solution.cost.parameters.limits))


def _judged(result: pf.Result, point: Floats) -> Nesting:
    """By the verdict at that point. A term of a noise formula may be at 0 without any doubt."""
    doubts = int(without_walls(result).problem.judge(point[None]).doubts[0])
    bounds = max(_bounds_met(result, point), bool(doubts & AT_BOUND))
    return Nesting(point, bounds, bool(doubts & UNDETERMINED))


def _as_constant_noise(small: pf.Result, large: pf.Result) -> Nesting | None:
    """A noise formula contains one unknown σ if it gives the same likelihood with one of its
    parameters at that σ, or at its square, and the others at 0."""
    rich, variance = large.solution.cost, small.cost / small.points
    wanted = small.points * (1 + np.log(variance))
    for name in rich.parts[0].can.noise_parameters:
        for value in (np.sqrt(variance), variance) if name in large.names else ():
            point = _translated(small, large, small.x)
            point[large.place(name)] = value
            point = rich.parameters.clip(point)
            if abs(_deviance(large, point) - wanted) < SAME_COST:
                return _judged(large, point)
    return None


def _scatter_option(objective: pf.Objective) -> str | None:
    return objective.scatter if isinstance(objective, Joint) else None


def _by_name(small: pf.Result, large: pf.Result) -> Floats | None:
    """Give the richer fit the simpler one's values, and 0 for the rest. It contains the simpler if
    their likelihoods are then the same, at the fit and beside it."""
    beside = small.x + np.sqrt(np.nan_to_num(small.covariance.diagonal(), posinf=0))
    for own in small.x, small.solution.cost.parameters.clip(beside):
        gap = _deviance(small, own) - _deviance(large, _translated(small, large, own))
        if not abs(gap) < SAME_COST:
            return None
    return _translated(small, large, small.x)


def _translated(small: pf.Result, large: pf.Result, vector: Floats, rest: Any = 0.0) -> Floats:
    """A vector of the simpler fit as one of the richer, with `rest` for what it lacks."""
    values, known = small.solution.cost.parameters.values(vector), dict[str, float]()
    for simple, rich in zip(members_of(small.objective), members_of(large.objective), strict=True):
        for own, value in simple.own(values).items():
            names = elements(rich.names.get(own, own), np.shape(value))
            known |= zip(names, np.ravel(value), strict=True)
    pairs = zip(large.names, np.broadcast_to(rest, large.x.shape), strict=True)
    return large.solution.cost.parameters.clip(np.array([known.get(*pair) for pair in pairs]))


def _starts(small: pf.Result, large: pf.Result) -> list[Floats]:
    """For a search of the richer model for the simpler one."""
    return [large.x, *(_translated(small, large, small.x, rest) for rest in (large.x, 0.0))]


def _deviance(result: pf.Result, vector: Floats) -> float:
    return float(matching.deviances(result, vector[None])[0])


def _with_data(result: pf.Result, datasets: list[pf.Data]) -> pf.Objective:
    members = [
        m._replace(objective=rebuilt(m.objective, d))
        for m, d in zip(members_of(result.objective), datasets, strict=True)
    ]
    return with_members(result.objective, members)


def _same_errors(a: pf.Objective, b: pf.Objective) -> bool:
    """Whether two objectives weigh the points alike, as they must for one to contain the other."""
    if type(a) is not type(b) or offers(a).unknown_scatter != offers(b).unknown_scatter:
        return False
    return all(map(np.array_equal, _ERRORS(data_of(a)), _ERRORS(data_of(b))))


def _by_curve(small: pf.Result, large: pf.Result) -> Nesting | None:
    """Fit the richer model to the simpler's curve, and see whether it can match it exactly."""
    simple, rich = small.solution.cost, large.solution.cost
    datasets = []
    for own, other in zip(simple.parts, rich.parts, strict=True):
        if not _same_errors(own.objective, other.objective):
            return None
        curve, data = small.predict(dataset=own.terms.label or None), other.objective.data
        curve = own.objective.data.counted(curve)
        is_whole = np.size(curve) == len(data)
        y = curve.reshape(data.shape) if is_whole else np.broadcast_to(curve, data.shape)
        datasets.append(data.replace(y=y))
    objective, parameters = _with_data(large, datasets), rich.parameters
    for start in _starts(small, large):
        spec = FitSpec(objective, parameters.moved(start))
        try:
            inside = pf.Result(solve_single(spec, {"optimizer": "lm"}))
        except pf.InputError:
            continue
        if sum(inside.solution.part_costs) < _EXACT * sum(large.solution.part_costs):
            # It is judged with the real data's errors, beside which a zero is a zero.
            errors = np.sqrt(large.covariance.diagonal())
            return _judged(inside, matching.snapped(inside, inside.x, errors))
    return None
