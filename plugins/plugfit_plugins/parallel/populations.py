"""Share out the points of a population, whose costs do not depend on each other."""

import functools
import os
import time

import numpy as np

from plugfit.cost import Cost, FitSpec
from plugfit.kernels import Floats, Ints

from .processes import in_processes, spec_to_send, wants_processes

_WORTH_SENDING = 0.05  # seconds of work; a call of joblib takes 10 ms or more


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
    tasks = (functools.partial(_costs_of, spec_to_send(cost), share) for share in shares)
    found = np.concatenate([first, *in_processes(tasks, workers)])
    for part in cost.parts:
        part.evaluator.calls += len(rest)
    return found
