"""Solve many data sets a chunk at a time, on threads, processes or a cluster."""

import functools
from collections.abc import Callable

import numpy as np

from plugfit import InputError
from plugfit.cost import Unsupported
from plugfit.fitting import check_enough_data
from plugfit.inputs import OptimizerCapabilities, members_of, offers, read_capabilities
from plugfit.kernels import threads
from plugfit.optimizing import stages_of
from plugfit.verdict import FAILED, UNCONVERGED

from ..kit.progress import ProgressBar
from ..parallel.processes import has_backend, in_processes, wants_processes
from ..starts.opening import wants_opening
from .job import Chunk, Job, solve_one
from .lockstep import batch_cost, in_lockstep
from .outcome import Outcome

_LOCKSTEP_VALUES, _LOCKSTEP_FITS = 250_000, 4096  # in a chunk: a few milliseconds of work
_SINGLE_FITS = 8
_ONE_BY_ONE = frozenset(("max_evaluations", "callback", "keep_path"))


def _one_by_one(job: Job, chunk: Chunk, outcome: Outcome) -> None:
    for index in np.flatnonzero(chunk.doubts == 0).tolist():
        try:
            solution = solve_one(job, chunk, index)
        except InputError:  # if every fit fails so, the caller shows why
            outcome.doubts[index] = FAILED
        else:
            outcome.record(slice(index, index + 1), solution, job.needs_dofs)


def solve_chunk(job: Job, chunk: Chunk, lockstep: bool) -> Outcome:
    outcome = Outcome.blank(len(chunk.starts), job)
    outcome.doubts[:] = chunk.doubts
    with np.errstate(all="ignore"):
        if not chunk.doubts.all() and not (lockstep and in_lockstep(job, chunk, outcome)):
            _one_by_one(job, chunk, outcome)
    lost = np.flatnonzero(outcome.doubts & UNCONVERGED | chunk.doubts)
    outcome.x[lost] = outcome.errors[lost] = np.nan
    return outcome


def _abilities(job: Job, chunk: Chunk) -> tuple[str, bool]:
    """The name of the engine that takes the model, and whether the fits can go in lockstep."""
    stages = stages_of(job.options.get("optimizer", "auto"))
    try:
        cost = batch_cost(job, chunk)
    except (Unsupported, InputError):
        if chunk.fixed:  # a model that needs such a value as one number may compile for each fit
            return _abilities(job, chunk._replace(fixed={}))[0], False
        return job.spec.engine.name if job.spec.engine.is_required else "python", False
    check_enough_data(cost)
    has_lockstep = all(read_capabilities(s, OptimizerCapabilities).minimize_many for s in stages)
    return cost.engine.name, cost.evaluator.compiled and has_lockstep and not _needs_each_alone(job)


def _needs_each_alone(job: Job) -> bool:
    spec, can = job.spec, offers(job.spec.objective)
    if any(job.options.get(name) for name in _ONE_BY_ONE):
        return True
    # Against a prior, an unknown scatter weighs in by each fit's own number of points.
    if spec.omits and spec.priors and can.unknown_scatter:
        return True
    if job.is_refit:
        return False
    return can.refines_each_fit or wants_opening(spec.objective, spec.parameters, job.options)


def _fits_per_chunk(job: Job, count: int, lockstep: bool) -> int:
    if not lockstep:
        return min(_SINGLE_FITS, count // 32 + 1)
    objectives = [member.objective for member in members_of(job.spec.objective)]
    size = sum(len(own.data) if hasattr(own, "data") else 1 for own in objectives)
    return min(max(_LOCKSTEP_VALUES // size, 1), _LOCKSTEP_FITS, count // 4 + 250)


def solve_all(
    job: Job, count: int, load: Callable[[int, int], Chunk], workers: int | None
) -> tuple[Outcome, str]:
    """Fit `count` data sets, of which load(first, last) gives some. Also: the engine's name.

    The chunks do not depend on the workers, and so neither do the answers.
    """
    with np.errstate(all="ignore"):
        engine, lockstep = _abilities(job, load(0, 2 if count > 1 else 1))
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

        if has_backend() if lockstep else wants_processes(workers):
            answers = in_processes(map(task, firsts), workers)
            for first, outcome in zip(firsts, answers, strict=True):
                store(first, outcome)
        else:
            limit = (None if workers == -1 else workers) if lockstep else 1
            threads.for_each(lambda i: store(firsts[i], task(firsts[i])()), len(firsts), limit)
    return whole, engine
