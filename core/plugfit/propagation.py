"""Carry the parameters' covariance over to any function of them, to first order."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from scipy import special

from .engine import Evaluator
from .engine.jit import Floats
from .errors import InputError, suggest
from .parameters import Parameters, elements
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
        value, error = rounded(self.value, self.error)
        low, high = (rounded(end, self.error)[0] for end in self)
        return f"{value} ± {error} ({100 * self.level:.4g}%: {low} to {high})" if error else value


def plain(value: Any) -> Any:
    """A Python number, or an array of one's own."""
    array = np.array(value, np.result_type(value, float))
    return array if array.ndim else array.item()


def check_level(level: Any) -> float:
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        raise InputError(f"level is {level!r}. Give a probability between 0 and 1, such as 0.95.")
    return float(level)


def quantile(result: Result, level: float) -> float:
    """The errors to each side that hold this probability: by Student's t if σ was estimated."""
    tail = 0.5 + check_level(level) / 2
    if result.scatter_is_estimated:
        return float(special.stdtrit(result.dof, tail))
    return float(special.ndtri(tail))


def rise(result: Result, level: float, dimensions: int, of: Sequence[int] | None) -> float:
    workings = result.workings
    cost, level = workings.cost, check_level(level)
    if cost.kind == "cost":
        raise InputError('A bare cost has no errors. If it is -ln L, fit it with kind="nll".')
    unit = float(workings.verdicts.units[0])
    if not result.scatter_is_estimated:
        return unit * float(special.chdtri(dimensions, 1 - level))
    if not (dof := result.dof):
        raise InputError("No degrees of freedom are left to estimate the scatter. Give sigma.")
    if not unit:
        raise InputError("The data lie exactly on the model, so they show no scatter. Give sigma.")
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
    if not part.cause:
        gap, size = part.disagreement(parameters.start)
        if not gap <= 1e-9 * size:
            part = Part(quantity, parameters, {}, "its tape differs")
    return part.evaluator


def linearised(
    function: Callable[[Values], Any], parameters: Parameters, cause: str | None = None
) -> tuple[Any, Floats]:
    """The value at the parameters' start, and the derivatives of its n real numbers: (k, n)."""
    with np.errstate(all="ignore"):
        value = np.asarray(function(parameters.values(parameters.start)))
        finite = np.isfinite(value)

        def where_finite(values: Values) -> Any:
            return np.where(finite, function(values), 0)

        evaluator = _engine_for(where_finite, parameters, cause)
        return value, evaluator.jacobians(parameters.table[:1])[0, :-1]


def shaped_like(value: Any, errors: Floats) -> Any:
    both = errors[: value.size] + 1j * errors[value.size :] if value.dtype.kind == "c" else errors
    return np.where(np.isfinite(value), both.reshape(value.shape), math.nan)


def slopes_of_all(result: Result) -> Floats:
    """The derivatives of every parameter's elements by the free ones."""
    parameters = result.workings.parameters
    columns = []
    for name, shape in parameters.shapes.items():
        if name in parameters.tied:
            columns.append(linearised(operator.itemgetter(name), parameters)[1])
        else:
            columns.append(np.equal.outer(np.array(result.names, str), elements(name, shape)) * 1.0)
    return np.hstack(columns)


def at_vectors(result: Result, function: Callable[[Values], Any], vectors: Floats) -> Any:
    """A function of the parameters at many vectors, along the first axis."""
    parameters, cause = result.workings.parameters, result.workings.cost.forced_cause
    with np.errstate(all="ignore"):
        value = np.asarray(function(parameters.values(result.x)))
        if not len(vectors):
            return np.empty((0, *value.shape))
        terms = _engine_for(function, parameters, cause).terms(np.ascontiguousarray(vectors))
    if value.dtype.kind == "c":
        terms = terms[:, : value.size] + 1j * terms[:, value.size :]
    return terms.reshape(len(vectors), *value.shape)


def propagated(result: Result, function: Callable[[Values], Any]) -> tuple[Any, Any]:
    """The function's value at the fit, and its standard error (for each part, if complex)."""
    workings = result.workings
    value, slopes = linearised(function, workings.parameters, workings.cost.forced_cause)
    if workings.cost.kind == "cost":
        return value, np.full(value.shape, math.nan)
    with np.errstate(all="ignore"):
        return value, shaped_like(value, workings.verdicts.covariance(0).errors(slopes))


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
