"""Check a batch's compiled cost against plain calls of the user's function."""

import numpy as np

from ..cost import Cost
from ..engine.jit import Floats, Ints
from ..verdict import Verdicts
from .job import Chunk, Job, objective_for_set


def agrees(job: Job, chunk: Chunk, cost: Cost, rows: Ints, verdicts: Verdicts) -> bool:
    """Whether the tape is the function, for the fits of these rows of the chunk."""
    good = np.flatnonzero(verdicts.converged)
    return not len(good) or _agrees(job, chunk, cost, rows[good[0]], verdicts.points[good[0]])


def _agrees(job: Job, chunk: Chunk, cost: Cost, index: int, point: Floats) -> bool:
    """Whether the tape gives what plain calls give for one data set, at its fit and beside it."""
    objective, weights = objective_for_set(cost.objective, chunk.batches, index, False)
    _, lower, upper = job.parameters.table
    beside = point + 1e-4 * np.abs(point) + 0.1 * (chunk.starts[index] - point)
    points = np.array([point, np.clip(beside, lower, upper)])
    parameters = job.parameters.fixing(chunk.fixed, index).moved(point)
    plain = Cost(objective, parameters, job.priors, weights, "a check").evaluator.costs(points)
    ours = cost.evaluator.costs(points, np.full(2, index))
    size = np.abs(plain[np.isfinite(plain)]).max(initial=0)
    if not cost.has_residuals:  # its terms may cancel
        size += cost.count
    return bool(np.allclose(ours, plain, rtol=1e-6, atol=1e-9 * size))
