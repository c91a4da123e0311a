"""An evolution strategy that adapts its mutations' covariance: CMA-ES, with active updates."""

import math

import numpy as np

from plugfit.kernels import EPSILON, Floats

from ...kit.search import Search
from ..shared.population import Population


class _Mutations:
    """A Gaussian that learns from which of its draws were the fittest."""

    def __init__(self, k: int, size: int) -> None:
        ranks = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
        self.parents = np.maximum(ranks, 0) / ranks[ranks > 0].sum()
        self._mass = mass = 1 / (self.parents @ self.parents)
        self._stride_rate = (mass + 2) / (k + mass + 5)
        self._damping = 1 + self._stride_rate + 2 * max(math.sqrt((mass - 1) / (k + 1)) - 1, 0)
        self._drift_rate = (4 + mass / k) / (k + 4 + 2 * mass / k)
        self._by_drift = one = 2 / ((k + 1.3) ** 2 + mass)
        many = min(1 - one, 2 * (mass - 1.75 + 1 / mass) / ((k + 2) ** 2 + mass))
        against = min(1 + one / many, (1 - one - many) / (k * many))
        losers = np.minimum(ranks, 0) / ranks[ranks < 0].sum()
        self._weights = many * (self.parents - against * losers)
        self._stride_path, self._drift = np.zeros((2, k))
        self._covariance, self.stride = np.eye(k), 1.0
        self._axes, self.lengths = np.eye(k), np.ones(k)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        normal = rng.standard_normal((count, len(self.lengths)))
        return self.stride * normal * self.lengths @ self._axes.T

    def learn(self, moves: Floats) -> None:
        """`moves` are the draws, fittest first."""
        k, steps = len(self.lengths), moves / self.stride
        white = steps @ self._axes / self.lengths @ self._axes.T
        norms = np.linalg.norm(white, axis=1, keepdims=True) + EPSILON
        # A move that a bound has bent may be far longer than any that was drawn.
        shortened = np.minimum(1, (math.sqrt(k) + 2) / norms)
        for path, rate, taken in (
            (self._stride_path, self._stride_rate, white),
            (self._drift, self._drift_rate, steps),
        ):
            path *= 1 - rate
            path += math.sqrt(rate * (2 - rate) * self._mass) * self.parents @ (taken * shortened)
        steps = steps * np.where(self._weights[:, None] < 0, math.sqrt(k) / norms, shortened)
        self._covariance *= 1 - self._by_drift - self._weights.sum()
        self._covariance += self._by_drift * np.outer(self._drift, self._drift)
        self._covariance += steps.T * self._weights @ steps
        expected = math.sqrt(k) * (1 - 1 / (4 * k) + 1 / (21 * k * k))
        excess = np.linalg.norm(self._stride_path) / expected - 1
        self.stride *= math.exp(min(self._stride_rate / self._damping * excess, 1))
        variances, self._axes = np.linalg.eigh(self._covariance)
        self.lengths = np.sqrt(np.maximum(variances, EPSILON * variances[-1]))


def _has_ended(search: Search, history: list[float], median: float, window: int) -> bool:
    """`history` holds each generation's lowest cost, and `median` is the latest one's."""
    recent, lowest = history[-window:], min(history[-3:])
    span = max(*history[-3:], median) - lowest
    if not span > max(0.1 * search.problem.unit(lowest), 8 * EPSILON * abs(lowest)):
        return True
    if len(history) <= window:
        return False
    cannot_win = min(recent) - 10 * (max(recent) - min(recent)) > search.minima.lowest
    earlier = history[-4 * window : -3 * window]
    return cannot_win or (len(earlier) == window and sum(recent) >= sum(earlier))


def evolve(search: Search, size: int, generations: int) -> Floats:
    """Breed from the fittest of a survey until the brood has gathered. Gives points to polish."""
    problem, k, first = search.problem, search.k, Population(search, size)
    widths = 0.7 * np.fmax(first.points.std(axis=0), 1e-3 * problem.scale)
    mutations, centre = _Mutations(k, size), first.points[0]
    best, lowest, history = centre, first.costs[0], []
    for _ in range(generations):
        if search.room < size or not 1e-11 < mutations.stride * mutations.lengths[-1] < 1e6:
            break
        brood = centre + widths * mutations.draw(size, search.rng)
        mirrored = 2 * np.clip(brood, problem.lower, problem.upper) - brood
        brood = np.clip(mirrored, problem.lower, problem.upper)
        points, costs = search.weigh(brood)
        order = costs.argsort(kind="stable")
        if costs[order[0]] < lowest:
            best, lowest = points[order[0]], costs[order[0]]
        mutations.learn((brood[order] - centre) / widths)
        centre = centre + mutations.parents @ (brood[order] - centre)
        history.append(float(costs[order[0]]))
        if _has_ended(search, history, costs[order[size // 2]], 10 + 30 * k // size):
            break
    return np.vstack([best, first.founders])
