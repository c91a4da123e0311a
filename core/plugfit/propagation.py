"""Carry the parameters' covariance over to curves and derived quantities, to first order."""

from __future__ import annotations

import contextlib
import functools
import math
import numbers
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from scipy import special

from .arrays import as_numbers, as_predictors, each_predictor
from .curvature import UNDETERMINED
from .engine import Evaluator
from .engine.jit import Floats
from .errors import InputError, suggest
from .joint import Member, members_of
from .parameters import Expression, Parameters, elements
from .part import Part
from .protocols import Values
from .report import rounded

if TYPE_CHECKING:
    from .result import Result

ONE_SIGMA = 0.6827


@attrs.frozen(eq=False)
class Estimate:
    """A value with its standard error, and an interval that unpacks as (low, high)."""

    value: Any
    error: Any
    low: Any
    high: Any
    level: float

    def __iter__(self) -> Any:
        return iter((self.low, self.high))

    def __str__(self) -> str:
        if np.ndim(self.value) or np.iscomplexobj(self.value):
            return repr(self)
        (value, error), (low, _), (high, _) = (rounded(v, self.error) for v in (self.value, *self))
        return f"{value} ± {error} ({100 * self.level:.4g}%: {low} to {high})" if error else value


def plain(value: Any) -> Any:
    """A Python number, or an array of one's own."""
    return np.array(value) if np.ndim(value) else np.asarray(value * 1.0).item()


def check_level(level: Any) -> float:
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        raise InputError(f"level is {level!r}. Give a probability between 0 and 1, such as 0.95.")
    return float(level)


def quantile(result: Result, level: float) -> float:
    """The errors to each side that hold this probability: by Student's t if σ was estimated."""
    tail = 0.5 + check_level(level) / 2
    return float(
        special.stdtrit(result.dof, tail) if result.scatter_is_estimated else special.ndtri(tail)
    )


def rise(result: Result, level: float, dimensions: int) -> float:
    cost, level = result._cost, check_level(level)
    if cost.kind == "cost":
        raise InputError('A bare cost has no errors. If it is -ln L, fit it with kind="nll".')
    unit = float(result._verdicts.units[0])
    if not result.scatter_is_estimated:
        return unit * float(special.chdtri(dimensions, 1 - level))
    if not (dof := result.dof):
        raise InputError("No degrees of freedom are left to estimate the scatter. Give sigma.")
    square = dimensions * float(special.fdtri(dimensions, dof, level))
    return unit * square if cost.scaled else result.points * math.log1p(square / dof)


def estimate(result: Result, value: Any, error: Any, level: float) -> Estimate:
    value, error = plain(value), plain(error)
    reach = quantile(result, level) * error
    return Estimate(value, error, value - reach, value + reach, level)


@attrs.frozen
class Quantity:
    """A function of all the parameters, shaped as an objective so that the engine takes it."""

    terms: Callable[[Values], Any]
    parameters: tuple[str, ...]
    kind = "residuals"


def all_free(values: Values) -> Parameters:
    """Parameters of which every element is free, and starts at these values."""
    free: dict[str, tuple[float, float, float]] = {}
    for name, value in values.items():
        pairs = zip(elements(name, np.shape(value)), np.ravel(value).tolist(), strict=True)
        free |= {element: (number, -math.inf, math.inf) for element, number in pairs}
    return Parameters({name: np.shape(value) for name, value in values.items()}, free, {}, {})


def _engine_for(
    function: Callable[[Values], Any], parameters: Parameters, cause: str | None
) -> Evaluator:
    """An evaluator of the function, checked at the parameters' start."""
    quantity = Quantity(function, tuple(parameters.shapes))
    part = Part(quantity, parameters, {}, cause)
    gap, size = (0.0, 0.0) if part.cause else part.disagreement(parameters.start)
    return (
        part if gap <= 1e-9 * size else Part(quantity, parameters, {}, "its tape differs")
    ).evaluator


def linearised(
    function: Callable[[Values], Any], parameters: Parameters, cause: str | None = None
) -> tuple[Any, Floats]:
    """The value at the parameters' start, and the derivatives of its n real numbers: (k, n)."""
    with np.errstate(all="ignore"):
        value = np.asarray(function(parameters.values(parameters.start)))
        finite = np.isfinite(value)
        evaluator = _engine_for(
            lambda values: np.where(finite, function(values), 0), parameters, cause
        )
        return value, evaluator.jacobians(parameters.table[:1])[0, :-1]


