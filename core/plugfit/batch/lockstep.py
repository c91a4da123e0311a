"""Fit a chunk of data sets together, on one compiled cost."""

import math
import operator
from typing import Any

import numpy as np

from ..cost import Cost, has_penalty
from ..covariance import least_dofs, with_second_order
from ..curvature import FAILED, OTHER
from ..engine import Untraceable
from ..engine.jit import Floats, Ints
from ..ledger import Ledger
from ..objective import rebuilt
from ..options import checked_run_options
from ..parameters import Parameters
from ..part import Part
from ..problem import Problem
from ..propagation import Quantity, bends_of, error_axes
from ..refining import coarseness_of, refined_at
from ..strategy import LazyGenerator
from ..verdict import Verdicts
from ..workings import has_own_doubts, interval_dofs, objections, own_doubts
from .agreement import agrees
from .job import Chunk, Job, Outcome, objective_for_set

_ASKED = 8  # fits of a chunk that are asked, by plain calls, whether the objective is fine enough


def _with_varying(job: Job, chunk: Chunk) -> Parameters:
    """The engine varies only whole columns between data sets, so each fixed value becomes one."""
    own, shape = job.parameters, job.objective.data.shape
    if own.tied or job.objective.data.y is None or has_penalty(job.objective):
        raise Untraceable("a fixed value that varies is used outside the rows")
    columns = {
        name: np.repeat(values, math.prod(shape)).reshape(-1, *shape)
        for name, values in chunk.fixed.items()
    }
    return Parameters(own.shapes, own.free, own.fixed, own.tied, varying=columns)


def batch_cost(job: Job, chunk: Chunk, objective: Any) -> Cost:
    batch = chunk.batches[0]
    if len(chunk.batches) > 1 or ("x" in batch and objective.data.y is None):
        # Events come in varying numbers, and the trace takes its sizes from the template.
        objective = objective_for_set(objective, chunk.batches, 0)[0]
    parameters = _with_varying(job, chunk) if chunk.fixed else job.parameters
    return Cost(objective, parameters, job.priors, chunk.batches, None, job.needs_errors)


