"""Share out the populations and the starts of one fit whose function is plain Python."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf
from plugfit import InputError, Problem
from plugfit.cost import Cost, FitSpec
from plugfit.kernels import Floats, Ints
from plugfit.optimizing import RunState, StopRun

from .processes import in_processes, wants_processes

_WORTH_SENDING = 0.05  # seconds of work; a call of joblib takes 10 ms or more


def _fresh(cost: Cost) -> FitSpec:
    """What gives the same cost anew, with no memory of earlier finite differences."""
    return cost.spec._replace(engine=cost.parts[0].engine) if len(cost.parts) == 1 else cost.spec


def _costs_of(spec: FitSpec, points: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return Cost(spec).evaluator.costs(points)


def shared_costs(cost: Cost, workers: int | None, points: Floats, sets: Ints) -> Floats:
    """The evaluator's costs, from several processes if the first shows that to be quicker."""
    if not wants_processes(workers):
        return cost.evaluator.costs(points, sets)
    evaluator, began = cost.evaluator, time.perf_counter()
    first, rest = evaluator.costs(points[:1]), points[1:]
    if (time.perf_counter() - began) * len(rest) < _WORTH_SENDING:
        return np.append(first, evaluator.costs(rest))
    processes = workers if workers and workers > 0 else os.cpu_count() or 1
    shares = np.array_split(rest, min(len(rest), processes))
    tasks = (functools.partial(_costs_of, _fresh(cost), share) for share in shares)
    found = np.concatenate([first, *in_processes(tasks, workers)])
    for part in cost.parts:
        part.evaluator.calls += len(rest)
    return found


def _descent(
    spec: FitSpec, strategy: Any, start: Floats, seed: int, budget: float
) -> tuple[Floats, RunState | None]:
    with np.errstate(all="ignore"):
        try:
            cost = Cost(spec._replace(parameters=spec.parameters.moved(start)))
        except InputError:  # the function fails at this start
            return start, None
        run = RunState(cost.parameters)
        run.budget = budget
        try:
            return Problem(cost, run).run(strategy, np.random.default_rng(seed))[0], run
        except StopRun:
            return run.best, run


def shared_starts(
    cost: Cost, run: RunState, strategy: Any, starts: Floats, rng: np.random.Generator
) -> Floats:
    """Run each start apart, on an equal share of the budget, so that workers change nothing."""
    if (budget := (run.budget - run.spent) / len(starts)) < 1:
        raise run.stop("budget")
    spec, seeds = _fresh(cost), rng.integers(2**63, size=len(starts)).tolist()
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


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"parallel.shared_costs": shared_costs, "parallel.shared_starts": shared_starts}
