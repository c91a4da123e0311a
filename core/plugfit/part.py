"""One objective's share of a cost: compiled if it can be traced, and called as it is otherwise."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import engine
from .data import Data
from .engine import Evaluator, Recorder, Untraceable
from .engine.jit import Floats, Ints
from .engine.plain import dot
from .errors import InputError, ModelFailure, PluginError, rows_where, shown
from .model import FunctionModel
from .objective import DataObjective, rebuilt
from .parameters import Parameters
from .predictions import SAMPLE, agrees_in_pieces, model_recording, spread_rows
from .protocols import Values
from .reuse import Precedent
from .snapshot import Snapshot

Function = Callable[[Any, Values], Any]  # of an objective and its parameter values
FROM_USER = "_raised_by_users_function"  # marks an exception that must pass through unchanged
_FAILURES = (ModelFailure, ArithmeticError, np.linalg.LinAlgError)
_LOOSE, _COARSE, _FAR_IN_X = 1e-6, 1e-3, 1e6  # see `Part.tolerance`
_DOMAIN_ERRORS = ("math domain error", "expected a positive input", "expected a nonnegative input")
_LARGE = 8 * SAMPLE  # rows


def terms_of(objective: Any, values: Values) -> Any:
    return objective.terms(values)


class Part:
    """`names` maps the objective's parameter names to those of `parameters`, if they differ.

    `batches` holds the columns that vary between data sets, and perhaps row "weights", each with
    the data sets along its first axis. A `cause` is a reason not to compile.
    """

    failure: BaseException | None = None
    precedent: Any = None  # if an earlier fit's trace was reused
    model_recording: engine.Compiled | None = None  # which is quicker to check, in a large fit

    def __init__(
        self,
        objective: Any,
        parameters: Parameters,
        batches: Mapping[str, Any],
        cause: str | None = None,
        names: Mapping[str, str] | None = None,
        label: str = "",
        function: Function = terms_of,
    ) -> None:
        self.objective, self.batches, self.cause, self.label = objective, batches, cause, label
        self.names, self.places = names, None
        if names is not None:
            parameters, self.places = parameters.restricted(names.values())
        elif parameters.tied:
            self.names = {name: name for name in objective.parameters}
        self.parameters = parameters
        self.squared = objective.kind == "residuals"
        self.evaluator = self.evaluator_of(function, self.squared, weighted=True)
        self.cause = self.evaluator.cause
        if self.evaluator.count >= _LARGE and not batches and function is terms_of:
            self.model_recording = model_recording(self)

    @property
    def functions(self) -> list[Any]:
        """What may hold code of the user's: the objective with its model, and the ties."""
        objective, ties = self.objective, self.parameters.tied.values()
        if vars(type(objective)).get("is_pure") and type(objective.model) is FunctionModel:
            objective = objective.model.function  # which saves a tenth of a small fit's time
        return [objective, *[tie.function for tie in ties]]

    @property
    def _has_many_sets(self) -> bool:
        return bool(self.batches.keys() - {"weights"}) or len(self.batches.get("weights", ())) > 1

    @functools.cached_property
    def tolerance(self) -> float:
        """How far a tape's cost may be from a plain call's, relative to its size.

        With errors in x a plain call takes slopes by differences, which an offset makes coarse.
        """
        data: Any = getattr(self.objective, "data", None)
        if getattr(data, "sigma_x", None) is None or not isinstance(data.x, np.ndarray):
            return _LOOSE
        return _COARSE if np.abs(data.x).max() > _FAR_IN_X * data.sigma_x.max() else _LOOSE

    def own_points(self, points: Floats) -> Floats:
        return points if self.places is None else points.take(self.places, 1)

    def own_roots(self, roots: Floats) -> Floats:
        """From roots of the whole covariance, those of its own parameters'."""
        return roots if self.places is None else roots[..., self.places]

    def values(self, vector: Any, recorder: Recorder | None = None) -> Values:
        values = self.parameters.values(vector, recorder)
        return values if self.names is None else {own: values[n] for own, n in self.names.items()}

    def evaluator_of(self, function: Function, squared: bool, weighted: bool = False) -> Evaluator:
        """An evaluator for any function of the objective and its parameter values."""
        weights = self.batches.get("weights") if weighted else None
        if weights is not None and squared:
            weights = np.sqrt(weights)
        cause = self.cause
        if cause is None:
            try:
                return self._traced(self.objective, function, squared, weights)
            except Exception as error:  # if it is the function's own fault, a plain call shows it
                kind = (
                    ""
                    if type(error) is Untraceable
                    else f"tracing it raised {type(error).__name__}: "
                )
                cause = kind + str(error).partition("\n")[0][:200]
        if self.batches.keys() - {"weights"} or (weights is not None and self._has_many_sets):
            raise Untraceable(cause)
        call = _PlainCall(self, function, None if weights is None else weights[0])
        start, lower, upper = self.parameters.table
        if (first := call(start)) is None:
            raise self.start_error(start)
        call.count = len(first)
        plain = (engine.PlainRows if squared else engine.PlainSum)(
            call, len(first), lower, upper, cause
        )
        plain.remember(start, first)
        if isinstance(plain, engine.PlainSum) and self.objective.kind == "cost":
            plain.unit = 0.0
        return plain

    def _traced(
        self, objective: Any, function: Function, squared: bool, weights: Any
    ) -> engine.Compiled:
        precedent = None
        if not self.batches:
            names = None if self.places is None else self.names
            precedent = Precedent(objective, self.parameters, function, names)
            if precedent.evaluator is not None:
                if function is terms_of:
                    self.precedent = precedent.found
                return precedent.evaluator
        recorder, k = Recorder(), len(self.parameters.names)
        data = getattr(objective, "data", None)
        with Snapshot(function, *self.functions) as snapshot:
            values = self.values(recorder.parameters(k), recorder)
            if hasattr(data, "traced") and (self.batches or hasattr(objective, "__attrs_attrs__")):
                objective = rebuilt(objective, data.traced(recorder, self.batches))  # type: ignore[union-attr]
            terms = function(objective, values)
        if snapshot.kept_stand_ins and self._has_many_sets:  # whose chunks would share that state
            raise Untraceable("it keeps what it computes")
        if weights is not None:
            terms = _weighted(recorder.operand(terms), recorder.load(weights[0], weights))
        evaluator = engine.compile_terms(recorder, terms, k, squared)
        if precedent is not None:
            precedent.keep(recorder, evaluator)
        return evaluator

    def plain_terms(self, point: Floats) -> Floats | None:
        """The terms from a plain call, for the first data set."""
        weights = self.batches.get("weights")
        if weights is not None:
            weights = np.sqrt(weights[0]) if self.squared else weights[0]
        return _PlainCall(self, terms_of, weights)(point)

    def start_error(self, start: Floats) -> InputError:
        terms = self.plain_terms(start)
        if terms is None:
            why = f"raises {type(self.failure).__name__} ({self.failure})"
        elif np.isfinite(terms).all():
            why = "is so large that the cost overflows"
        else:
            why = "is not finite" + f" in {rows_where(~np.isfinite(terms))}" * (len(terms) > 1)
        explain = getattr(self.objective, "explain", None)
        reason = explain(self.values(start)) if explain and terms is not None else None
        subject = "The model" if hasattr(self.objective, "model") else "The function"
        error = InputError(
            f"{reason or f'{subject} {why}'}{f' for {self.label}' * bool(self.label)} at the start "
            f"{shown(self.parameters.values(start))}. Give a start at which it can be evaluated."
        )
        error.__cause__ = self.failure
        return error

    def agrees(self, point: Floats, cost: float) -> bool:
        """Whether a plain call gives this cost, beyond any doubt."""
        gap, size = self.disagreement(point, cost)
        return gap <= 1e-9 * size

    def disagreement(self, point: Floats, cost: float | None = None) -> tuple[float, float]:
        """How far the tape's cost is from a plain call's, and the size of that cost."""
        evaluator = self.evaluator
        cost = evaluator.costs(point[None])[0] if cost is None else cost
        if self.model_recording and math.isfinite(cost) and agrees_in_pieces(self, point):
            return 0.0, abs(cost)
        terms = self.plain_terms(point)
        if terms is None:
            return (0.0 if cost == math.inf else math.inf), 0.0
        if self.squared:
            size = plain = dot(terms, terms)
        else:
            plain, size = terms.sum(), np.abs(terms).sum()
        if not math.isfinite(size):
            return (0.0 if cost == math.inf else math.inf), 0.0
        return abs(plain - cost), size

    @property
    def sample(self) -> "Part | None":
        """The same recording on a few of many rows, if each of its rows stands alone."""
        data = getattr(self.objective, "data", None)
        if self.evaluator.count < _LARGE or self.batches or self.cause or type(data) is not Data:
            return None
        if self.evaluator.count not in (len(data), 2 * len(data)):  # a complex row counts twice
            return None
        try:
            return _Sample(self, spread_rows(len(data)))
        except (Untraceable, InputError, PluginError):
            return None


