"""Carry the parameters' covariance over to any function of them: live, loaded or in a batch."""

import contextlib
import functools
import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from ..cost.agreement import checked_evaluator
from ..cost.engine import EngineChoice
from ..cost.evaluator import Evaluator
from ..errors import InputError
from ..inputs.parameters import Parameters
from ..kernels import Floats, Ints
from ..protocols import Bools, Values
from ..registry.lookup import tools
from .covariance import Covariance, least_dofs, quantile, with_second_order

ONE_SIGMA = 0.6827
_FEW_PARAMETERS = 24  # with more, it pays to find those that a quantity reads
_ROUNDING = 1e-12  # of a value: a second difference so small is none

Quantity = Callable[[Values], Any]  # a function of all the parameters by name


@attrs.frozen(eq=False)
class Estimate:
    """A `value` with its standard `error`, and an interval of probability `level`.

    It unpacks as (low, high). For a curve or a batch, all four are arrays.
    """

    value: Any
    error: Any
    low: Any
    high: Any
    level: float

    def __iter__(self) -> Iterator[Any]:
        return iter((self.low, self.high))

    def __str__(self) -> str:
        return tools["report.text"](self)

    def __format__(self, specification: str) -> str:
        return tools["publishing.formatted"](self, specification)


def plain(value: Any) -> Any:
    """A Python number, or an array of one's own."""
    array = np.array(value, np.result_type(value, float))
    return array if array.ndim else array.item()


def check_level(level: object) -> float:
    """Refuse what is no probability."""
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        raise InputError(f"level is {level!r}. Give a probability between 0 and 1, such as 0.95.")
    return float(level)


class Propagated(NamedTuple):
    """A quantity's value, its standard error (for each part, if complex), and their dof."""

    value: Any
    error: Any
    dof: Any

    def estimate(self, level: float) -> Estimate:
        """With the symmetric interval of that probability."""
        value, error = plain(self.value), plain(self.error)
        reach = plain(quantile(self.dof, check_level(level)) * error)
        return Estimate(value, error, value - reach, value + reach, level)


