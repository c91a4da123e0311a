"""A fit's curve at any x, with its confidence and prediction bands."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

import plugfit as pf
from plugfit.cost import CostPart
from plugfit.inputs import Symbolic, Whole, as_numbers, as_rows, model_of
from plugfit.kernels import Floats
from plugfit.results import Propagated, Quantity

from .inputs.labels import label_text
from .inputs.model_input import call_model
from .inputs.quantities import converted
from .inputs.units import in_units
from .kit.solvers import as_fitted
from .likelihood.scatters import variances

Item = TypeVar("Item")

_GRID_POINTS = 1000  # about one for each pixel across a figure
_LOG_GRID_POINTS, _LOG_RANGE = 300, 10  # added where x spans this factor, for a logarithmic axis
_LEAST_NOISE_DOF = 3.0  # a σ's error, being of first order, overstates how far it can rise


def chosen_dataset(by_label: Mapping[str, Item], label: Any) -> Item:
    """The one that the keyword `dataset` means. If there is only one, it need not be named."""
    if label is None and len(by_label) == 1:
        return next(iter(by_label.values()))
    if label is not None:
        label = label_text(label)
    if label is None or label not in by_label:
        raise pf.InputError(
            f"Say which data set is meant, by dataset=. {pf.suggest(label, filter(None, by_label))}"
        )
    return by_label[label]


def _part_named(result: pf.Result, dataset: str | None) -> CostPart:
    part = chosen_dataset({part.terms.label: part for part in result.solution.cost.parts}, dataset)
    if model_of(part.objective) is None:
        raise pf.InputError(
            "This result comes from a bare function, or an objective without the field `model`, "
            "so it has no curve to evaluate."
        )
    return part


def curve(result: pf.Result, x: Any, dataset: str | None) -> Quantity:
    """The model at x, as a function of the fit's parameters."""
    part = _part_named(result, dataset)
    result.solution.require_unchanged()
    return curve_of(part, x)


def curve_of(part: CostPart, x: Any) -> Quantity:
    """A data set's model at x. The caller has checked that its function has not changed."""
    objective, model = part.objective, model_of(part.objective)
    data, names = objective.data, part.terms.names or {name: name for name in objective.parameters}
    points = data.model_x if x is None else in_units(x, data.units)

    def at(values: pf.Values) -> Any:
        is_traced = any(isinstance(values[name], Symbolic) for name in names.values())
        both = (objective, model) if is_traced else as_fitted((objective, model), part.evaluator)
        own_objective, own_model = both
        if part.can.curve:
            own = {own: values[name] for own, name in names.items()}
            return part.can.curve(own_objective, None if x is None else points, own)
        own_names = {name: names.get(name, name) for name in model.parameters}
        heights = call_model(own_model, points, values, own_names, data if x is None else None)
        if isinstance(heights, Symbolic):
            return heights
        return converted("The model's value", heights, data.units.y, "y")

    if x is None and data.whole is not None:
        return functools.partial(_laid_out, data.whole, at)
    return at


def _laid_out(whole: Whole, curve: Quantity, values: pf.Values) -> Any:
    """A curve in the shape of the y that was given, and NaN where it is not known."""
    heights = curve(values)
    if np.shape(heights) == whole.rows.shape != whole.shape:  # an objective's, for what counts
        source = whole.spread(np.arange(len(whole.rows)))
        return np.where(np.isnan(source), np.nan, heights[np.nan_to_num(source).astype(int)])
    heights = as_rows(heights, whole.shape)
    return heights if whole.missing is None else np.where(whole.missing, np.nan, heights)


def propagated_curve(result: pf.Result, part: CostPart, x: Any) -> Propagated:
    """A data set's curve and its error: from the parameters, and from any templates' noise."""
    value, error, dof = result.propagate(curve_of(part, x))
    if own_variances := getattr(part.objective, "curve_variances", None):
        error = np.sqrt(error**2 + own_variances(result.solution.values_for(part)))
    return Propagated(value, error, dof)


