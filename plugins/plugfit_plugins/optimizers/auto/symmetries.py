"""Among points that give one and the same curve, prefer the one that the user would expect.

A search may end at a negative width, at an alias of a frequency, or with two peaks swapped.
"""

import functools
import itertools

import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats, Ints

from ...kit import descent
from .explorers import Explorer

_STEPS = 30  # enough for a phase to follow its frequency
_MOST_CHANGES = 12  # to one point, each of one value or one swap
_MOST_TO_SWAP = 16  # parameters; the possible swaps grow as the cube of their number


def canonical(
    explorer: Explorer, points: Floats, rows: Ints, spacings: Floats, ceilings: Floats
) -> Floats:
    """For each point, its equivalent with the start's signs and order, and the lowest aliases.

    A change counts as a symmetry if the cost stays under the ceiling. `spacings` are those of x.
    """
    problem, points, pending = explorer.problem, points.copy(), np.arange(len(rows))
    for _ in range(_MOST_CHANGES):
        fits, trials, held = _trials(explorer, points[pending], rows[pending], spacings[pending])
        if not len(fits := pending[fits]):
            break
        trials = explorer.with_linear_solved(trials, rows[fits])
        trials = descent.descend(problem.restart(trials, rows[fits]), steps=_STEPS, held=held)
        is_equivalent = problem.costs(trials, rows[fits]) <= ceilings[fits]
        pending, firsts = np.unique(fits[is_equivalent], return_index=True)
        points[pending] = trials[is_equivalent][firsts]
    if problem.compiled and len(problem.names) <= _MOST_TO_SWAP:
        for place, row in enumerate(rows):
            points[place] = _in_order_of_start(problem, points[place], row, ceilings[place])
    return points


def _trials(
    explorer: Explorer, points: Floats, rows: Ints, spacings: Floats
) -> tuple[Ints, Floats, NDArray[np.bool_]]:
    """Each trial's fit, its point with one value made simpler, and a mask of that value."""
    problem, nonlinear = explorer.problem, np.flatnonzero(~explorer.is_linear)
    values, starts = points[:, nonlinear], problem.starts[rows][:, nonlinear]
    others = [np.where(values * starts < 0, -values, np.nan)]
    if problem.compiled and len(nonlinear) <= _MOST_TO_SWAP:
        is_meant = (starts != 1) & (np.abs(values / starts - 1) < 0.5)  # 1 stands for no start
        others = [*np.where(is_meant, np.nan, _aliases(values, spacings)), *others]
    simpler = np.array(others)
    is_inside = (problem.lower[nonlinear] <= simpler) & (simpler <= problem.upper[nonlinear])
    kinds, fits, places = np.nonzero(is_inside)
    trials, held = points[fits], nonlinear[places, None] == np.arange(points.shape[1])
    trials[held] = simpler[kinds, fits, places]
    return fits, trials, held


def _aliases(values: Floats, spacings: Floats) -> list[Floats]:
    """The lowest aliases, were each an angular frequency, a frequency, a period or a phase."""

    def folded(value: Floats, period: Floats | float) -> Floats:
        turns = np.rint(value / period)
        return np.where(turns != 0, value - period * turns, np.nan)

    return [
        folded(values, 2 * np.pi / spacings),
        folded(values, 1 / spacings),
        1 / folded(1 / values, 1 / spacings),
        folded(values, 2 * np.pi),
    ]


@functools.cache
def _swaps(k: int) -> Ints:
    """The orders of k parameters in which two runs of equal length have changed places."""
    orders = []
    for first, second in itertools.combinations(range(k), 2):
        for length in range(2, min(second - first, k - second) + 1):
            order, run = np.arange(k), np.arange(length)
            order[first + run], order[second + run] = second + run, first + run
            orders.append(order)
    return np.array(orders, int).reshape(-1, k)


def _in_order_of_start(problem: pf.Problem, point: Floats, row: int, ceiling: float) -> Floats:
    """Swap like components for as long as that brings the point nearer to its start."""
    orders, start = _swaps(len(point)), problem.starts[row]
    for _ in range(_MOST_CHANGES if len(orders) else 0):
        triangle = problem.quadratics(point[None], np.array([row]))[0, :-1, :-1]
        effects = np.linalg.norm(triangle, axis=0)
        effects[list(problem.linear)] = 0  # a component is known by its shape, not by its size
        # The fall in the squared distance to the start, with each value weighed by its effect.
        gains = effects * effects[orders] * (point[orders] - point) * (start - start[orders])
        is_equivalent = problem.costs(point[orders], np.full(len(orders), row)) <= ceiling
        gains = np.where(is_equivalent, gains.sum(axis=1), 0)
        if not gains.max() > 0:
            break
        point = point[orders[gains.argmax()]]
    return point
