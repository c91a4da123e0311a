"""Solve many data sets a chunk at a time, on threads, processes or a cluster."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.cost import Cost, Unsupported
from plugfit.fitting import check_enough_data
from plugfit.inputs import OptimizerCapabilities, data_of, members_of, offers
from plugfit.kernels import threads
from plugfit.optimizing import stages_of
from plugfit.verdict import BAD_DATA, FAILED, UNCONVERGED

from ..kit.allocator import keep_freed_memory
from ..kit.progress import ProgressBar
from ..parallel.processes import has_backend, in_processes, wants_processes
from ..starts.opening import wants_opening
from .answers import BatchAnswers, p_values_follow_from_chi2
from .job import BatchPart, Chunk, Job, Loader, solve_one
from .lockstep import agrees_for_batch, batch_cost, can_stand_for_batch, in_lockstep

_LOCKSTEP_VALUES, _LOCKSTEP_FITS = 250_000, 4096  # at most in a chunk: some milliseconds of work
_LOCKSTEP_SECONDS = 0.01  # for one pass of them all, as the engine foresees it
_LEAST_IN_LOCKSTEP = 250  # fits: a smaller chunk would not repay its set-up
_SINGLE_FITS = 8  # at most in a chunk of fits that are made one by one
_SINGLE_CHUNKS = 32  # a small batch is still cut into so many, so that every worker gets some
_PER_FIT_OPTIONS = frozenset(("max_evaluations", "callback", "keep_path"))


def _one_by_one(job: Job, chunk: Chunk, answers: BatchAnswers) -> None:
    for index in np.flatnonzero(chunk.doubts == 0).tolist():
        try:
            solution = solve_one(job, chunk, index)
        except pf.InputError:  # if every fit fails so, the caller shows why
            answers.doubts[index] = FAILED
        else:
            answers.record(slice(index, index + 1), solution, job.needs_dofs)


def solve_chunk(job: Job, chunk: Chunk, lockstep: bool) -> BatchAnswers:
    """A chunk's answers, with NaN for the fits that were not made or did not converge."""
    answers = BatchAnswers.blank(len(chunk.starts), job)
    answers.doubts[:] = chunk.doubts
    with np.errstate(all="ignore"):
        if not chunk.doubts.all() and not (lockstep and in_lockstep(job, chunk, answers)):
            _one_by_one(job, chunk, answers)
    lost = np.flatnonzero(answers.doubts & UNCONVERGED | chunk.doubts)
    answers.x[lost] = answers.errors[lost] = np.nan
    return answers


def _engine_and_cost(job: Job, chunk: Chunk) -> tuple[str, Cost | None]:
    """The name of the engine that takes the model; and the chunk's cost, if the fits can go in
    lockstep."""
    stages = stages_of(job.options.get("optimizer", "auto"))
    try:
        cost = batch_cost(job, chunk)
    except (Unsupported, pf.InputError):
        if chunk.fixed:  # a model that needs such a value as one number may compile for each fit
            return _engine_and_cost(job, chunk._replace(fixed={}))[0], None
        return job.spec.engine.name if job.spec.engine.is_required else "python", None
    check_enough_data(cost)
    has_lockstep = all(OptimizerCapabilities(s).minimize_many for s in stages)
    lockstep = cost.evaluator.compiled and has_lockstep and not _needs_each_alone(job)
    return cost.engine.name, cost if lockstep else None


def _needs_each_alone(job: Job) -> bool:
    spec, can = job.spec, offers(job.spec.objective)
    if any(job.options.get(name) for name in _PER_FIT_OPTIONS):
        return True
    # Against a prior, an unknown scatter weighs in by each fit's own number of points.
    if spec.omits and spec.priors and can.unknown_scatter:
        return True
    if job.is_refit:
        return False
    opens = wants_opening(spec.objective, spec.parameters, job.options)
    return can.refines_each_fit or (opens and not can.guess_many_from)


def _fits_per_chunk(job: Job, count: int, cost: Cost | None) -> int:
    if cost is None:
        return min(_SINGLE_FITS, count // _SINGLE_CHUNKS + 1)
    datasets = [data_of(member.objective) for member in members_of(job.spec.objective)]
    points = sum(1 if data is None else len(data) for data in datasets)
    seconds = sum(part.evaluator.row_seconds * part.evaluator.count for part in cost.parts)
    most = min(_LOCKSTEP_VALUES // points, _LOCKSTEP_FITS)
    most = max(int(_LOCKSTEP_SECONDS / seconds) if seconds * most > _LOCKSTEP_SECONDS else most, 1)
    # A power of two keeps the usual numbers of threads evenly busy.
    chunks = 2 if count >= 2 * _LEAST_IN_LOCKSTEP else 1
    while count > most * chunks:
        chunks *= 2
    return -(-count // chunks)


def solve_all(job: Job, count: int, load: Loader, workers: int | None) -> tuple[BatchAnswers, str]:
    """Fit `count` data sets, of which load(first, last) gives some. Also: the engine's name.

    The chunks do not depend on the workers, and so neither do the answers.
    """
    keep_freed_memory()
    with np.errstate(all="ignore"):
        engine, cost = _engine_and_cost(job, sample := load(0, 2 if count > 1 else 1))
        if cost and can_stand_for_batch(job, sample, cost):
            answers = _by_chunks(job._replace(is_checked_at_end=True), count, load, workers, cost)
            if agrees_for_batch(cost, answers):
                return answers, engine
    return _by_chunks(job, count, load, workers, cost), engine


def solve_parts(
    parts: Sequence[BatchPart], count: int, workers: int | None
) -> tuple[BatchAnswers, str]:
    """The same for a batch of `count` fits in several parts. Those in none have invalid data."""
    whole, engines = BatchAnswers.blank(count, parts[0].job), set()
    whole.doubts[:] = BAD_DATA
    for job, load, places in parts:
        answers, engine = solve_all(job, len(places), load, workers)
        engines.add(engine)
        if p_values_follow_from_chi2(job, answers):  # which may not hold for the other parts
            dofs = np.where(answers.dofs > 0, answers.dofs, np.nan)
            answers.p_values[:] = special.chdtrc(dofs, answers.costs)
        for table, own in zip(whole, answers, strict=True):
            table[places] = own
    return whole, "python" if "python" in engines else engine


def _by_chunks(
    job: Job, count: int, load: Loader, workers: int | None, cost: Cost | None
) -> BatchAnswers:
    """With a chunk's cost, the fits go in lockstep."""
    size, lockstep = _fits_per_chunk(job, count, cost), cost is not None
    firsts, whole = range(0, count, size), BatchAnswers.blank(count, job)

    def task(first: int) -> Callable[[], BatchAnswers]:
        with np.errstate(all="ignore"):
            chunk = load(first, min(first + size, count))
        return functools.partial(solve_chunk, job, chunk, lockstep)

    with ProgressBar(count, "fits") as bar:

        def store(first: int, answers: BatchAnswers) -> None:
            for table, part in zip(whole, answers, strict=True):
                table[first : first + size] = part
            bar.advance(len(answers.doubts))

        if has_backend() if lockstep else wants_processes(workers):
            solved = in_processes(map(task, firsts), workers)
            for first, answers in zip(firsts, solved, strict=True):
                store(first, answers)
        else:
            limit = (None if workers == -1 else workers) if lockstep else 1
            threads.for_each(lambda i: store(firsts[i], task(firsts[i])()), len(firsts), limit)
    return whole
