"""The first, simpler fit that an objective may ask for, made for a whole chunk in lockstep."""

from collections.abc import Mapping

import numpy as np

import plugfit as pf
from plugfit.cost import Cost, FitSpec
from plugfit.fitting import solve
from plugfit.inputs import moved_inside
from plugfit.kernels import Floats, Ints
from plugfit.optimizing import LazyGenerator, RunState

from ..starts.opening import SLIGHT, openings
from .job import Job


def opened_starts(job: Job, cost: Cost, starts: Floats, sets: Ints) -> Floats:
    """For these data sets of a chunk's cost, the starts that `opened` gives each of them alone."""
    found, pending = starts.copy(), np.arange(len(sets))
    for simple in [*openings(cost.objective), None]:
        trials = starts[pending]
        if simple is not None:
            _put_first_fits(job, cost, simple, trials, sets[pending])
        guessed = _put_guesses(job, cost, trials, sets[pending])
        is_finite = np.isfinite(cost.evaluator.costs(trials, sets[pending]))
        for j in guessed if not is_finite.all() else ():
            slight = trials.copy()
            slight[:, j] = moved_inside(SLIGHT * trials[:, j], *cost.parameters.limits[:, j])
            is_cured = ~is_finite & np.isfinite(cost.evaluator.costs(slight, sets[pending]))
            trials[is_cured], is_finite[is_cured] = slight[is_cured], True
        found[pending[is_finite]] = trials[is_finite]
        if not len(pending := pending[~is_finite]):
            break
    return found


def _put_first_fits(job: Job, cost: Cost, simple: pf.Objective, starts: Floats, sets: Ints) -> None:
    own, places = cost.parameters.restricted(simple.parameters)
    spec = FitSpec(simple, own, {}, cost.spec.engine, cost.spec.batches, omits=cost.spec.omits)
    run, first = RunState(own), np.ascontiguousarray(starts[:, places])
    run.rng = LazyGenerator(job.entropy)

    def optimize(problem: pf.Problem) -> Floats:
        return problem.run("auto", run.rng)

    # The engine is checked on the real cost, which has the same model.
    solution = solve(Cost(spec), run, optimize, first, sets, checks_engine=False)
    assert solution is not None
    verdicts = solution.verdicts
    is_good = verdicts.converged & np.isfinite(verdicts.errors).all(axis=1)
    starts[:, places] = np.where(is_good[:, None], verdicts.points, first)


def _put_guesses(job: Job, cost: Cost, starts: Floats, sets: Ints) -> list[int]:
    """Gives the places of the parameters that were guessed."""
    parameters, (part,), guessed = cost.parameters, cost.parts, []
    stated = job.options["start"] if isinstance(job.options.get("start"), Mapping) else {}
    assert part.can.guess_many_from
    minimum = pf.Minimum(part, starts, sets, np.full(len(sets), np.nan))
    for name, guesses in part.can.guess_many_from(part.objective, minimum).items():
        if name in parameters.free and name not in stated:
            guessed.append(j := parameters.place(name))
            inside = moved_inside(guesses, *parameters.limits[:, j])
            starts[:, j] = np.where(np.isnan(guesses), starts[:, j], inside)
    return guessed
