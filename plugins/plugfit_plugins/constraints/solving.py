"""Fit within constraints, for one data set or many in lockstep.

The fit is first made without them. If that meets them, it is the answer. Otherwise it is made in a
chart of those that it broke, and so on until none is broken: a minimum within some constraints
that meets the others too is a minimum within all.
"""

import contextlib
import copy
import math
from collections.abc import Callable, Iterator

import numpy as np

import plugfit as pf
from plugfit.cost import Cost, Unsupported
from plugfit.fitting import solve
from plugfit.kernels import Floats, Ints
from plugfit.optimizing import RunState, StopRun
from plugfit.protocols import Bools
from plugfit.results import Solution
from plugfit.verdict import FAILED, NOT_AT_MINIMUM

from .charts import Chart
from .feasible import moved_inside, usable_widths
from .relations import any_broken, broken, constraints_of, own_bounds
from .walls import with_walls

Optimize = Callable[[pf.Problem], Floats]

_NEAR = 9.0  # errors squared above the fit without constraints: no other valley can gain much
_LOWER = 1e-6  # errors squared, by which a later answer must be lower to replace an earlier
_ROUNDS = 8  # charts for one descent, beside two for each constraint
_FIRST_SHARE = 0.25  # of the default budget, for the fit without constraints, which may have no end
NOT_MET = "No point that meets the constraints was reached. Give a start at which they hold."


class _Mistranslated(Exception):
    """The engine does not compute the user's function."""


def solve_within(
    cost: Cost,
    run: RunState,
    optimize: Optimize,
    starts: Floats | None,
    sets: Ints,
    refines: bool,
    checks_engine: bool,
) -> Solution | None:
    """As `plugfit.fitting.solve`, for parameters that carry constraints."""
    if cost.parameters.varying:
        raise Unsupported("its constraints may involve fixed values that differ between the fits")
    budget, is_default = run.budget, not run.options.get("max_evaluations")
    run.budget = budget * _FIRST_SHARE if is_default else budget
    relaxed = solve(
        cost, run, optimize, starts, sets, refines, None, checks_engine, is_relaxed=True
    )
    if is_default and run.stopped != "callback":
        run.budget, run.stopped = budget, None
    if relaxed is None:
        return None
    verdicts, parameters = relaxed.verdicts, cost.parameters
    is_met = ~any_broken(constraints_of(parameters), parameters, verdicts.points, None)
    if not parameters.constraints.equalities and (is_met & verdicts.converged).all():
        return relaxed
    if run.constraint:
        raise pf.InputError("Give all constraints either to the fit or to the optimizer, not both.")
    search = _Search(relaxed, parameters.start[None] if starts is None else starts, refines)
    try:
        return search.finished(optimize)
    except _Mistranslated:
        return None


