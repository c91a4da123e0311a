"""Find the points at which a recording may be wrong, at less cost than a plain call for each.

A plain call takes longer than a compiled fit, so each function is compared in the quickest way that
would show a difference at any one point. What fails here gets the core's full check, which decides.
"""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plugfit import Values
from plugfit.cost import LARGE_FIT, Function, Terms, spread_rows, terms_of
from plugfit.inputs import data_of, each_predictor, model_of, named_predictors
from plugfit.kernels import Bools, Floats, In2, Ints, Out1, summing_kernel, threads

from .evaluator import Translation, extremes
from .tracing.reach import Reach, users_code
from .translation import traced

_PIECE = 32_000  # values in one plain call, so that its temporary arrays stay in the cache
# Shares of a curve's variation and of its size that count as rounding.
_OF_VARIATION, _OF_SIZE = 1e-8, 1e-13


def _predicted(objective: Any, values: Values) -> Any:
    """The model at the data's x; for a histogram, at the centres of its bins."""
    return objective.predict(values, objective.data.centres)


def _as_real_rows(values: Any) -> Floats:
    """A flat row for each entry of the first axis, laid out as an evaluator's terms are."""
    rows = values.reshape(len(values), -1)
    if rows.dtype.kind == "c":
        rows = np.hstack([rows.real, rows.imag])
    return np.ascontiguousarray(rows, float)


@summing_kernel
def _excess(recorded: In2, plain: In2, excess: Out1) -> None:
    """For each row, by how much the gap exceeds what rounding allows."""
    for row in range(len(plain)):
        gap = variation = 0.0
        first = plain[row, 0]
        for index in range(plain.shape[1]):
            gap += abs(recorded[row, index] - plain[row, index])
            variation += abs(plain[row, index] - first)
        excess[row] = gap - _OF_VARIATION * variation - _OF_SIZE * abs(first) * plain.shape[1]


def _differs(recorded: Floats, plain: Floats) -> Bools:
    """For each row, whether the two differ by more than rounding."""
    if recorded.shape != plain.shape:
        return np.ones(len(plain), bool)
    excess = np.empty(len(plain))
    _excess(recorded, plain, excess)
    if not math.isfinite(excess.sum()):  # a model may fail at points that are left out
        both_fail = ~(np.isfinite(recorded) | np.isfinite(plain))
        _excess(np.where(both_fail, 0, recorded), np.where(both_fail, 0, plain), excess)
    return ~(excess <= 0)


class Screening:
    """How the evaluator of some terms, which number `count`, finds its suspects."""

    def __init__(self, terms: Terms, count: int) -> None:
        is_large = count >= LARGE_FIT and terms.function is terms_of and not terms.batch
        self._large_model = _model_recording(terms) if is_large else None
        self._batch: _BatchScreen | None = None

    def suspects(self, terms: Terms, points: Floats, sets: Ints) -> Sequence[int]:
        """As `Evaluator.suspects`."""
        if len(points) == 1:
            model = self._large_model
            return () if model and _agrees_in_pieces(model, terms, points[0]) else (0,)
        if not len(sets):  # a function of the parameters alone
            is_pure = Reach(users_code(terms)).is_pure
            return extremes(points).tolist() if is_pure else [*range(len(points))]
        # The full check of one fit covers the objective itself.
        return sorted({0, *self._for_batch(terms).suspects(points, sets).tolist()})

    def extremes_suffice(self, terms: Terms) -> bool:
        """As `Evaluator.extremes_suffice`."""
        screen = self._for_batch(terms)
        return screen.is_analytic and not (screen.reads_own_data or terms.parameters.varying)

    def _for_batch(self, terms: Terms) -> _BatchScreen:
        if self._batch is None or self._batch.terms is not terms:
            self._batch = _BatchScreen(terms)
        return self._batch


def _recording(terms: Terms, function: Function) -> Translation | None:
    batch = {name: column for name, column in terms.batch.items() if name != "weights"}
    try:
        return traced(terms._replace(function=function, squared=True, batch=batch))
    except Exception:  # then the whole objective is called
        return None


def _model_recording(terms: Terms) -> Translation | None:
    """The model alone, if checking it stands for checking the whole objective."""
    data = data_of(terms.objective)
    if data is None or not hasattr(terms.objective, "predict"):
        return None
    if any(array.shape != data.shape for array in named_predictors(data.x).values()):
        return None
    return _recording(terms, _predicted) if Reach(users_code(terms)).is_pure else None


