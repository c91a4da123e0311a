"""Differential evolution (Storn and Price 1997), with rates that tune themselves.

Each member is crossed with a mutant: itself, moved towards one of the best and by the difference of
two others. The child replaces it unless it is worse. This mutation ("current-to-pbest"), the
archive of replaced members and the tuning are those of JADE (Zhang and Sanderson 2009).
"""

import numpy as np
from numpy.typing import NDArray

from plugfit.kernels import Floats

from ...kit.search import Search
from ..shared.population import Population

_LEARNING = 0.1  # how far a rate moves towards those that have just succeeded
_SCATTER = 0.1  # of the members' rates round their mean


class _Rates:
    """The means of the random settings, which follow those that gave better children."""

    def __init__(self) -> None:
        self.mutation = 0.5
        self.crossover = np.array([0.5, 0.8])  # along the parameters, and along principal axes
        self.rotated_share = 0.5  # of the members, which cross along principal axes

    def learn(
        self,
        won: NDArray[np.bool_],
        mutations: Floats,
        crossovers: Floats,
        is_rotated: NDArray[np.bool_],
    ) -> None:
        """`won` marks the members whose children were better, and the rest are their settings."""
        if not won.any():
            return
        good = mutations[won]
        self.mutation += _LEARNING * (good @ good / good.sum() - self.mutation)  # Lehmer's mean
        share = np.clip(is_rotated[won].mean(), 0.1, 0.9)  # neither kind may die out
        self.rotated_share += _LEARNING * (share - self.rotated_share)
        for kind in (0, 1):
            if (own := won & (is_rotated == kind)).any():
                self.crossover[kind] += _LEARNING * (crossovers[own].mean() - self.crossover[kind])


def _principal_axes(points: Floats) -> tuple[Floats, Floats]:
    """As the rows of a matrix, and its inverse."""
    centred = points - points.mean(axis=0)
    widths = np.abs(centred).max(axis=0)
    widths[widths == 0] = 1
    scaled = np.nan_to_num(centred / widths)
    turn = np.linalg.eigh(scaled.T @ scaled)[1]
    return turn.T * widths, turn / widths[:, None]


def evolve(
    search: Search, size: int, generations: int, mutation: float | None, crossover: float | None
) -> Floats:
    """Breed until the population has settled. Gives points to polish."""
    population, rates, rng = Population(search, size), _Rates(), search.rng
    (size, k), archive = population.points.shape, population.points.copy()
    for _ in range(generations):
        if population.has_settled():
            break
        points, costs = population.points, population.costs

        # Mutation.
        mutations = np.clip(rates.mutation + _SCATTER * rng.standard_cauchy(size), 0.2, 1)
        if mutation is not None:
            mutations[:] = mutation
        best = costs.argsort()[rng.integers(max(size // 5, 2), size=size)]
        others = np.vstack([points, archive])[rng.integers(2 * size, size=size)]
        moves = mutations[:, None] * (points[best] - points + (rng.permutation(points) - others))

        # Crossover. Along the population's own axes, it can follow a slanted valley.
        is_rotated = np.less(rng.random(size), rates.rotated_share)
        crossovers = np.clip(rng.normal(rates.crossover[is_rotated.astype(int)], _SCATTER), 0, 1)
        genes = rng.random((size, k)) < (crossovers[:, None] if crossover is None else crossover)
        genes[np.arange(size), rng.integers(k, size=size)] = True
        axes, inverse = _principal_axes(points)
        moves = np.where(is_rotated[:, None], (moves @ inverse * genes) @ axes, moves * genes)

        # Selection.
        children, child_costs = population.moved_by(moves)
        won = child_costs < costs
        archive[won] = points[won]
        population.replace(child_costs <= costs, children, child_costs)
        rates.learn(won, mutations, crossovers, is_rotated)
    return population.to_polish()
