"""Share out the starts of a search, each of which is a descent of its own."""

import functools
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.cost import Cost, FitSpec
from plugfit.kernels import Floats
from plugfit.optimizing import RunState, StopRun

from .processes import in_processes, spec_to_send, wants_processes


def _descent(
    spec: FitSpec, strategy: Any, start: Floats, seed: int, budget: float
) -> tuple[Floats, RunState | None]:
    with np.errstate(all="ignore"):
        try:
            cost = Cost(spec._replace(parameters=spec.parameters.moved(start)))
        except pf.InputError:  # the function fails at this start
            return start, None
        run = RunState(cost.parameters)
        run.budget = budget
        try:
            return pf.Problem(cost, run).run(strategy, np.random.default_rng(seed))[0], run
        except StopRun:
            return run.best, run


def shared_starts(
    cost: Cost, run: RunState, strategy: Any, starts: Floats, rng: np.random.Generator
) -> Floats:
    """Run each start apart, on an equal share of the budget, so that workers change nothing."""
    if (budget := (run.budget - run.spent) / len(starts)) < 1:
        raise run.stop("budget")
    spec, seeds = spec_to_send(cost), rng.integers(2**63, size=len(starts)).tolist()
    tasks = (
        functools.partial(_descent, spec, strategy, *pair, budget)
        for pair in zip(starts, seeds, strict=True)
    )
    if wants_processes(run.workers):
        answers = in_processes(tasks, run.workers)
    else:
        answers = (task() for task in tasks)
    points = []
    for point, own in answers:
        points.append(point)
        run.spent += own.spent if own else 1
        if own is not None:
            run.ran |= own.ran
            if own.best_cost < run.best_cost:
                run.improve(own.best, own.best_cost)
    return np.array(points)
