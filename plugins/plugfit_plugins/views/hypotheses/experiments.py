"""Repeats of the whole experiment, fitted together on the batch path.

`Result.refit` fits each data set once, with the real priors. A test fits each one several times
with the signal held, and draws the priors' measurements anew, so it keeps the batch's cost itself.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.cost import Batch, Cost, CostPart, FitSpec, Unsupported, batch_agrees, engine_named
from plugfit.inputs import data_of, members_of, offers
from plugfit.kernels import Floats, Ints
from plugfit.optimizing import RunState

from ...batches.job import Chunk, Job
from ...batches.lockstep import batch_cost
from ...kit import descent
from ...kit.solvers import as_fitted
from ...objectives.counting.base import Counts
from .auxiliary import Remeasured, Residuals, as_measurement, is_coupled
from .signal import Ranges, Signal, bounded

HAND_WRITTEN = "a hand-written likelihood does not say how its data arise"

_TOLERANCE = 1e-3  # errors from a minimum, which leaves a cost right to about a millionth
_CHECKED = 4  # data sets on which the engine is compared with plain calls
_MOST_GROWTH = 100  # of a list of events, from the real one to a simulated one
_EXACT_MATCH = 1e-8  # the cost of data without noise, at their own truth


def why_not_repeatable(signal: Signal) -> str | None:
    """The reason that this fit's data cannot be simulated and fitted again; None if they can."""
    cost = signal.cost
    with_data = [part for part in cost.parts if data_of(part.objective) is not None]
    if not with_data:
        return HAND_WRITTEN
    for part in with_data:
        if not part.can.draw or part.can.has_kinks:
            return f"the objective {pf.objectives.label(part.objective)!r} cannot simulate data"
    if cost.parameters.constraints:
        return "the simulated fits would not keep the constraints"
    return None


def check_size(objective: Any, values: pf.Values) -> None:
    """Refuse to draw vastly more events than were seen, which no limit should need."""
    can, data = offers(objective), objective.data
    if data.y is None and can.penalty:
        if can.penalty(objective, values) / 2 > _MOST_GROWTH * (len(data) + _MOST_GROWTH):
            raise pf.InputError(
                "The data do not limit this signal: it fits them even with vastly more events than "
                "were seen. Check that it lies within the support, and that it is not too narrow "
                "to be integrated."
            )


def _expectation(objective: Any, values: pf.Values) -> dict[str, Floats] | None:
    """The columns of data without noise; None if there can be no such."""
    data = data_of(objective)
    if data is None:
        return {}
    if isinstance(objective, Counts):
        return objective.asimov(values)
    if objective.kind != "residuals" or not isinstance(objective, pf.DataObjective):
        return None
    return {"y": objective.predict(values) * (1.0 if data.trials is None else data.trials)}


def _constraint_terms(cost: Cost) -> list[CostPart]:
    """The priors, and the terms without data that the user has added."""
    return [*(part for part in cost.parts if data_of(part.objective) is None), *cost.priors]


def _measurements(signal: Signal) -> list[Residuals | None]:
    parts = _constraint_terms(signal.cost)
    return [as_measurement(part, signal.inside, signal.steps) for part in parts]


def has_unvaried_prior(signal: Signal) -> bool:
    """Whether a prior on several parameters cannot be measured anew, since it is not Gaussian."""
    pairs = zip(_constraint_terms(signal.cost), _measurements(signal), strict=True)
    return any(not own and is_coupled(part, signal.inside, signal.steps) for part, own in pairs)


def stacked(batches: Sequence[Any], name: str = "") -> Any:
    """One batch from several. Shorter lists of events are padded, with weight 0."""
    first = batches[0]
    if isinstance(first, Mapping):
        return {key: stacked([batch[key] for batch in batches], key) for key in first}
    if isinstance(first, tuple):
        return tuple(stacked(columns) for columns in zip(*batches, strict=True))
    longest, mode = max(b.shape[-1] for b in batches), "constant" if name == "weights" else "edge"

    def padded(column: Any) -> Any:
        widths = [(0, 0)] * (column.ndim - 1) + [(0, longest - column.shape[-1])]
        return np.pad(column, widths, mode) if widths[-1][1] else column  # type: ignore[call-overload]

    return np.concatenate([padded(column) for column in batches])


