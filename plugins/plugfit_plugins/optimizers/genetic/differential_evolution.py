"""Differential evolution (Storn and Price), with rates that tune themselves as in JADE."""

from typing import Any

import numpy as np

from plugfit.kernels import Floats

from ...kit.search import Search
from ..shared.population import Population

_LEARNING = 0.1  # how far a rate moves towards those that have just succeeded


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
    herd, rng = Population(search, size), search.rng
    (size, k), ancestors = herd.points.shape, herd.points.copy()
    usual_weight, usual_rates, turned_share = 0.5, np.array([0.5, 0.8]), 0.5
    for _ in range(generations):
        if herd.has_settled():
            break
        points, costs = herd.points, herd.costs
        weights = np.clip(usual_weight + 0.1 * rng.standard_cauchy(size), 0.2, 1)
        if mutation is not None:
            weights[:] = mutation
        leaders = costs.argsort()[rng.integers(max(size // 5, 2), size=size)]
        others = np.vstack([points, ancestors])[rng.integers(2 * size, size=size)]
        moves = weights[:, None] * (points[leaders] - points + (rng.permutation(points) - others))

        # Crossing along the population's own axes lets it follow a slanted valley.
        is_turned: Any = rng.random(size) < turned_share
        rates = np.clip(rng.normal(usual_rates[is_turned.astype(int)], 0.1), 0, 1)
        genes = rng.random((size, k)) < (rates[:, None] if crossover is None else crossover)
        genes[np.arange(size), rng.integers(k, size=size)] = True
        axes, inverse = _principal_axes(points)
        moves = np.where(is_turned[:, None], (moves @ inverse * genes) @ axes, moves * genes)

        children, child_costs = herd.tried(moves)
        won = child_costs < costs
        ancestors[won] = points[won]
        herd.replace(child_costs <= costs, children, child_costs)
        if won.any():
            good = weights[won]
            usual_weight += _LEARNING * (good @ good / good.sum() - usual_weight)
            turned_share += _LEARNING * (np.clip(is_turned[won].mean(), 0.1, 0.9) - turned_share)
            for way in (0, 1):
                if (own := won & (is_turned == way)).any():
                    usual_rates[way] += _LEARNING * (rates[own].mean() - usual_rates[way])
    return herd.finalists()