def _points(job: Job, chunk: Chunk, cost: Cost) -> Floats:
    """How many data points each fit has."""
    if not job.omits:
        return np.full(len(chunk.starts), cost.count)
    present = chunk.batches[0]["weights"].reshape(len(chunk.starts), -1)
    return present.sum(axis=1) * (cost.count // present.shape[1])


def _worth_asking(cost: Cost, rows: Ints, verdicts: Verdicts) -> Ints:
    """A few of the fits that converged; and the coarsest of all, if the objective can tell."""
    good = np.flatnonzero(verdicts.converged)
    few = good[:: len(good) // _ASKED + 1]
    if not hasattr(cost.objective, "coarseness"):
        return few
    coarseness = cost.parts[0].evaluator_of(coarseness_of, True).costs(verdicts.points, rows)
    due = np.flatnonzero((coarseness > 1) & (coarseness < np.inf))
    due = due[np.argsort(-coarseness[due], kind="stable")]
    return np.concatenate([due[:: len(due) // _ASKED + 1], np.intersect1d(few, due)])


def _refined(
    job: Job, chunk: Chunk, objective: Any, rows: Ints, verdicts: Verdicts, places: Ints
) -> Any:
    """The objective, made fine enough for the fits at these places."""
    for place in places:
        own = objective_for_set(objective, chunk.batches, rows[place], job.omits)[0]
        parameters = job.parameters.fixing(chunk.fixed, rows[place])
        finer = refined_at(own, parameters, verdicts.points[place])
        if finer is not own:
            objective = rebuilt(finer, objective.data)
    return objective


def _solve(job: Job, chunk: Chunk, rows: Ints, starts: Floats) -> tuple[Cost, Verdicts]:
    strategy, rng = checked_run_options(job.options)[0], LazyGenerator(job.entropy)
    objective, ends = job.objective, None
    while True:
        cost = batch_cost(job, chunk, objective)
        if ends is not None:  # as in a single fit, go on from the last point if it is the better
            is_better = cost.evaluator.costs(ends, rows) <= cost.evaluator.costs(starts, rows)
            starts = np.where(is_better[:, None], ends, starts)
        problem = Problem(cost, Ledger(job.parameters, np.inf), starts, rows)
        verdicts = problem.judge(problem.run(strategy, rng) if cost.k else starts)
        if job.is_refit or not getattr(objective, "refined", None):
            return cost, verdicts
        finer = _refined(job, chunk, objective, rows, verdicts, _worth_asking(cost, rows, verdicts))
        if finer is objective:
            return cost, verdicts
        objective, ends = finer, verdicts.points


def _tied(name: str, parameters: Parameters, verdicts: Verdicts) -> tuple[Floats, Floats, Floats]:
    """A tied parameter's elements in each fit, their errors, and their slopes by the free ones."""
    quantity = Quantity(operator.itemgetter(name), tuple(parameters.shapes))
    evaluator = Part(quantity, parameters, {}).evaluator
    both, covariance = evaluator.jacobians(verdicts.points), verdicts.covariance()
    values, slopes = both[:, -1], both[:, :-1]
    bends = bends_of(evaluator, parameters, verdicts.points, error_axes(covariance.root, slopes))
    return values, with_second_order(covariance.errors(slopes), bends), slopes


def _objected_to(job: Job, chunk: Chunk, cost: Cost, rows: Ints, verdicts: Verdicts) -> Any:
    """Which fits their objective has a flag of its own for."""
    found = np.zeros(len(rows), bool)
    for which in objections(cost, verdicts, rows).values():
        found |= which
    for place in np.flatnonzero(~verdicts.doubts & FAILED) if has_own_doubts(cost) else ():
        objective = objective_for_set(cost.objective, chunk.batches, rows[place], job.omits)[0]
        values = job.parameters.fixing(chunk.fixed, rows[place]).values(verdicts.points[place])
        found[place] |= bool(own_doubts(objective, values))
    return found


def in_lockstep(job: Job, chunk: Chunk, outcome: Outcome) -> bool:
    """Fill in the outcome. False if these data sets have to be fitted one by one after all."""
    rows = np.flatnonzero(chunk.doubts == 0)
    fitted = slice(None) if len(rows) == len(chunk.starts) else rows  # a slice copies nothing
    starts = chunk.starts[fitted]
    try:
        cost, verdicts = _solve(job, chunk, rows, starts)
    except Untraceable:  # once it was refined
        return False
    if not agrees(job, chunk, cost, rows, verdicts):
        return False

    outcome.x[fitted, : cost.k] = verdicts.points
    outcome.costs[fitted] = verdicts.costs
    outcome.doubts[fitted] = verdicts.doubts
    if job.needs_errors:
        outcome.errors[fitted, : cost.k] = verdicts.errors
        outcome.dofs[fitted] = _points(job, chunk, cost)[fitted] - verdicts.ranks
        if verdicts.known_p_values is not None:
            outcome.p_values[fitted] = verdicts.known_p_values
        outcome.doubts[rows[_objected_to(job, chunk, cost, rows, verdicts)]] |= OTHER
    if job.needs_dofs:
        outcome.interval_dofs[fitted, : cost.k] = dofs = interval_dofs(cost, verdicts, rows)
    first = cost.k
    for name in job.parameters.tied:
        values, errors, slopes = _tied(name, job.parameters.moved(starts[0]), verdicts)
        own = slice(first, first := first + values.shape[1])
        outcome.x[fitted, own], outcome.errors[fitted, own] = values, errors
        if job.needs_dofs:
            outcome.interval_dofs[fitted, own] = least_dofs(dofs, slopes)
    return True
