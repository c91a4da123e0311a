"""Fit a chunk of data sets together, on one compiled cost."""

import numpy as np

import plugfit as pf
from plugfit.cost import Cost, Unsupported, batch_agrees
from plugfit.fitting import may_refine, solve
from plugfit.inputs import data_of
from plugfit.kernels import Floats
from plugfit.optimizing import LazyGenerator, RunState, stages_of

from ..starts.opening import wants_opening
from .answers import BatchAnswers
from .job import Chunk, Job
from .openings import opened_starts


def batch_cost(job: Job, chunk: Chunk) -> Cost:
    """A chunk's cost. Raises `Unsupported` unless the engine takes many data sets at once."""
    spec = job.spec_for(chunk)
    data = data_of(spec.objective)
    if len(chunk.batches) > 1 or ("x" in chunk.batches[0] and data is not None and data.y is None):
        # Events come in varying numbers, and the trace takes its sizes from the template.
        spec = spec._replace(objective=spec._replace(omits=False).for_set(0).objective)
    return Cost(spec)


def _refines(job: Job) -> bool:
    return not job.is_refit and may_refine(job.spec.objective)


def can_stand_for_batch(job: Job, chunk: Chunk, cost: Cost) -> bool:
    """Whether this chunk's cost, on its first data set, can check the engine for all the fits."""
    if chunk.doubts[0] or _refines(job) or cost.penalties:
        return False
    return all(part.evaluator.extremes_suffice(part.terms) for part in cost.parts)


def agrees_for_batch(cost: Cost, answers: BatchAnswers) -> bool:
    """Whether the engine gives what plain calls give, for all the fits that converged."""
    points = answers.x[~np.isnan(answers.x[:, 0]), : cost.k] if cost.k else np.zeros((1, 0))
    try:
        return batch_agrees(cost, points, np.zeros(len(points), np.int64))
    except pf.InputError:  # the objective refuses that data set
        return False


def in_lockstep(job: Job, chunk: Chunk, answers: BatchAnswers) -> bool:
    """Fill in the answers. False if these data sets have to be fitted one by one after all."""
    sets = np.flatnonzero(chunk.doubts == 0)
    rows = slice(None) if len(sets) == len(chunk.starts) else sets  # a slice copies nothing
    run, strategy = RunState(job.spec.parameters), stages_of(job.options.get("optimizer", "auto"))
    run.rng = LazyGenerator(job.entropy)

    def optimize(problem: pf.Problem) -> Floats:
        return problem.run(strategy, run.rng)

    try:
        cost, starts, checks = batch_cost(job, chunk), chunk.starts[rows], not job.is_checked_at_end
        if not job.is_refit and wants_opening(cost.objective, cost.parameters, job.options):
            starts = opened_starts(job, cost, starts, sets)
        solution = solve(cost, run, optimize, starts, sets, _refines(job), checks_engine=checks)
    except Unsupported:  # once it was refined
        return False
    if solution is None or run.flags:  # the optimizer has not said which fits it doubts
        return False
    answers.record(rows, solution, job.needs_dofs)
    return True