def shaped_like(value: Any, errors: Floats) -> Any:
    both = errors[: value.size] + 1j * errors[value.size :] if value.dtype.kind == "c" else errors
    return np.where(np.isfinite(value), both.reshape(value.shape), math.nan)


def slopes_of_all(result: Result) -> Floats:
    """The derivatives of every parameter's elements by the free ones."""
    parameters = result._cost.parameters.moved(result.x)
    columns = []
    for name, shape in parameters.shapes.items():
        if name in parameters.tied:
            columns.append(linearised(operator.itemgetter(name), parameters)[1])
        else:
            columns.append(np.equal.outer(np.array(result.names, str), elements(name, shape)) * 1.0)
    return np.hstack(columns)


def at_vectors(result: Result, function: Callable[[Values], Any], vectors: Floats) -> Any:
    """A function of the parameters at many vectors, along the first axis."""
    with np.errstate(all="ignore"):
        value = np.asarray(function(result._cost.parameters.values(result.x)))
        if not len(vectors):
            return np.empty((0, *value.shape))
        evaluator = _engine_for(
            function, result._cost.parameters.moved(result.x), result._cost.forced_cause
        )
        terms = evaluator.terms(np.ascontiguousarray(vectors))
    if value.dtype.kind == "c":
        terms = terms[:, : value.size] + 1j * terms[:, value.size :]
    return terms.reshape(len(vectors), *value.shape)


def for_each_draw(function: Callable[[Values], Any], draws: Values) -> Any:
    """The function of each draw: in one call, if that is seen to mean the same."""
    count = len(next(iter(draws.values())))

    def one(index: int) -> Any:
        return function({name: array[index] for name, array in draws.items()})

    checks = np.linspace(0, count - 1, min(count, 8)).astype(int)
    expected = np.array([one(index) for index in checks])
    with contextlib.suppress(Exception):
        together = np.asarray(function(draws))
        if together.shape == (count, *expected.shape[1:]) and np.allclose(
            together[checks], expected, 1e-12, 0
        ):
            return together
    return np.array([one(index) for index in range(count)])


def propagated(result: Result, function: Callable[[Values], Any]) -> tuple[Any, Any]:
    """The function's value at the fit, and its standard error (for each part, if complex)."""
    cost, verdicts, point = result._cost, result._verdicts, result.x[None]
    value, slopes = linearised(function, cost.parameters.moved(result.x), cost.forced_cause)
    if cost.kind == "cost":
        return value, np.full(value.shape, math.nan)
    with np.errstate(all="ignore"):
        solved = verdicts.covariances[0] @ slopes
        errors = np.sqrt(np.abs(np.einsum("jn,jn->n", slopes, solved)))
        if len(unknown := np.flatnonzero(verdicts.marks[0] & UNDETERMINED)):
            # Such parameters may still be known in combination: that is when H C g gives g back.
            triangle = cost.expansions(point)[0, : cost.k, : cost.k]
            back = triangle.T @ (triangle @ solved) / (verdicts.units[0] if cost.scaled else 1)
            back *= (result.dof or 1) / max(cost.count - cost.k, 1) if cost.scaled else 1
            sizes = np.linalg.norm(triangle, axis=0)[:, None] + 1e-140
            missed = np.abs((back - slopes) / sizes)[unknown].max(axis=0)
            errors[missed > 1e-4 * np.abs(slopes / sizes).max(axis=0)] = math.inf
    return value, shaped_like(value, errors)


def offered(objective: Any, values: Values) -> dict[str, Callable[[Values], Any]]:
    """The quantities that the models offer, by name, each as a function of the parameters."""
    found: dict[str, Callable[[Values], Any]] = {}
    for member in members_of(objective):
        if hasattr(getattr(member.objective, "model", None), "derived"):
            with np.errstate(all="ignore"):
                for name in _offer(member, values):
                    label = f"{member.label}_{name}" if member.label else name
                    found[label] = functools.partial(_offered_one, member, name)
    return found


def _offer(member: Member, values: Values) -> Values:
    model = member.objective.model
    return model.derived(**{name: values[member.names[name]] for name in model.parameters})


def _offered_one(member: Member, name: str, values: Values) -> Any:
    return _offer(member, values)[name]


def expression_of(function: Any, values: Values, quantities: Values) -> Expression:
    """A formula or function of the parameters and of the quantities that the models offer."""
    extras = {name: f for name, f in quantities.items() if name not in values}
    inner = Expression.of(function, [*values, *extras], "The derived quantity", extras)
    used = {name: extras[name] for name in inner.names if name in extras}

    def widened(values: Values) -> Any:
        return inner.function({**values, **{name: f(values) for name, f in used.items()}})

    return Expression(function, tuple(values), widened) if used else inner


