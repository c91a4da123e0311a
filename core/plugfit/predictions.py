"""Compare a model's recording with plain calls, at less cost than one of the whole objective."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from .arrays import each_predictor, named_predictors
from .engine import Compiled, threads
from .engine.jit import Floats, In2, Ints, Out1, summing_kernel
from .protocols import Values
from .reach import Reach

if TYPE_CHECKING:
    from .part import Part

SAMPLE = 4096  # rows that stand for a large fit
PIECE = 32_000  # values in one plain call, so that its temporary arrays stay in the cache
# Shares of a curve's variation and of its size that count as rounding.
_OF_VARIATION, _OF_SIZE = 1e-8, 1e-13


def predicted(objective: Any, values: Values) -> Any:
    """The model at the data's x; for a histogram, at the centres of its bins."""
    return objective.predict(values, objective.data.centres)


def spread_rows(count: int) -> Ints:
    """A sample of rows, uneven so that it cannot fall in step with a period or an image's width."""
    places = np.arange(SAMPLE) + np.arange(SAMPLE) * 0.6180339887 % 1
    return (places * (count / SAMPLE)).astype(np.int64)


def as_real_rows(values: Any) -> Floats:
    """A flat row for each entry of the first axis, laid out as an evaluator's terms are."""
    rows = values.reshape(len(values), -1)
    if rows.dtype.kind == "c":
        rows = np.hstack([rows.real, rows.imag])
    return np.ascontiguousarray(rows, float)


@summing_kernel
def _excess(recorded: In2, plain: In2, excess: Out1) -> None:
    for row in range(len(plain)):
        gap = variation = 0.0
        first = plain[row, 0]
        for index in range(plain.shape[1]):
            gap += abs(recorded[row, index] - plain[row, index])
            variation += abs(plain[row, index] - first)
        excess[row] = gap - _OF_VARIATION * variation - _OF_SIZE * abs(first) * plain.shape[1]


def differing(recorded: Floats, plain: Floats) -> Any:
    """For each row, whether the two differ by more than rounding."""
    if recorded.shape != plain.shape:
        return np.ones(len(plain), bool)
    excess = np.empty(len(plain))
    _excess(recorded, plain, excess)
    if not math.isfinite(excess.sum()):  # a model may fail at points that are left out
        both_fail = ~(np.isfinite(recorded) | np.isfinite(plain))
        _excess(np.where(both_fail, 0, recorded), np.where(both_fail, 0, plain), excess)
    return ~(excess <= 0)


def model_recording(part: Part) -> Compiled | None:
    """The model alone, if checking it stands for checking the whole objective."""
    objective = part.objective
    if part.cause or not vars(type(objective)).get("is_pure"):
        return None
    data = objective.data
    if any(array.shape != data.shape for array in named_predictors(data.x).values()):
        return None
    recording = part.evaluator_of(predicted, True) if Reach(part.functions).is_pure else None
    return recording if isinstance(recording, Compiled) else None


def agrees_in_pieces(part: Part, point: Floats) -> bool:
    """Whether the model's recording is right on every row of a large fit, by plain calls on a few
    rows at a time. False if that cannot be shown; then the whole objective has to be called."""
    objective, model, values = part.objective, part.model_recording, part.values(point)
    assert model is not None
    data, x = objective.data, each_predictor(objective.data.x, np.ravel)
    pieces: list[Any] = [slice(first, first + PIECE) for first in range(0, len(data), PIECE)]
    if model.program.is_analytic and not model.has_looked:
        # Both are one analytic function of x on every row, so if they differ, then almost anywhere.
        pieces = [spread_rows(len(data))]

    def check(index: int) -> None:
        recording = model.on_rows(rows := pieces[index])
        with np.errstate(all="ignore"):
            plain = objective.evaluate(each_predictor(x, operator.itemgetter(rows)), values)
            if not recording or differing(recording.terms(point[None]), as_real_rows(plain[None])):
                raise ValueError("the model differs on these rows, or needs the others")

    try:
        threads.for_each(check, len(pieces))
    except Exception:  # a call with the whole x will tell whose fault it is
        return False
    return True