class _Sample(Part):
    """Some rows of a part. They are picked from its recordings, so the model sees the whole x."""

    def __init__(self, whole: Part, rows: Ints) -> None:
        self.__dict__.update(whole.__dict__, model_recording=None)
        self._whole, self._rows = whole, rows
        self.evaluator = self._picked(whole.evaluator)
        self.objective = rebuilt(whole.objective, whole.objective.data.take(rows))

    def _picked(self, evaluator: Evaluator) -> Evaluator:
        picked = evaluator.on_rows(self._rows) if isinstance(evaluator, engine.Compiled) else None
        if picked is None:
            raise Untraceable("its rows depend on each other")
        return picked

    def evaluator_of(self, function: Function, squared: bool, weighted: bool = False) -> Evaluator:
        try:
            return self._picked(self._whole.evaluator_of(function, squared))
        except Untraceable:
            return super().evaluator_of(function, squared)


def _weighted(terms: Any, weights: Any) -> Any:
    weights = weights.reshape(terms.shape)
    return np.where(weights > 0, terms * weights, 0.0)


class _PlainCall:
    """A function of the free vector that gives a flat array, or None where the model fails."""

    count: int | None = None

    def __init__(self, part: Part, function: Function, weights: Any) -> None:
        self._part, self._function, self._weights = part, function, weights

    def __call__(self, vector: Floats) -> Floats | None:
        part = self._part
        try:
            terms = self._function(part.objective, part.values(vector))
            # A user's function may hand out the same buffer each time.
            terms = (
                np.asarray(terms) if isinstance(part.objective, DataObjective) else np.array(terms)
            )
        except Exception as error:
            if isinstance(error, _FAILURES) or (
                type(error) is ValueError and str(error).startswith(_DOMAIN_ERRORS)
            ):
                part.failure = error
                return None
            setattr(error, FROM_USER, True)
            if not isinstance(error, InputError):
                values = dict(zip(part.parameters.names, vector, strict=True))
                error.add_note(f"plugfit called it with {shown(values)}")
            raise
        if self._weights is not None:
            terms = _weighted(terms, self._weights)
        if terms.dtype.kind == "c":
            terms = np.concatenate([terms.real.ravel(), terms.imag.ravel()])
        try:
            flat: Floats = terms.ravel().astype(float, copy=False)
        except (TypeError, ValueError):
            raise InputError(f"The function must return numbers, not {terms!r}.") from None
        if self.count is not None and len(flat) != self.count:
            if len(flat) == 1 and not math.isfinite(flat[0]):
                return None
            if part.squared:
                raise InputError(f"The function returned {self.count} values and then {len(flat)}.")
        return flat