def _agrees_in_pieces(model: Translation, terms: Terms, point: Floats) -> bool:
    """Whether the model's recording is right on every row of a large fit, by plain calls on a few
    rows at a time. False if that cannot be shown; then the whole objective has to be called."""
    objective: Any = terms.objective
    data, values = objective.data, terms.values(point)
    x = each_predictor(data.x, np.ravel)
    pieces: list[Ints | slice] = [
        slice(first, first + _PIECE) for first in range(0, len(data), _PIECE)
    ]
    if model.is_analytic and not model.has_looked:
        # Both are one analytic function of x on every row, so if they differ, then almost anywhere.
        pieces = [spread_rows(len(data))]

    def check(index: int) -> None:
        recording = model.on_rows(rows := pieces[index])
        with np.errstate(all="ignore"):
            plain = objective.evaluate(each_predictor(x, operator.itemgetter(rows)), values)
            if not recording or _differs(recording.terms(point[None]), _as_real_rows(plain[None])):
                raise ValueError("the model differs on these rows, or needs the others")

    try:
        threads.for_each(check, len(pieces))
    except Exception:  # a call with the whole x will tell whose fault it is
        return False
    return True


class _BatchScreen:
    """Finds the fits in which one objective's recording may be wrong.

    Fit i has the data set `sets[i]` and ended at `points[i]`.
    """

    def __init__(self, terms: Terms) -> None:
        self.terms, objective = terms, terms.objective
        self._is_pure = Reach(users_code(terms)).is_pure
        # An objective that cannot tell stand-ins from numbers leaves only its model to check.
        is_blind = Reach([objective], without=model_of(objective)).is_blind
        self._function = _predicted if is_blind and hasattr(objective, "predict") else terms_of
        self._recording = recording = _recording(terms, self._function)
        self.reads_own_data = self._function is terms_of or "x" in terms.batch
        self.is_analytic = bool(self._is_pure and recording and recording.is_analytic)

    def suspects(self, points: Floats, sets: Ints) -> Ints:
        """The fits that no quick comparison clears."""
        fits, terms = np.arange(len(sets)), self.terms
        if self._recording is None:
            return fits
        if self._is_pure:
            fixed = [column[sets] for column in terms.parameters.varying.values()]
            fits = extremes(np.column_stack([points, *fixed]) if fixed else points)
            # Two analytic functions that agree at such points agree between them.
            if not (self.is_analytic or data_of(terms.objective) is None):
                differs = self._differ(points, sets, self._broadcast_call)
                fits = np.union1d(fits, np.flatnonzero(differs))
        return fits[self._differ(points[fits], sets[fits], self._call_for_each)]

    def _differ(self, points: Floats, sets: Ints, call: Callable[[Floats, Ints], Any]) -> Bools:
        """For each fit, whether `call` does not give what the recording gives."""
        assert self._recording is not None
        share, differs = max(_PIECE // self._recording.count, 1), np.ones(len(sets), bool)
        for first in range(0, len(sets), share):
            some = slice(first, first + share)
            recorded = self._recording.terms(points[some], sets[some])
            with contextlib.suppress(Exception):  # the full check meets it again, and reports it
                differs[some] = _differs(recorded, _as_real_rows(call(points[some], sets[some])))
        return differs

    def _values(self, vector: Any, sets: Any) -> Values:
        varying = self.terms.parameters.varying
        return self.terms.values(vector, {name: column[sets] for name, column in varying.items()})

    def _call_for_each(self, points: Floats, sets: Ints) -> Any:
        objective, answers = self.terms.objective, []
        for index, point in zip(sets.tolist(), points, strict=True):
            if self.reads_own_data:
                objective = self.terms.for_set(index).objective
            answers.append(np.array(self._function(objective, self._values(point, index))))
        return np.array(answers)

    def _broadcast_call(self, points: Floats, sets: Ints) -> Any:
        """The model for many fits at once, with a column in place of each parameter."""
        objective: Any = self.terms.objective
        data, batch = objective.data, self.terms.batch
        x = batch["x"][sets] if "x" in batch else data.x
        if data.edges:
            x = data.centres
        column = (len(sets), *[1] * len(data.shape))
        return objective.evaluate(
            x, self._values(points.T.reshape(-1, *column), sets.reshape(column))
        )
