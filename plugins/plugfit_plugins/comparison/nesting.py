"""See whether one fit's model contains another's."""

import operator

import numpy as np

import plugfit as pf
from plugfit.cost import FitSpec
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

from ..constraints.exploring import without_walls

_SAME_COST = 1e-4  # of -2 ln L; two grids of integration differ by less
_EXACT = 1e-10  # of the real data's cost: a match to a curve that is exact but for convergence
_NEGLIGIBLE = 1e-4  # of an error: a value this near to 0 or to a bound is there
_ERRORS = operator.attrgetter("sigma", "sigma_x", "rho", "covariance")


def embedded(small: pf.Result, large: pf.Result) -> pf.Verdicts | None:
    """The verdict on the richer model where it is the simpler one. None if it is nowhere."""
    simple, rich = small.solution.cost, large.solution.cost
    if _scatter_option(simple.objective) != _scatter_option(rich.objective):
        return None
    with np.errstate(all="ignore"):
        if simple.has_residuals and rich.has_residuals:
            if all(model_of(part.objective) is not None for part in (*simple.parts, *rich.parts)):
                return _by_curve(small, large)
        if simple.scaled and all(part.can.noise_at for part in rich.parts):
            return _as_constant_noise(small, large)
        return _by_name(small, large)


def _as_constant_noise(small: pf.Result, large: pf.Result) -> pf.Verdicts | None:
    """A noise formula contains one unknown σ if it gives the same likelihood with one of its
    parameters at that σ, or at its square, and the others at 0."""
    rich, variance = large.solution.cost, small.cost / small.points
    wanted = small.points * (1 + np.log(variance))
    for name in rich.parts[0].can.noise_parameters:
        for value in (np.sqrt(variance), variance) if name in large.names else ():
            point = _translated(small, large, small.x)
            point[large.place(name)] = value
            point = rich.parameters.clip(point)
            if abs(_deviance(large, point) - wanted) < _SAME_COST:
                return large.problem.judge(point[None])
    return None


def _scatter_option(objective: pf.Objective) -> str | None:
    return objective.scatter if isinstance(objective, Joint) else None


def _by_name(small: pf.Result, large: pf.Result) -> pf.Verdicts | None:
    """Give the richer fit the simpler one's values, and 0 for the rest. It contains the simpler if
    their likelihoods are then the same, at the fit and beside it."""
    beside = small.x + np.sqrt(np.nan_to_num(small.covariance.diagonal(), posinf=0))
    points = []
    for own in small.x, small.solution.cost.parameters.clip(beside):
        points.append(point := _translated(small, large, own))
        if not abs(_deviance(small, own) - _deviance(large, point)) < _SAME_COST:
            return None
    return without_walls(large).problem.judge(points[0][None])


def _translated(small: pf.Result, large: pf.Result, vector: Floats) -> Floats:
    """A vector of the simpler fit as one of the richer, with 0 for what it lacks."""
    values, known = small.solution.cost.parameters.values(vector), dict[str, float]()
    for simple, rich in zip(members_of(small.objective), members_of(large.objective), strict=True):
        for own, value in simple.own(values).items():
            names = elements(rich.names.get(own, own), np.shape(value))
            known |= zip(names, np.ravel(value), strict=True)
    point = np.array([known.get(name, 0.0) for name in large.names])
    return large.solution.cost.parameters.clip(point)


def _deviance(result: pf.Result, vector: Floats) -> float:
    """The cost without the priors."""
    cost = result.solution.cost
    parts = [*cost.parts, *cost.penalties]
    return float(sum(part.evaluator.costs(part.own_points(vector[None]))[0] for part in parts))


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


def _by_curve(small: pf.Result, large: pf.Result) -> pf.Verdicts | None:
    """The verdict on the richer model fitted to the simpler's curve, if it can match it exactly."""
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
    known = {**dict(zip(large.names, large.x, strict=True)), **small.values}
    borrowed = np.array([known[name] for name in large.names])
    for start in large.x, parameters.clip(borrowed), _translated(small, large, small.x):
        spec = FitSpec(objective, parameters.moved(start))
        try:
            inside = pf.Result(solve_single(spec, {"optimizer": "lm"}))
        except pf.InputError:
            continue
        if sum(inside.solution.part_costs) < _EXACT * sum(large.solution.part_costs):
            return _judged_beside(inside, np.sqrt(large.covariance.diagonal()))
    return None


def _judged_beside(exact: pf.Result, errors: Floats) -> pf.Verdicts:
    """Judge an exact fit with the real data's errors, beside which a zero is a zero."""
    problem, point = without_walls(exact).problem, exact.x
    for special_value in 0.0, problem.lower, problem.upper:
        point = np.where(np.abs(point - special_value) < _NEGLIGIBLE * errors, special_value, point)
    return problem.judge(exact.solution.cost.parameters.clip(point)[None])