class _WatchedValues(Mapping[str, Any]):
    """Notes the names that are read."""

    def __init__(self, values: Values) -> None:
        self._values, self.read = values, dict[str, None]()

    def __getitem__(self, name: str) -> Any:
        value = self._values[name]
        self.read[name] = None
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class Propagator(NamedTuple):
    """All that propagation needs to know of m fits. The function must work at `parameters.start`.

    Attributes:
        points: the free parameters' values, of shape (m, k).
        dofs: of Student's t for each of those.
        by_fitted: for a loaded result, whose tied and fixed `parameters` count as free too: their
            slopes by those that were fitted, to which `covariance` and `dofs` belong.
    """

    parameters: Parameters
    points: Floats
    covariance: Covariance
    dofs: Floats
    engine: EngineChoice
    by_fitted: Floats | None = None

    def evaluate(self, function: Quantity, points: Floats) -> Any:
        """The function at any points, which lie along the first axis."""
        with np.errstate(all="ignore"):
            value = np.asarray(function(self.parameters.values(self.parameters.start)))
            if not len(points):
                return np.empty((0, *value.shape))
            points = np.ascontiguousarray(points)
            evaluator = checked_evaluator(function, self.parameters, self.engine, points)
            return _shaped_like(value, evaluator.terms(points))

    def linearised(self, function: Quantity) -> tuple[Any, Floats, Evaluator]:
        """Its value in each fit; its n real numbers' slopes, of shape (m, k, n); its evaluator."""
        value = np.asarray(function(self.parameters.values(self.parameters.start)))
        is_single = len(self.points) == 1 and np.array_equal(self.points[0], self.parameters.start)
        if is_single and not (is_finite := np.isfinite(value)).all():
            function = functools.partial(_where, is_finite, function)  # the rest still has errors
        evaluator = checked_evaluator(function, self.parameters, self.engine, self.points)
        both = evaluator.jacobians(self.points)
        both[:, :-1][np.isnan(self.points)] = 0.0  # of data that were left out
        values = value[None] if is_single else _shaped_like(value, both[:, -1])
        if is_single and evaluator.tolerance:  # the plain call's own solver may be a rough one
            values = np.where(is_finite, _shaped_like(value, both[:, -1]), values)
        return values, both[:, :-1], evaluator

    def narrowed(self, function: Quantity) -> "Narrowed":
        """For one fit, leave out the parameters that the function does not read. A curve of a
        joint fit then costs what its own data set costs."""
        parameters, whole = (
            self.parameters,
            Narrowed(self, function, np.arange(self.points.shape[1])),
        )
        if len(self.points) > 1:
            return whole
        values = parameters.values(parameters.start)
        function(watched := _WatchedValues(values))
        own, places = parameters.restricted(watched.read)
        fitted, by_fitted = places, self.by_fitted
        if by_fitted is not None:
            fitted = np.flatnonzero(by_fitted[:, places].any(axis=1))
            by_fitted = by_fitted[np.ix_(fitted, places)]
        if not len(fitted):
            return whole
        root, flat = (matrices[..., fitted] for matrices in self.covariance)
        if np.isfinite(root).all():
            root = np.asarray(np.linalg.qr(root, mode="r"))
        covariance = Covariance(root, flat[:, flat[0].any(axis=1)])
        points, dofs = np.ascontiguousarray(self.points[:, places]), self.dofs[:, fitted]
        narrow = Propagator(own, points, covariance, dofs, self.engine, by_fitted)
        return Narrowed(narrow, lambda some: function(values | dict(some)), places)

    def propagate(self, function: Quantity) -> Propagated:
        """To first order, and to second where that vanishes. The fits lie along the first axis."""
        with np.errstate(all="ignore"):
            if self.points.shape[1] <= _FEW_PARAMETERS:
                values, slopes, evaluator = self.linearised(function)
                if slopes.any():  # or else they do not show which parameters matter
                    return self._propagated(values, slopes, evaluator)
            narrow, function, _ = self.narrowed(function)
            return narrow._propagated(*narrow.linearised(function))

    def _propagated(self, values: Any, slopes: Floats, evaluator: Evaluator) -> Propagated:
        with np.errstate(all="ignore"):
            slopes = slopes if self.by_fitted is None else self.by_fitted @ slopes
            moves = _error_axes(self.covariance.root, slopes)
            moves = moves if self.by_fitted is None else moves @ self.by_fitted
            second = self._second_differences(evaluator, moves)
            errors = with_second_order(self.covariance.errors(slopes), second)
            errors = np.where(np.isfinite(values), _shaped_like(values[0], errors), math.nan)
        parts = 2 if values.dtype.kind == "c" else 1
        dofs = least_dofs(self.dofs, slopes).reshape(len(values), parts, *values.shape[1:]).min(1)
        return Propagated(values, errors, dofs)

    def _second_differences(self, evaluator: Evaluator, moves: Floats) -> Floats:
        """For p moves from each point, of shape (m, p, n). NaN past a bound."""
        ends = self.points[:, None] + np.array([moves, -moves])
        is_inside = self.parameters.are_inside(ends).all(axis=0) & moves.any(axis=2)
        found = np.full((*is_inside.shape, evaluator.count), np.nan)
        if is_inside.any():
            centres = evaluator.terms(self.points)[np.nonzero(is_inside)[0]]
            with contextlib.suppress(Exception):  # the function need not work so far from the fit
                up, down = (evaluator.terms(end[is_inside]) for end in ends)
                rounding, second = _ROUNDING * (np.abs(up) + np.abs(down)), up + down - 2 * centres
                found[is_inside] = np.where(np.abs(second) > rounding, second, 0.0)
        return found


class Narrowed(NamedTuple):
    """A propagator and a function of fewer parameters, and the `places` that those had."""

    propagator: Propagator
    function: Quantity
    places: Ints


def _where(is_wanted: Bools, function: Quantity, values: Values) -> Any:
    return np.where(is_wanted, function(values), 0)


def _error_axes(roots: Floats, slopes: Floats) -> Floats:
    """Moves of one error that span the covariance of the parameters which a quantity uses."""
    is_used = np.any(slopes != 0, axis=(0, 2))
    is_used |= not is_used.any()  # exactly stationary
    if 2 * np.count_nonzero(is_used) > len(is_used):  # there is little to gain
        return np.where(np.isnan(roots), 0.0, roots)
    triangles = np.linalg.qr(np.nan_to_num(roots[..., is_used]), mode="r")
    axes = np.zeros((*np.shape(triangles)[:2], len(is_used)))
    axes[..., is_used] = triangles
    return axes


def _shaped_like(value: Any, rows: Floats) -> Any:
    """From rows of real numbers, as an evaluator lays them out."""
    both = rows[:, : value.size] + 1j * rows[:, value.size :] if value.dtype.kind == "c" else rows
    return both.reshape(len(rows), *value.shape)