class _Search:
    """The best answer so far for each fit, beginning with the one that ignored the constraints."""

    def __init__(self, relaxed: Solution, starts: Floats, refines: bool) -> None:
        self._relaxed, self._starts, self._refines = relaxed, starts, refines
        self._cost, self._run, self._sets = relaxed.cost, relaxed.run, relaxed.sets
        self._base = base = relaxed.cost.parameters
        self._own = constraints_of(base)
        self._all = [*self._own, *own_bounds(base, base.names)]  # a pivot's bounds may be broken
        self._best = copy.copy(relaxed.verdicts)
        self._best.objections = dict(relaxed.objections)
        self._widths = usable_widths(self._best.widths, starts, self._best.converged)
        self._is_met = ~any_broken(self._own, base, self._best.points, self._widths)
        self._is_met &= np.isfinite(self._best.costs) & (not base.constraints.equalities)
        self._is_done = self._is_met & self._best.converged
        self._flags = self._run.flags

    def finished(self, optimize: Optimize) -> Solution:
        """Descend from one kind of start after another, for the fits that may still gain."""
        self._run.best_cost = math.inf
        for starts in self._kinds_of_start(optimize):
            if len(rows := np.flatnonzero(~self._is_done)) and not self._run.stopped:
                self._descend(rows, starts(rows))
        best, is_lost = self._best, ~self._is_met & (self._best.doubts & FAILED == 0)
        best.doubts = best.doubts | NOT_AT_MINIMUM * is_lost
        best.distances[is_lost] = math.inf
        best.widths[:] = np.fmin(best.widths, self._widths)  # in a chart a pivot was not held
        objections = {**best.objections, NOT_MET: is_lost}
        objections = {sentence: fits for sentence, fits in objections.items() if fits.any()}
        self._run.flags = self._flags
        return Solution(self._cost, best, self._run, self._sets, objections)

    def _kinds_of_start(self, optimize: Optimize) -> Iterator[Callable[[Ints], Floats]]:
        ends = self._relaxed.verdicts
        is_sound = (ends.converged & np.isfinite(ends.points).all(axis=1))[:, None]
        points = np.where(is_sound, ends.points, self._starts)

        def inside(points: Floats, rows: Ints, mirrors: bool) -> Floats:
            return moved_inside(self._own, self._base, points[rows], self._widths[rows], mirrors)

        if self._run.options.get("optimizer", "auto") != "auto" and not len(self._sets):
            if not self._base.constraints.equalities:
                yield lambda rows: self._by_users_optimizer(
                    optimize, inside(self._starts, rows, True)
                )
        # The mirror image comes first, as two like terms of a model may only have changed places.
        yield lambda rows: inside(points, rows, mirrors=True)
        if len(self._cost.evaluator.linear) < self._cost.k or not all(
            constraint.form.is_linear for constraint in self._own
        ):  # or else there is one minimum
            yield lambda rows: inside(self._starts, rows, mirrors=True)
            yield lambda rows: inside(points, rows, mirrors=False)
        if not self._is_met.all():  # there is no chart where a constraint has no slope
            moves = np.random.default_rng(0).standard_normal(self._cost.k) * self._widths
            nudged = self._base.clip(self._starts + moves)
            yield lambda rows: inside(nudged, rows, mirrors=True)

    def _by_users_optimizer(self, optimize: Optimize, start: Floats) -> Floats:
        """A global search then looks only where the constraints hold."""
        run, kept = self._run, (self._run.flags, self._run.workers)
        run.flags, run.workers = [], 1  # it may well stall at a wall; other processes have none
        problem = pf.Problem(with_walls(self._cost, self._own), run, start)
        with contextlib.suppress(StopRun):
            start = optimize(problem) if math.isfinite(problem.cost(start[0])) else start
        run.flags, run.workers = kept
        return start

    def _descend(self, rows: Ints, points: Floats) -> None:
        """From chart to chart. Each fit's constraints are ranked by when they were last broken."""
        base, ranks = self._base, np.zeros((len(rows), len(self._all)), np.int64)
        is_equality = np.array([constraint.is_equality for constraint in self._all])
        is_broken = broken(self._all, base, self._relaxed.verdicts.points[rows], self._widths[rows])
        is_broken[~is_broken.any(axis=1), : len(self._own)] = True  # it stalled, perhaps at one
        rounds = _ROUNDS + 2 * len(self._own)
        for turn in range(1, rounds + 1):
            ranks = np.where(is_equality, rounds + 1, np.where(is_broken, turn, ranks))
            goes_on = np.zeros(len(rows), bool)
            for chart, group in self._charts(ranks, points, self._widths[rows]):
                own = rows[group]
                solution = self._solved(chart, points[group], own)
                verdicts = chart.carried_back(solution.verdicts)
                points[group], is_finite = verdicts.points, np.isfinite(verdicts.costs)
                is_broken[group] = broken(self._all, base, verdicts.points, self._widths[own])
                is_met = ~is_broken[group].any(axis=1)
                verdicts.points[:] = base.clip(verdicts.points)
                # A descent stalls at a branch's end, and another pivot must take it on.
                has_stalled = ~chart.holds(verdicts.points)
                verdicts.doubts |= NOT_AT_MINIMUM * has_stalled
                has_stalled |= ~verdicts.converged & bool(chart.branches) & (turn < _ROUNDS)
                self._offer(own, solution, verdicts, is_met & is_finite)
                goes_on[group] = is_finite & (~is_met | has_stalled)
            if self._run.stopped or not goes_on.any():
                return
            rows, points = rows[goes_on], points[goes_on]
            ranks, is_broken = ranks[goes_on], is_broken[goes_on]
            points = moved_inside(self._own, base, base.clip(points), self._widths[rows], False)

    def _charts(self, ranks: Ints, points: Floats, widths: Floats) -> Iterator[tuple[Chart, Ints]]:
        """A chart round one fit after another, each with all the fits that it serves."""
        pending = np.arange(len(points))
        while len(pending) and not self._run.stopped:
            first = pending[0]
            order = np.argsort(-ranks[first], kind="stable")[: np.count_nonzero(ranks[first])]
            chart = Chart.at(
                self._base, [self._all[i] for i in order], points[first], widths[first]
            )
            is_served = (ranks[pending] == ranks[first]).all(axis=1)
            alike = pending[is_served]
            is_served[is_served] = chart.holds(points[alike])
            if is_served.any():
                yield chart, pending[is_served]
            pending = pending[1:][~is_served[1:]]

    def _solved(self, chart: Chart, points: Floats, rows: Ints) -> Solution:
        """The fits in a chart, on the account of the whole run."""
        run, own = self._run, RunState(chart.parameters)
        own.spent, own.budget, own.rng, own.ran = run.spent, run.budget, run.rng, dict(run.ran)
        if run.callback or run.path is not None:
            own.callback = lambda step: run.improve(chart.points(step.x[None])[0], step.cost)
        given = run.options.get("optimizer")
        tolerance = (
            given.get("tolerance") if type(given) is dict and "auto" in given.values() else None
        )
        optimizer = {"name": "auto", "retry": not chart.branches, "tolerance": tolerance}
        solution = solve(
            Cost(self._cost.spec._replace(parameters=chart.parameters)),
            own,
            lambda problem: problem.run(optimizer, run.rng),
            chart.parameters.clip(chart.coordinates(points)),
            self._sets[rows] if len(self._sets) else self._sets,
            self._refines,
        )
        run.spent, run.ran, run.stopped = own.spent, own.ran, run.stopped or own.stopped
        if solution is None:
            raise _Mistranslated
        return solution

    def _offer(self, rows: Ints, solution: Solution, verdicts: pf.Verdicts, is_met: Bools) -> None:
        """Keep those of a chart's answers that meet all constraints, and are the best so far."""
        best, relaxed = self._best, self._relaxed.verdicts
        units = np.nan_to_num(verdicts.units)
        gain = best.costs[rows] - verdicts.costs
        is_sound, was_sound = (v.converged & ~v.undetermined for v in (verdicts, best))
        is_better = np.where(is_sound & ~was_sound[rows], gain > -units, gain > _LOWER * units)
        is_taken = is_met & (is_better | ~self._is_met[rows])
        if not is_taken.any():
            return
        verdicts.objections = dict(solution.objections)
        self._best = best.updated(rows[is_taken], _some(verdicts, is_taken))
        self._is_met[rows[is_taken]] = True
        is_near = relaxed.converged[rows] & (verdicts.costs - relaxed.costs[rows] < _NEAR * units)
        is_near &= not self._cost.is_bare  # which has no errors to measure by
        self._is_done[rows[is_taken & is_sound & is_near]] = True
        if not len(self._sets):
            self._best.binding, self._flags = verdicts.binding, solution.run.flags
            if solution.cost.objective is not self._cost.objective:  # it has been refined
                self._cost = Cost(solution.cost.spec._replace(parameters=self._base))


def _some(verdicts: pf.Verdicts, which: Bools) -> pf.Verdicts:
    some = copy.copy(verdicts)
    vars(some).update({n: a[which] for n, a in vars(some).items() if isinstance(a, np.ndarray)})
    some.objections = {sentence: fits[which] for sentence, fits in verdicts.objections.items()}
    return some
