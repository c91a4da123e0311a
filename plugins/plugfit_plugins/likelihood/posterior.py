"""The log posterior as a plain function, for other people's samplers."""

import math
import weakref
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import plugfit as pf
from plugfit.inputs import ByName, as_numbers, elements
from plugfit.kernels import Floats


class _Density(NamedTuple):
    problem: pf.Problem
    as_deviance: Callable[[Any], Any]


# Setting one up takes a hundred times as long as a call. A result itself must stay picklable.
_DENSITIES: weakref.WeakKeyDictionary[pf.Result, _Density] = weakref.WeakKeyDictionary()


def log_posterior(result: pf.Result, points: ArrayLike | pf.Values) -> Any:
    """For `Result.log_posterior`: a number for one vector, and an array for many."""
    if (density := _DENSITIES.get(result)) is None:
        density = _DENSITIES[result] = _density_of(result)
    problem, as_deviance = density
    if type(points) is not np.ndarray or points.dtype != float:
        is_named = isinstance(points, Mapping)
        points = _vectors(result, points) if is_named else as_numbers("points", points)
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


def _vectors(result: pf.Result, values: Any) -> Floats:
    """From values by name, each of which may have leading axes, as `samples.draws` do."""
    parameters, columns = result.solution.cost.parameters, {}
    for name, value in values.items():
        if name not in parameters.shapes and name not in result.names:
            known = pf.listed(parameters.shapes)
            raise pf.InputError(f"There is no parameter {name!r}. The parameters are {known}.")
        array, shape = as_numbers(name, value), parameters.shapes.get(name, ())
        if array.shape[array.ndim - len(shape) :] != shape:
            raise pf.InputError(f"{name} has shape {array.shape}, which must end in {shape}.")
        for index, element in zip(np.ndindex(shape), elements(name, shape), strict=True):
            columns[element] = array[..., *index]
    if missing := [name for name in result.names if name not in columns]:
        raise pf.InputError(f"The log posterior needs a value for {pf.listed(missing)} too.")
    try:
        vectors = np.stack(np.broadcast_arrays(*(columns[n] for n in result.names)), axis=-1)
    except ValueError:
        raise pf.InputError("The parameters have unequal numbers of values.") from None
    if others := [name for name in columns if name not in result.names]:
        implied = ByName.of_many(result.named(vectors.reshape(-1, len(result.names))), 1)
        for name in others:
            expected = implied[name].reshape(vectors.shape[:-1])
            if not np.allclose(columns[name], expected, rtol=1e-9, atol=0, equal_nan=True):
                raise pf.InputError(f"{name} is fixed or tied to another value. Leave it out.")
    return vectors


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
