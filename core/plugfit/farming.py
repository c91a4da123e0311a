"""Share out the populations and the starts of one fit whose function is plain Python."""

from __future__ import annotations

import functools
import os
import time
from typing import TYPE_CHECKING, Any

import numpy as np

from . import parallel
from .cost import Cost
from .errors import InputError
from .ledger import Halt, Ledger

if TYPE_CHECKING:
    from .engine.jit import Floats, Ints

_WORTH_SENDING = 0.05  # seconds of work; a call of joblib takes 10 ms or more


def _recipe(cost: Cost) -> Any:
    """Gives the same cost from another start, with no memory of earlier finite differences."""
    cause = cost.forced_cause or (cost.parts[0].cause if len(cost.parts) == 1 else None)
    return functools.partial(
        _remade, cost.objective, cost.parameters, cost.priors, cost.batches, cause
    )


def _remade(
    objective: Any, parameters: Any, priors: Any, batches: Any, cause: Any, start: Floats
) -> Cost:
    return Cost(objective, parameters.moved(start), priors, batches, cause)


def _costs_of(recipe: Any, start: Floats, points: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return recipe(start).evaluator.costs(points)


def shared_costs(cost: Cost, workers: int | None, points: Floats, sets: Ints) -> Floats:
    """The evaluator's costs, from several processes if the first shows that to be quicker."""
    evaluator, began = cost.evaluator, time.perf_counter()
    first, rest = evaluator.costs(points[:1]), points[1:]
    if (time.perf_counter() - began) * len(rest) < _WORTH_SENDING:
        return np.append(first, evaluator.costs(rest))
    processes = workers if workers and workers > 0 else os.cpu_count() or 1
    shares = np.array_split(rest, min(len(rest), processes))
    recipe, start = _recipe(cost), cost.parameters.start
    tasks = (functools.partial(_costs_of, recipe, start, share) for share in shares)
    found = np.concatenate([first, *parallel.in_processes(tasks, workers)])
    for part in cost.parts:
        part.evaluator.calls += len(rest)
    return found


def _descent(
    make_problem: Any, recipe: Any, strategy: Any, start: Floats, seed: int, budget: float
) -> tuple[Floats, Ledger | None]:
    with np.errstate(all="ignore"):
        try:
            cost = recipe(start)
        except InputError:  # the function fails at this start
            return start, None
        ledger = Ledger(cost.parameters, budget)
        try:
            return make_problem(cost, ledger).run(strategy, np.random.default_rng(seed))[0], ledger
        except Halt:
            return ledger.best, ledger


def shared_starts(
    make_problem: Any, cost: Cost, ledger: Ledger, strategy: Any, starts: Floats, rng: Any
) -> Floats:
    """Run each start apart, on an equal share of the budget, so that workers change nothing."""
    if (budget := (ledger.budget - ledger.spent) / len(starts)) < 1:
        raise ledger.halt("budget")
    recipe, seeds = _recipe(cost), rng.integers(2**63, size=len(starts)).tolist()
    tasks = (
        functools.partial(_descent, make_problem, recipe, strategy, *pair, budget)
        for pair in zip(starts, seeds, strict=True)
    )
    if parallel.wants_processes(ledger.workers):
        answers = parallel.in_processes(tasks, ledger.workers)
    else:
        answers = (task() for task in tasks)
    points = []
    for point, own in answers:
        points.append(point)
        ledger.spent += own.spent if own else 1
        if own is not None:
            ledger.ran |= own.ran
            if own.best_cost < ledger.best_cost:
                ledger.improve(own.best, own.best_cost)
    return np.array(points)
