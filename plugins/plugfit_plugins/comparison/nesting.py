"""See whether one fit's model contains another's."""

from typing import Any

import numpy as np

from plugfit import InputError, Result, Verdicts
from plugfit.cost import FitSpec
from plugfit.fitting import solve_single
from plugfit.inputs import elements, members_of, rebuilt, with_members

_SAME_COST = 1e-4  # of -2 ln L; two grids of integration differ by less


def embedded(small: Result, large: Result) -> Verdicts | None:
    """The verdict on the richer model where it is the simpler one. None if it is nowhere."""
    simple, rich = small.solution.cost, large.solution.cost
    if getattr(simple.objective, "scatter", None) != getattr(rich.objective, "scatter", None):
        return None
    with np.errstate(all="ignore"):
        if simple.has_residuals and rich.has_residuals:
            if all(hasattr(part.objective, "model") for part in (*simple.parts, *rich.parts)):
                return _by_curve(small, large)
        return _by_name(small, large)


def _by_name(small: Result, large: Result) -> Verdicts | None:
    """Give the richer fit the simpler one's values, and 0 for the rest. It contains the simpler if
    their likelihoods are then the same, at the fit and beside it."""
    beside = small.x + np.sqrt(np.nan_to_num(small.covariance.diagonal(), posinf=0))
    points = []
    for own in small.x, np.clip(beside, *small.solution.cost.parameters.limits):
        points.append(point := _translated(small, large, own))
        if not abs(_deviance(small, own) - _deviance(large, point)) < _SAME_COST:
            return None
    return large.problem.judge(points[0][None])


def _translated(small: Result, large: Result, vector: Any) -> Any:
    values, known = small.solution.cost.parameters.values(vector), dict[str, float]()
    for simple, rich in zip(members_of(small.objective), members_of(large.objective), strict=True):
        for own, value in simple.own(values).items():
            names = elements(rich.names.get(own, own), np.shape(value))
            known |= zip(names, np.ravel(value), strict=True)
    point = np.array([known.get(name, 0.0) for name in large.names])
    return np.clip(point, *large.solution.cost.parameters.limits)


def _deviance(result: Result, vector: Any) -> float:
    """The cost without the priors."""
    cost = result.solution.cost
    parts = [*cost.parts, *cost.penalties]
    return float(sum(part.evaluator.costs(part.own_points(vector[None]))[0] for part in parts))


def _with_data(result: Result, datasets: list[Any]) -> Any:
    members = [
        m._replace(objective=rebuilt(m.objective, d))
        for m, d in zip(members_of(result.objective), datasets, strict=True)
    ]
    return with_members(result.objective, members)


def _same_errors(a: Any, b: Any) -> bool:
    """Whether two objectives weigh the points alike, as they must for one to contain the other."""
    return (
        type(a) is type(b)
        and getattr(a, "unknown_scatter", None) == getattr(b, "unknown_scatter", None)
        and all(
            np.array_equal(getattr(a.data, name), getattr(b.data, name))
            for name in ("sigma", "sigma_x", "rho", "covariance")
        )
    )


def _by_curve(small: Result, large: Result) -> Verdicts | None:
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
    for start in (
        large.x,
        np.clip(borrowed, *parameters.limits),
        _translated(small, large, small.x),
    ):
        try:
            inside = Result(
                solve_single(FitSpec(objective, parameters.moved(start)), {"optimizer": "lm"})
            )
        except InputError:
            continue
        if sum(inside.solution.part_costs) < 1e-10 * sum(large.solution.part_costs):
            return _judged_beside(inside, np.sqrt(large.covariance.diagonal()))
    return None


def _judged_beside(exact: Result, errors: Any) -> Verdicts:
    """Judge an exact fit with the real data's errors, beside which a zero is a zero."""
    problem, point = exact.problem, exact.x
    for special_value in 0.0, problem.lower, problem.upper:
        point = np.where(np.abs(point - special_value) < 1e-4 * errors, special_value, point)
    return problem.judge(np.clip(point, problem.lower, problem.upper)[None])