def band(
    result: pf.Result, x: Any, level: float, kind: str, sigma: Any, dataset: str | None
) -> pf.Estimate:
    """For `Result.band`: the curve's propagated error, and for a prediction the noise too."""
    if kind not in ("confidence", "prediction"):
        raise pf.InputError(f"kind is {kind!r}. {pf.suggest(kind, ['confidence', 'prediction'])}")
    if sigma is not None and kind == "confidence":
        raise pf.InputError(
            'sigma is the noise of a new measurement. Pass kind="prediction" to use it.'
        )
    part = _part_named(result, dataset)
    result.solution.require_unchanged()
    value, error, dof = propagated_curve(result, part, x)
    if kind == "prediction":
        if part.can.noise_at and sigma is None:
            return _with_varying_noise(result, part, x, Propagated(value, error, dof)).estimate(
                level
            )
        noise = _noise(result, part, x is None, value, sigma)
        if value.dtype.kind == "c":
            error = np.hypot(error.real, noise) + 1j * np.hypot(error.imag, noise)
        else:
            error = np.hypot(error, noise)
    found = Propagated(value, error, dof).estimate(level)
    if _part_named(result, dataset).objective.data.trials is None:
        return found
    from .objectives.binomial.shares import band_of_probability

    return band_of_probability(found, kind)


def _with_varying_noise(result: pf.Result, part: CostPart, x: Any, curve: Propagated) -> Propagated:
    """A new measurement's spread, where σ is a formula and is itself known only so well."""
    objective, data = part.objective, part.objective.data
    points = data.model_x if x is None else in_units(x, data.units)
    names = part.terms.names or {name: name for name in objective.parameters}

    def noise(values: pf.Values) -> Any:
        return objective.noise_at(points, {own: values[name] for own, name in names.items()})

    sigma, error, _ = result.propagate(noise)
    with np.errstate(all="ignore"):
        sigma, error = (np.reshape(own, np.shape(curve.value)) for own in (sigma, error))
        # Satterthwaite's degrees of freedom: the logarithm of a variance varies by 2/dof.
        dof = np.fmax((sigma / error) ** 2 / 2, _LEAST_NOISE_DOF)
        if fitted := sum(names[own] in result.names for own in part.can.noise_parameters):
            kept = min(((result.dof or 0) + fitted) / result.points, 1.0)  # by the curve's fit
            sigma, dof = sigma / math.sqrt(kept), dof * kept
        total = np.where(sigma > 0, np.hypot(curve.error, sigma), np.nan)
        share = (sigma / total) ** 2
        return Propagated(curve.value, total, 1 / (share / dof + (1 - share) / curve.dof))


def _sigma_of_data(result: pf.Result, part: CostPart, is_own_x: bool) -> Any:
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
        raise pf.InputError("The data's errors vary, so a prediction band at new x needs sigma=.")
    return sigma.flat[0]


def _noise(result: pf.Result, part: CostPart, is_own_x: bool, value: Any, sigma: Any) -> Any:
    """The standard deviation of a new measurement of `value`."""
    if sigma is None:
        sigma = _sigma_of_data(result, part, is_own_x)
    else:
        plain = converted("sigma", sigma, part.objective.data.units.y, "y", power=1)
        sigma = as_numbers("sigma", plain)
        if sigma.shape not in ((), value.shape) or not np.all(sigma >= 0):
            raise pf.InputError("sigma must be one standard deviation, or one for each x.")
    if part.can.noise:
        sigma = part.can.noise(part.objective, value, sigma, result.solution.values_for(part))
    if sigma is None:
        raise pf.InputError(
            "This objective has no noise to add. Pass sigma= for a prediction band."
        )
    return sigma


def smooth_grid(result: pf.Result, dataset: str | None) -> Floats:
    """Points across a data set's one predictor, close enough for a smooth curve on any axis."""
    return grid_for(_part_named(result, dataset).objective)


def grid_for(objective: Any) -> Floats:
    """`smooth_grid`, for an objective."""
    if not getattr(objective, "has_curve", True):
        raise pf.InputError("A fit of a CDF or of templates has values only in its bins.")
    return grid_across(objective.data)


def grid_across(data: pf.Data) -> Floats:
    """`smooth_grid`, for the data themselves."""
    x = np.concatenate(data.edges) if data.edges else data.x
    is_vector = isinstance(x, np.ndarray) and x.dtype == float and x.ndim == 1
    if not (is_vector and (data.edges or x.shape == data.shape)):
        raise pf.InputError("A smooth curve needs x to be one array of real numbers.")
    low, high = np.ravel(data.support or (-math.inf, math.inf))[[0, -1]]  # across any gaps
    low = low if math.isfinite(low) else x.min()
    high = high if math.isfinite(high) else x.max()
    pieces = [np.linspace(low, high, _GRID_POINTS), x[:: len(x) // _GRID_POINTS + 1]]
    if 0 < _LOG_RANGE * low < high:
        pieces.append(np.geomspace(low, high, _LOG_GRID_POINTS))
    return np.unique(np.concatenate(pieces))


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"bands.band": band, "bands.curve": curve, "bands.smooth_grid": smooth_grid}
