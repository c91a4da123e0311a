"""A fit's curve at any x, with its confidence and prediction bands."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf
from plugfit import Estimate, InputError, Result, Values, suggest
from plugfit.cost import CostPart
from plugfit.inputs import Symbolic, Whole, as_numbers, as_rows, each_predictor
from plugfit.kernels import Floats
from plugfit.results import Propagated

from .inputs.units import converted, in_units
from .likelihood import variances


def part_named(result: Result, dataset: str | None) -> CostPart:
    parts = {part.terms.label: part for part in result.solution.cost.parts}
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
    result.solution.require_unchanged()
    objective = part.objective
    data, names = objective.data, part.terms.names or {name: name for name in objective.parameters}
    points = data.model_x if x is None else in_units(x, data.units)

    def at(values: Values) -> Any:
        if part.can.curve:
            own = {own: values[name] for own, name in names.items()}
            return objective.curve(None if x is None else points, own)
        own = {name: values[names.get(name, name)] for name in objective.model.parameters}
        heights = objective.model(each_predictor(points, np.copy), **own)
        if isinstance(heights, Symbolic):
            return heights
        return converted("The model's value", heights, data.units.y, "y")

    if x is None and data.whole is not None:
        return functools.partial(_laid_out, data.whole, at)
    return at


def _laid_out(whole: Whole, curve: Callable[[Values], Any], values: Values) -> Any:
    """A curve in the shape of the y that was given, and NaN where it is not known."""
    heights = curve(values)
    if np.shape(heights) == whole.rows.shape != whole.shape:  # an objective's, for what counts
        source = whole.spread(np.arange(len(whole.rows)))
        return np.where(np.isnan(source), np.nan, heights[np.nan_to_num(source).astype(int)])
    heights = as_rows(heights, whole.shape)
    return heights if whole.missing is None else np.where(whole.missing, np.nan, heights)


def band(
    result: Result, x: Any, level: float, kind: str, sigma: Any, dataset: str | None
) -> Estimate:
    if kind not in ("confidence", "prediction"):
        raise InputError(f"kind is {kind!r}. {suggest(kind, ['confidence', 'prediction'])}")
    if sigma is not None and kind == "confidence":
        raise InputError(
            'sigma is the noise of a new measurement. Pass kind="prediction" to use it.'
        )
    value, error, dof = result.propagate(curve(result, x, dataset))
    if kind == "prediction":
        noise = _noise(result, part_named(result, dataset), x is None, value, sigma)
        if value.dtype.kind == "c":
            error = np.hypot(error.real, noise) + 1j * np.hypot(error.imag, noise)
        else:
            error = np.hypot(error, noise)
    return Propagated(value, error, dof).estimate(level)


def _sigma_of_data(result: Result, part: CostPart, is_own_x: bool) -> Any:
    """The data's standard deviation, as stated or as estimated from the residuals; or None."""
    data, solution = part.objective.data, result.solution
    sigma = data.sigma if data.covariance is None else np.sqrt(data.covariance.diagonal())
    if (variance := variances(solution, unbiased=True).get(part)) is not None:
        scatter = math.sqrt(variance)
        sigma = scatter if sigma is None else scatter * sigma
    if not np.ndim(sigma) or (is_own_x and data.whole is None):
        return sigma
    if np.ptp(sigma):
        if is_own_x:
            return data.whole.spread(sigma)
        raise InputError("The data's errors vary, so a prediction band at new x needs sigma=.")
    return sigma.flat[0]


def _noise(result: Result, part: CostPart, is_own_x: bool, value: Any, sigma: Any) -> Any:
    """The standard deviation of a new measurement of `value`."""
    if sigma is None:
        sigma = _sigma_of_data(result, part, is_own_x)
    else:
        sigma = as_numbers("sigma", converted("sigma", sigma, part.objective.data.units.y, "y", 1))
        if sigma.shape not in ((), value.shape) or not np.all(sigma >= 0):
            raise InputError("sigma must be one standard deviation, or one for each x.")
    if part.can.noise:
        sigma = part.objective.noise(value, sigma, result.solution.values_for(part))
    if sigma is None:
        raise InputError("This objective has no noise to add. Pass sigma= for a prediction band.")
    return sigma


def smooth_grid(result: Result, dataset: str | None) -> Floats:
    """Points across a data set's one predictor, close enough for a smooth curve on any axis."""
    data = part_named(result, dataset).objective.data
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


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"bands.band": band, "bands.curve": curve, "bands.smooth_grid": smooth_grid}
