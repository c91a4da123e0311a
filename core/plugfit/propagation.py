"""Carry the parameters' covariance over to any function of them, to first order."""

from __future__ import annotations

import contextlib
import functools
import math
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import numpy as np
from scipy import special

from .covariance import least_dofs, quantile, with_second_order
from .engine import Evaluator
from .engine.jit import Floats
from .errors import InputError, suggest
from .parameters import Parameters, elements
from .part import Part
from .protocols import Values
from .reach import Reach
from .report import rounded
from .uncertainty import has_sandwich
from .workings import noise_dofs

if TYPE_CHECKING:
    from .result import Result

ONE_SIGMA = 0.6827
_ROUNDING = 1e-12  # of a value: a second difference so small is none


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


@functools.lru_cache(maxsize=256)
def _squared_distance(level: float, dimensions: int, dof: float) -> float:
    """In errors, to the edge of a region of that probability."""
    if math.isinf(dof):
        return float(special.chdtri(dimensions, 1 - level))
    return dimensions * float(special.fdtri(dimensions, dof, level))


class Threshold(NamedTuple):
    """Between the rise in cost and the squared distance in errors, for some parameters.

    Where the noise was estimated the cost is n ln(RSS/n) or the like, so it rises ever more slowly.
    """

    dof: float  # of the estimated noise; inf if it is known
    unit: float  # the rise that one error is worth, close to the minimum
    points: float = math.inf  # that n

    def rise(self, level: float, dimensions: int) -> float:
        rise = self.unit * _squared_distance(level, dimensions, self.dof)
        return rise if math.isinf(self.points) else self.points * math.log1p(rise / self.points)

    def p_value(self, rise: Any, dimensions: int) -> Any:
        """The chance of a higher rise: the inverse of `rise`."""
        rise = np.maximum(rise, 0.0)
        if math.isfinite(self.points):
            rise = self.points * np.expm1(rise / self.points)
        square = rise / self.unit
        if math.isinf(self.dof):
            return special.chdtrc(dimensions, square)
        return special.fdtrc(dimensions, self.dof, square / dimensions)


def threshold(result: Result, of: Sequence[int] | None = None) -> Threshold:
    """For the parameters at these places: the safest of theirs."""
    workings, places = result.workings, slice(None) if of is None else list(of)
    cost, verdicts = workings.cost, workings.verdicts
    dof = float(noise_dofs(cost, verdicts)[0, places].min(initial=math.inf))
    if verdicts.plain_roots is None:
        return Threshold(dof, float(verdicts.units[0]))
    full = np.square(verdicts.roots[0]).sum(axis=0)[places]
    plain = np.square(verdicts.plain_roots[0]).sum(axis=0)[places]
    unit = float(np.max(full[plain > 0] / plain[plain > 0], initial=0)) or 1.0
    if has_sandwich(cost) or math.isinf(dof):
        return Threshold(dof, unit)
    return Threshold(dof, unit, dof * unit if cost.noise_groups else cost.count)


def rise(result: Result, level: float, dimensions: int, of: Sequence[int] | None) -> float:
    if result.workings.cost.kind == "cost":
        raise InputError('A bare cost has no errors. If it is -ln L, fit it with kind="nll".')
    found = threshold(result, of)
    if result.scatter_is_estimated and not result.dof:
        raise InputError("No degrees of freedom are left to estimate the scatter. Give sigma.")
    if result.scatter_is_estimated and not found.unit:
        raise InputError("The data lie exactly on the model, so they show no scatter. Give sigma.")
    return found.rise(check_level(level), dimensions)


class Propagated(NamedTuple):
    """A quantity's value, its standard error (for each part, if complex), and their dof."""

    value: Any
    error: Any
    dof: Any

    def estimate(self, level: float) -> Estimate:
        value, error = plain(self.value), plain(self.error)
        reach = plain(quantile(self.dof, check_level(level)) * error)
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


class Linearised(NamedTuple):
    """A quantity of n real numbers, as a function of k parameters."""

    value: Any
    slopes: Floats  # of shape (k, n)
    bends: Callable[[Floats], Floats]  # second differences over each of p moves, of shape (p, n)


def linearised(
    function: Callable[[Values], Any], parameters: Parameters, cause: str | None = None
) -> Linearised:
    """At the parameters' start."""
    with np.errstate(all="ignore"):
        value = np.asarray(function(parameters.values(parameters.start)))
        finite = np.isfinite(value)

        def where_finite(values: Values) -> Any:
            return np.where(finite, function(values), 0)

        evaluator = _engine_for(where_finite, parameters, cause)
        slopes = evaluator.jacobians(parameters.table[:1])[0, :-1]

    def bends(moves: Floats) -> Floats:
        return bends_of(evaluator, parameters, parameters.table[:1], moves[None])[0]

    return Linearised(value, slopes, bends)


