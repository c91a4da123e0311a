"""Solve many data sets a chunk at a time, on threads, processes or a cluster."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from .. import parallel
from ..curvature import FAILED, OTHER, UNCONVERGED
from ..engine import Untraceable, threads
from ..errors import InputError
from ..joint import members_of
from ..options import checked_run_options
from ..progress import ProgressBar
from ..propagation import propagated
from ..solving import check_enough_data, wants_opening
from ..strategy import stages_of
from .job import Chunk, Job, Outcome, solve_one
from .lockstep import batch_cost, in_lockstep

_LOCKSTEP_VALUES, _LOCKSTEP_FITS = 250_000, 4096  # in a chunk: a few milliseconds of work
_SINGLE_FITS = 8
_ONE_BY_ONE = frozenset(("max_evaluations", "callback", "keep_path"))


def _one_by_one(job: Job, chunk: Chunk, outcome: Outcome) -> None:
    for index in np.flatnonzero(chunk.doubts == 0).tolist():
        try:
            result = solve_one(job, chunk, index)
        except InputError:  # if every fit fails so, the caller shows why
            outcome.doubts[index] = FAILED
            continue
        (_, verdicts, ledger, _), tied = result.workings, job.parameters.tied
        values, errors = result.values, result.errors
        outcome.x[index] = np.concatenate([result.x, *(values[name] for name in tied)], axis=None)
        tied_errors = (errors[name] for name in tied)
        outcome.errors[index] = np.concatenate([verdicts.errors[0], *tied_errors], axis=None)
        if job.needs_dofs:
            tied_dofs = (propagated(result, operator.itemgetter(name)).dof for name in tied)
            outcome.interval_dofs[index] = np.concatenate([result.interval_dofs, *tied_dofs], None)
        outcome.costs[index], outcome.dofs[index] = result.cost, result.dof or 0
        outcome.p_values[index] = np.nan if result.p_value is None else result.p_value
        outcome.doubts[index] = verdicts.doubts[0] | OTHER * bool(ledger.halted or ledger.flags)


def solve_chunk(job: Job, chunk: Chunk, lockstep: bool) -> Outcome:
    outcome = Outcome.blank(len(chunk.starts), job)
    outcome.doubts[:] = chunk.doubts
    with np.errstate(all="ignore"):
        if not chunk.doubts.all() and not (lockstep and in_lockstep(job, chunk, outcome)):
            _one_by_one(job, chunk, outcome)
    lost = np.flatnonzero(outcome.doubts & UNCONVERGED | chunk.doubts)
    outcome.x[lost] = outcome.errors[lost] = np.nan
    return outcome


def _abilities(job: Job, chunk: Chunk) -> tuple[bool, bool]:
    """Whether the model is compiled, and whether the fits can go in lockstep."""
    strategy, cause = checked_run_options(job.options)
    try:
        cost = batch_cost(job, chunk, job.objective)
    except (Untraceable, InputError):
        # A model that needs a fixed value as one number may still compile for each fit alone.
        return bool(chunk.fixed) and _abilities(job, chunk._replace(fixed={}))[0], False
    check_enough_data(cost)
    if cause or cost.evaluator.cause:
        return False, False
    has_lockstep = all(hasattr(stage, "minimize_many") for stage in stages_of(strategy))
    return True, has_lockstep and not _needs_each_alone(job)


def _needs_each_alone(job: Job) -> bool:
    objective = job.objective
    if any(job.options.get(name) for name in _ONE_BY_ONE):
        return True
    # Against a prior, an unknown scatter weighs in by each fit's own number of points.
    if job.omits and job.priors and getattr(objective, "unknown_scatter", False):
        return True
    if job.is_refit:
        return False
    is_refined = getattr(objective, "refines_each_fit", False)
    return is_refined or wants_opening(objective, job.parameters, job.options)


def _fits_per_chunk(job: Job, count: int, lockstep: bool) -> int:
    if not lockstep:
        return min(_SINGLE_FITS, count // 32 + 1)
    objectives = [member.objective for member in members_of(job.objective)]
    size = sum(len(own.data) if hasattr(own, "data") else 1 for own in objectives)
    return min(max(_LOCKSTEP_VALUES // size, 1), _LOCKSTEP_FITS, count // 4 + 250)


def solve_all(
    job: Job, count: int, load: Callable[[int, int], Chunk], workers: int | None
) -> tuple[Outcome, bool]:
    """Fit `count` data sets, of which load(first, last) gives some. Also: whether it was compiled.

    The chunks do not depend on the workers, and so neither do the answers.
    """
    with np.errstate(all="ignore"):
        is_compiled, lockstep = _abilities(job, load(0, 2 if count > 1 else 1))
    share = _fits_per_chunk(job, count, lockstep)
    firsts, whole = range(0, count, share), Outcome.blank(count, job)

    def task(first: int) -> Callable[[], Outcome]:
        with np.errstate(all="ignore"):
            chunk = load(first, min(first + share, count))
        return functools.partial(solve_chunk, job, chunk, lockstep)

    with ProgressBar(count, "fits") as bar:

        def store(first: int, outcome: Outcome) -> None:
            for table, part in zip(whole, outcome, strict=True):
                table[first : first + share] = part
            bar.advance(len(outcome.doubts))

        if parallel.has_backend() if lockstep else parallel.wants_processes(workers):
            answers = parallel.in_processes(map(task, firsts), workers)
            for first, outcome in zip(firsts, answers, strict=True):
                store(first, outcome)
        else:
            limit = (None if workers == -1 else workers) if lockstep else 1
            threads.for_each(lambda i: store(firsts[i], task(firsts[i])()), len(firsts), limit)
    return whole, is_compiled