class Minimum:
    """What `p_values`, `sandwich` and `checks` are shown: m fits of an objective's k parameters.

    Attributes:
        costs: the objective's own cost at each, of shape (m,).
        points: the fitted values of its free parameters, of shape (m, k).
        roots: matrices W of k columns, with WᵀW the covariance of those. A quantity with the
            gradient g has the error |Wg|, which keeps its digits where gᵀCg does not.
        dof: its points less the parameters that they determine.
        weights: of each row in each fit, or 1.
    """

    def __init__(self, part: Part, points: Floats, sets: Ints, costs: Floats) -> None:
        self._part, self.points, self._sets = part, part.own_points(points), sets
        self.costs = costs
        self.roots: Floats
        self.dof: Any
        weights = part.batches.get("weights")
        chosen = sets if len(sets) else np.zeros(len(points), int)
        self.weights: Any = 1.0 if weights is None else weights[chosen].reshape(len(points), -1)

    @functools.cached_property
    def covariances(self) -> Floats:
        """Of its parameters, of shape (m, k, k)."""
        return self.roots.mT @ self.roots

    def differentiate(self, function: Function) -> Floats:
        """Shape (m, k + 1, n): the derivatives of function(objective, values), then its values."""
        return self._part.evaluator_of(function, True).jacobians(self.points, self._sets)

    def evaluate(self, function: Function) -> Floats:
        """Shape (m, n): the values of function(objective, values)."""
        return self._part.evaluator_of(function, True).terms(self.points, self._sets)