class Experiments:
    """Data sets like the real one. Costs are -2 ln L with the priors, as for a `Signal`.

    Each method takes one point for each data set, or for each entry of `sets`.

    Attributes:
        truths: the point that each was drawn from.
    """

    def __init__(
        self,
        signal: Signal,
        spec: FitSpec,
        truths: Floats,
        rng: np.random.Generator | None,
    ) -> None:
        """`spec` has the data sets. Without `rng`, the priors' measurements equal the truth."""
        self.signal, self.truths, self.count = signal, truths, len(truths)
        self._measured: list[tuple[Residuals, Floats] | None] = []
        for part, residuals in zip(
            _constraint_terms(signal.cost), _measurements(signal), strict=True
        ):
            if residuals is None:
                self._measured.append(None)
                continue
            outcomes = residuals(part.own_points(truths))[:, -1]
            noise = rng.standard_normal(outcomes.shape) if rng else 0.0
            self._measured.append((residuals, outcomes + noise))
        together = self._together(spec)
        self._costs = [together] if together else [*self._one_by_one(spec)]

    @classmethod
    def drawn(
        cls,
        signal: Signal,
        points: Floats,
        counts: Sequence[int],
        rng: np.random.Generator,
        ranges: Ranges | None = None,
    ) -> "Experiments":
        """So many data sets from each of these points, to be fitted within any other `ranges`."""
        spec, batches = signal.fit.solution.spec, list[Batch]()
        members = members_of(spec.objective)
        for member, (objective, _) in zip(members, signal.fit.datasets, strict=True):
            if data_of(objective) is None:
                batches.append({})
                continue
            objective = as_fitted(objective, signal.cost.evaluator)
            truths = [member.own(spec.parameters.values(point)) for point in points]
            check_size(objective, truths[-1])
            pairs = zip(truths, counts, strict=True)
            batches.append(stacked([objective.draw(truth, rng, count) for truth, count in pairs]))
        spec = spec._replace(parameters=bounded(spec.parameters, ranges or {}), batches=batches)
        return cls(signal, spec, np.repeat(points, counts, axis=0), rng)

    @classmethod
    def asimov(cls, signal: Signal) -> "Experiments | None":
        """The one data set that equals its expectation without a signal, if there is such."""
        spec, batches = signal.fit.solution.spec, list[Batch]()
        values = spec.parameters.values(signal.null_point)
        for member in members_of(spec.objective):
            if (columns := _expectation(member.objective, member.own(values))) is None:
                return None
            batches.append({name: column[None] for name, column in columns.items()})
        found = cls(signal, spec._replace(batches=batches), signal.null_point[None], None)
        return found if abs(found.deviances(signal.null_point)[0]) < _EXACT_MATCH else None

    def _together(self, spec: FitSpec) -> Cost | None:
        """One compiled cost for all the data sets; None if the engine cannot give that."""
        spec = spec._replace(needs_errors=False)
        chunk = Chunk(0, spec.batches, self.truths, np.zeros(self.count, np.int64))
        try:
            cost = batch_cost(Job(spec, {}, 0, is_refit=True), chunk)
        except (Unsupported, pf.InputError):
            return None
        some = np.unique(np.linspace(0, self.count - 1, _CHECKED).astype(np.int64))
        is_compiled = all(part.evaluator.compiled for part in cost.parts)
        if not (is_compiled and batch_agrees(cost, self.truths[some], some)):
            return None
        return self._remeasured(cost, slice(None))

    def _one_by_one(self, spec: FitSpec) -> Iterator[Cost]:
        spec = spec._replace(engine=engine_named("python"), needs_errors=False)
        for index, truth in enumerate(self.truths):
            own = spec._replace(parameters=spec.parameters.moved(truth)).for_set(index)
            yield self._remeasured(Cost(own), slice(index, index + 1))

    def _remeasured(self, cost: Cost, sets: slice) -> Cost:
        """With these data sets' own outcomes of the priors' measurements."""
        if not any(self._measured):
            return cost
        total: Any = cost.evaluator
        pairs = zip(_constraint_terms(cost), self._measured, strict=True)
        new = {part.evaluator: Remeasured(own[0], own[1][sets]) for part, own in pairs if own}
        summands = [s._replace(evaluator=new.get(s.evaluator, s.evaluator)) for s in total.summands]
        cost.evaluator = type(total)(summands, cost.k)
        return cost

    def _problems(self, points: Floats, sets: Ints) -> Iterator[tuple[Any, pf.Problem]]:
        """Problems that start from the points, each with the rows of those that it has."""
        for index, cost in enumerate(self._costs):
            run = RunState(cost.parameters)
            run.workers = self.signal.fit.workers if cost.evaluator.compiled else 1
            inside = cost.parameters.clip(points)
            if len(self._costs) == 1 and cost.evaluator.compiled:
                yield slice(None), pf.Problem(cost, run, inside, sets)
                return
            for row in np.flatnonzero(sets == index):
                yield slice(row, row + 1), pf.Problem(cost, run, inside[row : row + 1])

    def _spread(self, points: Floats, sets: Ints | None) -> tuple[Floats, Ints]:
        sets = np.arange(self.count) if sets is None else sets
        return np.array(np.broadcast_to(points, (len(sets), points.shape[-1])), order="C"), sets

    def deviances(self, points: Floats) -> Floats:
        """-2 ln L of each data set with its measurements, without the priors that are none."""
        points, sets = self._spread(points, None)
        costs = np.empty(self.count)
        for rows, problem in self._problems(points, sets):
            costs[rows] = problem.costs(problem.starts, np.arange(len(problem.starts)))
        for part, measured in zip(_constraint_terms(self.signal.cost), self._measured, strict=True):
            if not measured:
                costs -= part.evaluator.costs(part.own_points(points))
        return self.signal.cost.as_deviance(costs)

    def slopes(self, points: Floats) -> tuple[Floats, Floats]:
        """The costs, and their derivatives by the signal."""
        points, sets = self._spread(points, None)
        costs, slopes, real = np.empty(self.count), np.empty(self.count), self.signal.cost
        for rows, problem in self._problems(points, sets):
            costs[rows], gradients = problem.gradients(problem.starts, np.arange(len(costs[rows])))
            slopes[rows] = gradients[:, self.signal.place]
        return real.as_deviance(costs), slopes * real.count / costs if real.scaled else slopes

    def minima(
        self, starts: Floats, value: Any = None, sets: Ints | None = None
    ) -> tuple[Floats, Floats]:
        """The best points and their costs, with the signal held at `value` if that is given."""
        starts, sets = self._spread(starts, sets)
        if value is not None:
            starts[:, self.signal.place] = value
        points, costs = self._descend(starts, value is not None, sets)
        for start in self.signal.inside, self.signal.null_point:
            if len(failed := np.flatnonzero(~np.isfinite(costs))):
                again = np.tile(start, (len(failed), 1))
                if value is not None:
                    again[:, self.signal.place] = starts[failed, self.signal.place]
                points[failed], costs[failed] = self._descend(
                    again, value is not None, sets[failed]
                )
        return points, self.signal.cost.as_deviance(costs)

    def _descend(self, starts: Floats, holds: bool, sets: Ints) -> tuple[Floats, Floats]:
        points, costs = np.empty(starts.shape), np.empty(len(starts))
        held = np.zeros(starts.shape, bool)
        held[:, self.signal.place] = holds
        for rows, problem in self._problems(starts, sets):
            points[rows] = problem.starts
            if not held.all():
                points[rows] = descent.descend(problem, tolerance=_TOLERANCE, held=held[rows])
            costs[rows] = problem.costs(points[rows], np.arange(len(problem.starts)))
        return points, costs
