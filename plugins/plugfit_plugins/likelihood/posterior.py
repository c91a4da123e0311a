"""The log posterior as a plain function, for other people's samplers."""

import math
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import plugfit as pf
from plugfit.inputs import as_numbers


class _Density(NamedTuple):
    problem: pf.Problem
    as_deviance: Callable[[Any], Any]


# Setting one up takes a hundred times as long as a call. A result itself must stay picklable.
_DENSITIES: weakref.WeakKeyDictionary[pf.Result, _Density] = weakref.WeakKeyDictionary()


def log_posterior(result: pf.Result, points: ArrayLike) -> Any:
    """For `Result.log_posterior`: a number for one vector, and an array for many."""
    if (density := _DENSITIES.get(result)) is None:
        density = _DENSITIES[result] = _density_of(result)
    problem, as_deviance = density
    if type(points) is not np.ndarray or points.dtype != float:
        points = as_numbers("points", points)
    if points.shape[-1:] != (len(result.names),) or points.dtype.kind == "c":
        raise pf.InputError(
            f"points has shape {points.shape}, but its last axis must hold a real value for each "
            f"of the {len(result.names)} free parameters: {pf.listed(result.names)}."
        )
    if points.ndim == 1 and problem.compiled:  # emcee's way, so it is worth a shortcut
        cost = problem.cost(points)
        return -0.5 * float(as_deviance(cost)) if math.isfinite(cost) else -math.inf
    with np.errstate(all="ignore"):
        costs = problem.costs(points.reshape(-1, len(result.names)))
        logs = np.where(np.isfinite(costs), -0.5 * as_deviance(costs), -math.inf)
    return logs.item() if points.ndim == 1 else logs.reshape(points.shape[:-1])


def _density_of(result: pf.Result) -> _Density:
    result.deviances(result.cost)  # refuses what is no likelihood
    cost = result.solution.cost
    if not result.names:
        raise pf.InputError("This result has no free parameters, so it has no posterior.")
    if cost.parameters.constraints and cost.parameters.constraints.equalities:
        raise pf.InputError(
            "An equality among the constraints confines the posterior to a surface, which no "
            'free vector lies on. Write it with tied=, or use resample("mcmc").'
        )
    return _Density(result.problem, cost.as_deviance)
