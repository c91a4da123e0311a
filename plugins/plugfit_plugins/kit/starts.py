"""Other places to start from."""

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from . import descent


def evenly_spread(count: int, dimensions: int) -> Floats:
    """Points in the unit cube with no clumps or gaps: Roberts' additive sequence."""
    root = 2.0
    for _ in range(40):
        root = (1 + root) ** (1 / (dimensions + 1))
    steps: Floats = root ** -np.arange(1.0, dimensions + 1)
    return (0.5 + np.arange(1, count + 1)[:, None] * steps) % 1


def with_linear_solved(problem: pf.Problem) -> Floats:
    """The problem's starts, each with the best values for the parameters that enter linearly."""
    if not problem.linear:
        return problem.starts
    held = np.ones(problem.starts.shape, bool)
    held[:, problem.linear] = False
    return descent.descend(problem, descent.LINEAR, steps=1, held=held)