def bends_of(evaluator: Evaluator, parameters: Parameters, points: Floats, moves: Floats) -> Floats:
    """Second differences of the terms, for m points with p moves each. NaN past a bound."""
    (count, k), (_, lower, upper) = points.shape, parameters.table
    ends = points[:, None] + np.array([moves, -moves])
    is_inside = np.all((lower <= ends) & (ends <= upper), axis=(0, 3)) & moves.any(axis=2)
    bends = np.full((count, moves.shape[1], evaluator.count), np.nan)
    if is_inside.any():
        centres = evaluator.terms(points)[np.nonzero(is_inside)[0]]
        with contextlib.suppress(Exception):  # the function need not work so far from the fit
            up, down = (evaluator.terms(end[is_inside].reshape(-1, k)) for end in ends)
            rounding = _ROUNDING * (np.abs(up) + np.abs(down))
            second = up + down - 2 * centres
            bends[is_inside] = np.where(np.abs(second) > rounding, second, 0.0)
    return bends


def error_axes(roots: Floats, slopes: Floats) -> Floats:
    """Moves of one error that span the covariance of the parameters which a quantity uses."""
    is_used = np.any(slopes != 0, axis=(*range(slopes.ndim - 2), -1))
    is_used |= not is_used.any()  # exactly stationary
    if 2 * np.count_nonzero(is_used) > len(is_used):  # there is little to gain
        return np.where(np.isnan(roots), 0.0, roots)
    axes = np.zeros((*roots.shape[:-2], is_used.sum(), roots.shape[-1]))
    axes[..., is_used] = np.linalg.qr(np.nan_to_num(roots[..., is_used]), mode="r")
    return axes


def shaped_like(value: Any, errors: Floats) -> Any:
    both = errors[: value.size] + 1j * errors[value.size :] if value.dtype.kind == "c" else errors
    return np.where(np.isfinite(value), both.reshape(value.shape), math.nan)


def slopes_of_all(result: Result) -> Floats:
    """The derivatives of every parameter's elements by the free ones."""
    parameters = result.workings.parameters
    columns = []
    for name, shape in parameters.shapes.items():
        if name in parameters.tied:
            columns.append(linearised(operator.itemgetter(name), parameters).slopes)
        else:
            columns.append(np.equal.outer(np.array(result.names, str), elements(name, shape)) * 1.0)
    return np.hstack(columns)


def at_vectors(result: Result, function: Callable[[Values], Any], vectors: Floats) -> Any:
    """A function of the parameters at many vectors, along the first axis."""
    parameters, cause = result.workings.parameters, result.workings.cost.forced_cause
    if not (cause or Reach([function]).is_blind):  # one check would not speak for all the vectors
        cause = "it may tell stand-ins from numbers"
    with np.errstate(all="ignore"):
        value = np.asarray(function(parameters.values(result.x)))
        if not len(vectors):
            return np.empty((0, *value.shape))
        terms = _engine_for(function, parameters, cause).terms(np.ascontiguousarray(vectors))
    if value.dtype.kind == "c":
        terms = terms[:, : value.size] + 1j * terms[:, value.size :]
    return terms.reshape(len(vectors), *value.shape)


def propagated(result: Result, function: Callable[[Values], Any]) -> Propagated:
    """A function of the parameters at the fit, whether that is live or was loaded."""
    value, slopes, bends = result.linearised(function)
    covariance = result.factored_covariance
    with np.errstate(all="ignore"):
        second_differences = bends(error_axes(covariance.root, slopes))
        errors = shaped_like(
            value, with_second_order(covariance.errors(slopes), second_differences)
        )
    dofs = least_dofs(result.interval_dofs, slopes).reshape(-1, *value.shape).min(axis=0)
    return Propagated(value, errors, dofs)


def interval(result: Result, name: str, level: float) -> Estimate:
    values, errors = result.values, result.errors
    if name in result.names:
        own, _, index = name.partition("[")
        key = tuple(map(int, index[:-1].split(","))) if index else ()
        value, error = (np.asarray(table[own])[key] for table in (values, errors))
        dof = result.interval_dofs[result.names.index(name)]
        return Propagated(value, error, dof).estimate(level)
    for own, value in values.items():
        if name == own or name in (names := elements(own, np.shape(value))):
            whole = propagated(result, operator.itemgetter(own))._replace(error=errors[own])
            if name == own:
                return whole.estimate(level)
            return Propagated(*(np.ravel(a)[names.index(name)] for a in whole)).estimate(level)
    if (known := result.derived.get(name)) is not None:
        function = result.offered.get(name)
        if function is not None:
            return propagated(result, function).estimate(level)
        return Propagated(known.value, known.error, result.interval_dofs.min()).estimate(level)
    choices = [*dict.fromkeys([*values, *result.names]), *result.derived]
    raise InputError(f"There is no parameter {name!r}. {suggest(name, choices)}")
