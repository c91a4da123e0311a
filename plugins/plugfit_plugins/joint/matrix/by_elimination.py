"""A global fit from start to end, with each row's own parameters eliminated."""

from typing import NamedTuple

import numpy as np

import plugfit as pf
from plugfit.cost import Cost, Unsupported, batch_agrees
from plugfit.fitting import MOST_REFINEMENTS, may_refine, solve
from plugfit.inputs import ScatterPrior, offers
from plugfit.kernels import Floats
from plugfit.optimizing import RunState
from plugfit.results import Solution

from ...kit.allocator import keep_freed_memory
from ...optimizers.auto.budget import BRIEF_ROUND, budgets, lacks_minimum
from ...optimizers.auto.explorers import explorer_for
from ...optimizers.auto.second_attempt import SecondAttempt
from ...uncertainty.pooling import SETTLED
from ..runaway import KEPT_POOLED
from .eliminated_result import EliminatedResult
from .ending import Ending
from .own_values import OwnValues, own_values_for
from .reduced import Reduced, points_in_rows
from .rows import Matrix
from .rows_alone import can_test_rows_alone, fitted_alone
from .scatter import priors_of_rows
from .verdict import judged, unexplained_share

_DESCENT = {"name": "auto", "retry": False}
_CLEARLY_LOWER = 9.0  # a fall in χ² of three errors, as for any fit's second attempt
_MOST_RETRIES = 3  # of the rows' own values; each moves the shared ones less
_EXACT = 1e-24  # of the data's squares: a sum of squares this small is rounding, and no scatter
_OF_A_LOCAL_FIT = frozenset(("callback", "keep_path"))  # which see every parameter


def _cost_of_rows(matrix: Matrix) -> Cost | None:
    """That of all the rows as a batch; None unless their own parameters can be eliminated."""
    spec, can = matrix.job.spec_for(matrix.chunk), offers(matrix.job.spec.objective)
    is_least_squares = spec.objective.kind == "residuals" and not (can.sandwich or can.slope_noise)
    is_plain = not (can.penalty or can.doubts or can.details or may_refine(spec.objective))
    ties_rows = spec.priors or matrix.options.get("constraints")
    is_watched = any(matrix.options.get(name) for name in _OF_A_LOCAL_FIT)
    if not (is_least_squares and is_plain) or ties_rows or is_watched or len(matrix.sets) < 2:
        return None
    if not can_test_rows_alone(matrix):
        return None
    try:
        cost = Cost(spec)
    except Unsupported:
        return None
    starts = matrix.chunk.starts[matrix.sets[:1]]
    can_start = np.isfinite(cost.evaluator.costs(starts, matrix.sets[:1])).all()
    has_points = points_in_rows(cost, matrix).sum() >= len(matrix.sets) * matrix.own_count + cost.k
    shares_some = cost.k > matrix.own_count
    return cost if cost.evaluator.compiled and shares_some and can_start and has_points else None


class _Fit(NamedTuple):
    """One minimum of the reduced cost."""

    solution: Solution
    points: Floats  # each row's own values, and then the shared ones
    costs: Floats  # each row's, unweighted
    weights: Floats
    priors: ScatterPrior | None = None  # with an entry for each row, if each has its own scatter

    @property
    def is_sound(self) -> bool:
        return not lacks_minimum(self.solution.verdicts)[0]


