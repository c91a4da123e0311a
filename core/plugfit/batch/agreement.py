"""Check a batch's compiled cost against plain calls of the user's function, for every fit.

A plain call takes longer than a compiled fit, so each function is checked in the quickest way that
would show a difference in any one fit. A fit that fails there gets the full check, which decides.
"""

import contextlib
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..cost import Cost
from ..engine import Compiled, Untraceable
from ..engine.jit import Floats, Ints
from ..parameters import Parameters
from ..part import Part, terms_of
from ..predictions import PIECE, as_real_rows, differing, predicted
from ..propagation import Quantity
from ..reach import Reach
from ..verdict import Verdicts
from .job import Chunk, Job, objective_for_set


def agrees(job: Job, chunk: Chunk, cost: Cost, rows: Ints, verdicts: Verdicts) -> bool:
    """Whether the tape is the function, for the fits of these rows of the chunk."""
    good = np.flatnonzero(verdicts.converged)
    if not len(good):
        return True
    sets, points = rows[good], verdicts.points[good]
    if not all(_tie_agrees(name, job.parameters, points) for name in job.parameters.tied):
        return False
    suspects = {0}  # the full check of one fit covers the objective itself
    for part, batch in zip(cost.parts, chunk.batches, strict=True):
        suspects.update(_Screen(part, batch, chunk, sets, points).suspects().tolist())
    return all(_agrees(job, chunk, cost, sets[fit], points[fit]) for fit in sorted(suspects))


def _tie_agrees(name: str, parameters: Parameters, points: Floats) -> bool:
    """A tied parameter is reported from a recording of its own, and the model may not use it."""
    quantity = Quantity(operator.itemgetter(name), tuple(parameters.shapes))
    part = Part(quantity, parameters.moved(points[0]), {})
    if part.cause:
        return True
    if Reach(part.functions).is_pure:
        points = points[_extremes(points.T)]
    plain = as_real_rows(np.array([parameters.values(point)[name] for point in points]))
    return np.allclose(part.evaluator.terms(points), plain, rtol=1e-6, atol=0, equal_nan=True)


def _extremes(columns: Iterable[Floats]) -> Ints:
    """The fits that have the least and the greatest value in each column, and the first."""
    return np.unique([0, *(end(column) for column in columns for end in (np.argmin, np.argmax))])


class _Screen:
    """Finds the fits in which one objective's recording may be wrong. Fit i has the data set
    `sets[i]` and ended at `points[i]`."""

    def __init__(self, part: Part, batch: Any, chunk: Chunk, sets: Ints, points: Floats) -> None:
        self.part, self.batch, self.fixed = part, batch, chunk.fixed
        self.sets, self.points = sets, part.own_points(points)
        objective = part.objective
        # An objective that cannot tell stand-ins from numbers leaves only its model to check.
        is_blind = Reach([objective], without=getattr(objective, "model", None)).is_blind
        self.function = predicted if is_blind and hasattr(objective, "predict") else terms_of

    def suspects(self) -> Ints:
        fits, reach = np.arange(len(self.sets)), Reach(self.part.functions)
        if self.part.cause or len(fits) == 1:
            return fits[:0]
        try:
            self.recording = recording = self.part.evaluator_of(self.function, True)
        except Untraceable:
            return fits
        if reach.is_pure:
            extremes = _extremes([*self.points.T, *(c[self.sets] for c in self.fixed.values())])
            # Two analytic functions that agree at such points agree between them.
            if isinstance(recording, Compiled) and recording.program.is_analytic:
                fits = extremes
            else:
                fits = np.union1d(extremes, self._differing(fits, self._broadcast_call))
        return self._differing(fits, self._call_for_each)

    def _differing(self, fits: Ints, call: Any) -> Ints:
        share, differs = max(PIECE // self.recording.count, 1), np.ones(len(fits), bool)
        for first in range(0, len(fits), share):
            some = fits[piece := slice(first, first + share)]
            recorded = self.recording.terms(self.points[some], self.sets[some])
            with contextlib.suppress(Exception):  # the full check meets it again, and reports it
                differs[piece] = differing(recorded, as_real_rows(call(some)))
        return fits[differs]

    def _values(self, vector: Any, sets: Any) -> Any:
        parameters, names = self.part.parameters, self.part.names
        values = parameters.fixing(self.fixed, sets).values(vector)
        return values if names is None else {own: values[name] for own, name in names.items()}

    def _call_for_each(self, fits: Ints) -> Any:
        objective, answers = self.part.objective, []
        reads_own_data = self.function is terms_of or "x" in self.batch
        for index, point in zip(self.sets[fits].tolist(), self.points[fits], strict=True):
            if reads_own_data:
                objective = objective_for_set(self.part.objective, [self.batch], index)[0]
            answers.append(np.array(self.function(objective, self._values(point, index))))
        return np.array(answers)

    def _broadcast_call(self, fits: Ints) -> Any:
        """The model for many fits at once, with a column in place of each parameter."""
        objective, sets = self.part.objective, self.sets[fits]
        data = objective.data
        x = self.batch["x"][sets] if "x" in self.batch else data.x
        if data.edges:
            x = data.centres
        column = (len(fits), *[1] * len(data.shape))
        values = self._values(self.points[fits].T.reshape(-1, *column), sets.reshape(column))
        return objective.evaluate(x, values)


def _agrees(job: Job, chunk: Chunk, cost: Cost, index: int, point: Floats) -> bool:
    """Whether the tape gives what plain calls give for one data set, at its fit and beside it."""
    objective, weights = objective_for_set(cost.objective, chunk.batches, index, False)
    _, lower, upper = job.parameters.table
    beside = point + 1e-4 * np.abs(point) + 0.1 * (chunk.starts[index] - point)
    points = np.array([point, np.clip(beside, lower, upper)])
    parameters = job.parameters.fixing(chunk.fixed, index).moved(point)
    plain = Cost(objective, parameters, job.priors, weights, "a check").evaluator.costs(points)
    ours = cost.evaluator.costs(points, np.full(2, index))
    size = np.abs(plain[np.isfinite(plain)]).max(initial=0)
    if not cost.has_residuals:  # its terms may cancel
        size += cost.count
    tolerance = max(part.tolerance for part in cost.parts)
    return bool(np.allclose(ours, plain, rtol=tolerance, atol=1e-9 * size))