def derive(result: Result, function: Any, level: float) -> Estimate:
    expression = expression_of(function, result.values, result._offered)
    return estimate(result, *propagated(result, expression.function), level)


def interval(result: Result, name: str, level: float) -> Estimate:
    values, errors = result.values, result.errors
    for own, value in list(values.items()):
        values |= zip(elements(own, np.shape(value)), np.ravel(value), strict=True)
        errors |= zip(elements(own, np.shape(value)), np.ravel(errors[own]), strict=True)
    if name not in values:
        if (known := result.derived.get(name)) is not None:
            return estimate(result, known.value, known.error, level)
        choices = [*values, *result.derived]
        raise InputError(f"There is no parameter {name!r}. {suggest(name, choices)}")
    return estimate(result, values[name], errors[name], level)


def part_named(result: Result, dataset: str | None) -> Part:
    parts = {part.label: part for part in result._cost.parts}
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


def own_values(part: Part, values: Values) -> dict[str, Any]:
    """A data set's model parameters under the model's own names."""
    names = part.names or {}
    return {name: values[names.get(name, name)] for name in part.objective.model.parameters}


def curve(result: Result, x: Any, dataset: str | None) -> Callable[[Values], Any]:
    """The model at x, as a function of the fit's parameters."""
    part = part_named(result, dataset)
    objective = part.objective
    points = objective.data.x if x is None else as_predictors(x)
    names = part.names or {name: name for name in objective.parameters}

    def at(values: Values) -> Any:
        if hasattr(objective, "curve"):
            return objective.curve(
                None if x is None else points, {o: values[n] for o, n in names.items()}
            )
        return objective.model(each_predictor(points, np.copy), **own_values(part, values))

    return at


def predict(result: Result, x: Any, dataset: str | None) -> Any:
    with np.errstate(all="ignore"):
        return np.asarray(curve(result, x, dataset)(result._cost.parameters.values(result.x)))[()]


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
        error = np.hypot(error.real, noise) + (
            1j * np.hypot(error.imag, noise) if value.dtype.kind == "c" else 0
        )
    return estimate(result, value, error, level)


def smooth_grid(data: Any) -> Floats:
    """Points across a data set's one predictor, close enough for a smooth curve on any axis."""
    x = np.concatenate(data.edges) if data.edges else data.x
    if (
        not isinstance(x, np.ndarray)
        or x.dtype != float
        or (x.shape != data.shape and not data.edges)
        or x.ndim != 1
    ):
        raise InputError("A smooth curve needs x to be one array of real numbers.")
    ends = data.support or (-math.inf, math.inf)
    low, high = (
        end if math.isfinite(end) else own
        for end, own in zip(ends, (x.min(), x.max()), strict=True)
    )
    pieces = [np.linspace(low, high, 1000), x[:: len(x) // 1000 + 1]]
    if 0 < 10 * low < high:
        pieces.append(np.geomspace(low, high, 300))
    return np.unique(np.concatenate(pieces))


def _noise(result: Result, part: Part, is_own_x: bool, value: Any, sigma: Any) -> Any:
    objective, verdicts = part.objective, result._verdicts
    data, place = objective.data, result._cost.parts.index(part)
    if sigma is not None:
        sigma = as_numbers("sigma", sigma)
        if sigma.shape not in ((), value.shape) or not np.all(sigma >= 0):
            raise InputError("sigma must be one standard deviation, or one for each x.")
    else:
        sigma = data.sigma if data.covariance is None else np.sqrt(data.covariance.diagonal())
        if getattr(objective, "unknown_scatter", False):
            dof = result.dof if verdicts.part_dofs is None else verdicts.part_dofs[0, place]
            sigma = math.sqrt(result._part_costs[place] / (dof or math.nan)) * (
                1.0 if sigma is None else sigma
            )
        if np.ndim(sigma) and not is_own_x:
            if np.ptp(sigma):
                raise InputError(
                    "The data's errors vary, so a prediction band at new x needs sigma=."
                )
            sigma = sigma.flat[0]
    if hasattr(objective, "noise"):
        sigma = objective.noise(value, sigma, part.values(part.own_points(result.x[None])[0]))
    if sigma is None:
        raise InputError("This objective has no noise to add. Pass sigma= for a prediction band.")
    return sigma


def offered_quantities(result: Result) -> dict[str, Estimate]:
    return {
        name: estimate(result, *propagated(result, function), ONE_SIGMA)
        for name, function in result._offered.items()
    }