class _Steps(NamedTuple):
    """What all the steps of one fit share."""

    matrix: Matrix
    rows: Cost
    own_values: OwnValues
    run: RunState

    @property
    def is_default(self) -> bool:
        return self.matrix.options.get("optimizer", "auto") == "auto"

    def descended(self, near: Floats, weights: Floats, searches: bool = False) -> _Fit:
        """From these points. Only a first descent is the user's optimizer's, and may search."""
        run, reduced = self.run, Reduced(self.rows, self.matrix, self.own_values, near, weights)
        cost = reduced.as_cost(near[0, self.matrix.own_count :])
        run.parameters, run.best, run.best_cost = cost.parameters, cost.parameters.start, np.inf
        is_users = searches and not self.is_default
        strategy = self.matrix.options["optimizer"] if is_users else _DESCENT

        def optimize(problem: pf.Problem) -> Floats:
            best = problem.run(strategy, run.rng)
            return self._searched(problem, best, reduced) if searches and self.is_default else best

        solution = solve(cost, run, optimize, checks_engine=False)
        assert solution is not None
        points, costs, _ = reduced.solved(solution.point)
        return _Fit(solution, points, costs, weights)

    def _searched(self, problem: pf.Problem, best: Floats, reduced: Reduced) -> Floats:
        """The default's second attempt. The reduced cost has no curve to judge its chance by."""
        first, only = problem.judge(best), np.zeros(1, np.int64)
        share, has_pattern = unexplained_share(
            self.rows, self.matrix, reduced.solved(best[0]).points
        )
        if not np.isfinite(first.costs[0]) or not (
            lacks_minimum(first) | first.misfit | has_pattern
        ):
            return best
        if (allowed := budgets(problem, first, only, np.array([share])))[0] < BRIEF_ROUND:
            return best
        attempt = SecondAttempt(
            problem,
            first,
            lambda x, rows: problem.restart(x, rows).run(_DESCENT, self.run.rng),
            allowed,
        )
        attempt.search(explorer_for(problem), only)
        attempt.note_outcome(first)
        return attempt.verdicts.points.copy()

    def with_rows_retried(self, fit: _Fit) -> _Fit:
        """A row's own parameters may lie in a side minimum. So fit each as `fit_many` would."""
        matrix, p = self.matrix, self.matrix.own_count
        if not self.is_default or set(range(p)) <= set(self.rows.evaluator.linear):
            return fit
        for _ in range(_MOST_RETRIES):
            found = fitted_alone(matrix, fit.points)
            costs, points = found.costs[matrix.sets], fit.points.copy()
            units = costs / points_in_rows(self.rows, matrix) if self.rows.scaled else 1.0
            own = found.x[matrix.sets, :p]
            is_better = (fit.costs - costs > _CLEARLY_LOWER * units) & np.isfinite(own).all(axis=1)
            if not is_better.any():
                break
            points[is_better, :p] = own[is_better]
            fit = self.descended(points, fit.weights)
        return fit

    def reweighted(self, fit: _Fit) -> _Fit:
        """Weigh each row by its own scatter, until the weights that a fit leaves are its own."""
        counts, is_first = points_in_rows(self.rows, self.matrix), True
        for _ in range(MOST_REFINEMENTS):
            priors = priors_of_rows(self.rows, self.matrix, fit.points, fit.costs)
            variances = (fit.costs + priors.squares) / (counts + priors.dof)
            weights = np.median(variances) / np.maximum(variances, _EXACT * variances.max())
            changes = weights / fit.weights
            is_settled = np.abs(changes / np.median(changes) - 1).max() < SETTLED
            if (is_settled or self.run.stopped or not fit.is_sound) and not is_first:
                break
            fit, is_first = self.descended(fit.points, weights), False
        return fit._replace(priors=priors)


def eliminated_fit(matrix: Matrix) -> pf.Result | None:
    """None if this fit needs more than elimination can do."""
    if (rows := _cost_of_rows(matrix)) is None:
        return None
    keep_freed_memory()
    is_apart = rows.scaled and matrix.options.get("scatter") != "pooled"
    near = matrix.chunk.starts[matrix.sets]
    run = RunState.of(matrix.parameters, matrix.options)
    steps = _Steps(matrix, rows, own_values_for(rows, matrix), run)
    fit = steps.descended(near, np.ones(len(near)), searches=True)
    if not np.isfinite(fit.costs).all():
        return None  # the ordinary way says why
    fit = steps.with_rows_retried(fit)
    if is_apart and fit.costs.sum() > _EXACT * np.sum(np.abs(matrix.chunk.batches[0]["y"]) ** 2):
        pooled, fit = fit, steps.reweighted(fit)
        if pooled.is_sound and not fit.is_sound and matrix.options.get("scatter") is None:
            fit = pooled
            run.notes.append(KEPT_POOLED)
    for _ in range(MOST_REFINEMENTS if rows.evaluator.tolerance else 0):
        if not rows.evaluator.tighten(fit.points, matrix.sets, not rows.scaled):
            break
        fit = steps.descended(fit.points, fit.weights)._replace(priors=fit.priors)
    if not batch_agrees(rows, fit.points, matrix.sets):
        return None
    ending = Ending(matrix, rows, fit.solution, fit.points, fit.priors)
    return EliminatedResult(ending, judged(ending))
