"""A fit's curve at any x, with its confidence and prediction bands."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .arrays import as_numbers, as_predictors, each_predictor
from .engine.jit import Floats
from .errors import InputError, suggest
from .part import Part
from .propagation import Estimate, estimate, propagated
from .protocols import Values

if TYPE_CHECKING:
    from .result import Result


def part_named(result: Result, dataset: str | None) -> Part:
    parts = {part.label: part for part in result.workings.cost.parts}
    if dataset is None and len(parts) == 1:
        (part,) = parts.values()
    elif dataset in parts:
        part = parts[dataset]
    else:
        raise InputError(
            f"Say which data set is meant, by dataset=. {suggest(dataset, filter(None, parts))}"
        )
    if not hasattr(part.objective, "model"):
        raise InputError(
            "This result comes from a bare function, or an objective without the field `model`, "
            "so it has no curve to evaluate."
        )
    return part


def curve(result: Result, x: Any, dataset: str | None) -> Callable[[Values], Any]:
    """The model at x, as a function of the fit's parameters."""
    part = part_named(result, dataset)
    objective = part.objective
    points = objective.data.x if x is None else as_predictors(x)
    names = part.names or {name: name for name in objective.parameters}

    def at(values: Values) -> Any:
        if hasattr(objective, "curve"):
            own = {own: values[name] for own, name in names.items()}
            return objective.curve(None if x is None else points, own)
        own = {name: values[names.get(name, name)] for name in objective.model.parameters}
        return objective.model(each_predictor(points, np.copy), **own)

    return at


def predict(result: Result, x: Any, dataset: str | None) -> Any:
    with np.errstate(all="ignore"):
        values = result.workings.cost.parameters.values(result.x)
        return np.asarray(curve(result, x, dataset)(values))[()]


def band(
    result: Result, x: Any, level: float, kind: str, sigma: Any, dataset: str | None
) -> Estimate:
    if kind not in ("confidence", "prediction"):
        raise InputError(f"kind is {kind!r}. {suggest(kind, ['confidence', 'prediction'])}")
    if sigma is not None and kind == "confidence":
        raise InputError(
            'sigma is the noise of a new measurement. Pass kind="prediction" to use it.'
        )
    value, error = propagated(result, curve(result, x, dataset))
    if kind == "prediction":
        noise = _noise(result, part_named(result, dataset), x is None, value, sigma)
        if value.dtype.kind == "c":
            error = np.hypot(error.real, noise) + 1j * np.hypot(error.imag, noise)
        else:
            error = np.hypot(error, noise)
    return estimate(result, value, error, level)


def _sigma_of_data(result: Result, part: Part, is_own_x: bool) -> Any:
    """The data's standard deviation, as stated or as estimated from the residuals; or None."""
    data, workings = part.objective.data, result.workings
    sigma = data.sigma if data.covariance is None else np.sqrt(data.covariance.diagonal())
    if getattr(part.objective, "unknown_scatter", False):
        place, dofs = workings.cost.parts.index(part), workings.verdicts.part_dofs
        dof = result.dof if dofs is None else dofs[0, place]
        scatter = math.sqrt(workings.part_costs[place] / (dof or math.nan))
        sigma = scatter if sigma is None else scatter * sigma
    if is_own_x or not np.ndim(sigma):
        return sigma
    if np.ptp(sigma):
        raise InputError("The data's errors vary, so a prediction band at new x needs sigma=.")
    return sigma.flat[0]


def _noise(result: Result, part: Part, is_own_x: bool, value: Any, sigma: Any) -> Any:
    """The standard deviation of a new measurement of `value`."""
    if sigma is None:
        sigma = _sigma_of_data(result, part, is_own_x)
    else:
        sigma = as_numbers("sigma", sigma)
        if sigma.shape not in ((), value.shape) or not np.all(sigma >= 0):
            raise InputError("sigma must be one standard deviation, or one for each x.")
    if hasattr(part.objective, "noise"):
        sigma = part.objective.noise(value, sigma, result.workings.values_for(part))
    if sigma is None:
        raise InputError("This objective has no noise to add. Pass sigma= for a prediction band.")
    return sigma


def smooth_grid(data: Any) -> Floats:
    """Points across a data set's one predictor, close enough for a smooth curve on any axis."""
    x = np.concatenate(data.edges) if data.edges else data.x
    is_vector = isinstance(x, np.ndarray) and x.dtype == float and x.ndim == 1
    if not (is_vector and (data.edges or x.shape == data.shape)):
        raise InputError("A smooth curve needs x to be one array of real numbers.")
    low, high = data.support or (-math.inf, math.inf)
    low = low if math.isfinite(low) else x.min()
    high = high if math.isfinite(high) else x.max()
    pieces = [np.linspace(low, high, 1000), x[:: len(x) // 1000 + 1]]
    if 0 < 10 * low < high:
        pieces.append(np.geomspace(low, high, 300))
    return np.unique(np.concatenate(pieces))
