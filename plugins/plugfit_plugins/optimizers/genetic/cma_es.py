"""An evolution strategy that adapts its mutations' covariance: CMA-ES, with active updates.

Each generation is drawn from a Gaussian, whose mean, covariance and step size then move towards its
fittest draws. The symbols in the comments are those of Hansen (2016), "The CMA Evolution Strategy:
A Tutorial".
"""

import math

import numpy as np

from plugfit.kernels import EPSILON, Floats

from ...kit.search import Search
from ..shared.population import Population

_COLLAPSED, _DIVERGED = 1e-11, 1e6  # the Gaussian's longest axis, in the first generation's widths


class _Mutations:
    """A Gaussian that learns from which of its draws were the fittest."""

    def __init__(self, k: int, size: int) -> None:
        ranks = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
        self.parent_weights = np.maximum(ranks, 0) / ranks[ranks > 0].sum()
        self._mu_eff = mu_eff = 1 / (self.parent_weights @ self.parent_weights)  # parents in effect
        self._step_rate = (mu_eff + 2) / (k + mu_eff + 5)  # c_σ
        extra_damping = 2 * max(math.sqrt((mu_eff - 1) / (k + 1)) - 1, 0)
        self._damping = 1 + self._step_rate + extra_damping  # d_σ
        self._path_rate = (4 + mu_eff / k) / (k + 4 + 2 * mu_eff / k)  # c_c
        self._rank_one = rank_one = 2 / ((k + 1.3) ** 2 + mu_eff)  # c_1
        rank_mu = min(1 - rank_one, 2 * (mu_eff - 1.75 + 1 / mu_eff) / ((k + 2) ** 2 + mu_eff))
        # The active update gives the worst draws negative weights, within what keeps C positive.
        negative = min(1 + rank_one / rank_mu, (1 - rank_one - rank_mu) / (k * rank_mu))
        worst_weights = np.minimum(ranks, 0) / ranks[ranks < 0].sum()
        self._weights = rank_mu * (self.parent_weights - negative * worst_weights)
        self._step_path, self._path = np.zeros((2, k))  # the evolution paths p_σ and p_c
        self._covariance, self.step_size = np.eye(k), 1.0
        self._axes, self.lengths = np.eye(k), np.ones(k)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Mutations, of shape (count, k)."""
        normal = rng.standard_normal((count, len(self.lengths)))
        return self.step_size * normal * self.lengths @ self._axes.T

    def learn(self, moves: Floats) -> None:
        """Update the covariance and the step size. `moves` are the draws, fittest first."""
        k, steps = len(self.lengths), moves / self.step_size
        whitened = steps @ self._axes / self.lengths @ self._axes.T
        norms = np.linalg.norm(whitened, axis=1, keepdims=True) + EPSILON
        # A move that a bound has changed may be far longer than any that was drawn.
        shortened = np.minimum(1, (math.sqrt(k) + 2) / norms)
        for path, rate, taken in (
            (self._step_path, self._step_rate, whitened),
            (self._path, self._path_rate, steps),
        ):
            path *= 1 - rate
            normaliser = math.sqrt(rate * (2 - rate) * self._mu_eff)
            path += normaliser * self.parent_weights @ (taken * shortened)
        steps = steps * np.where(self._weights[:, None] < 0, math.sqrt(k) / norms, shortened)
        self._covariance *= 1 - self._rank_one - self._weights.sum()
        self._covariance += self._rank_one * np.outer(self._path, self._path)
        self._covariance += steps.T * self._weights @ steps
        # A path that is longer than a random walk's calls for longer steps.
        expected = math.sqrt(k) * (1 - 1 / (4 * k) + 1 / (21 * k * k))
        excess = np.linalg.norm(self._step_path) / expected - 1
        self.step_size *= math.exp(min(self._step_rate / self._damping * excess, 1))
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
    """Breed from the fittest of a survey until the draws have gathered. Gives points to polish."""
    problem, k, first = search.problem, search.k, Population(search, size)
    widths = 0.7 * np.fmax(first.points.std(axis=0), 1e-3 * problem.scale)
    mutations, mean = _Mutations(k, size), first.points[0]
    best, lowest, history = mean, first.costs[0], []
    for _ in range(generations):
        longest = mutations.step_size * mutations.lengths[-1]
        if search.room < size or not _COLLAPSED < longest < _DIVERGED:
            break
        offspring = mean + widths * mutations.draw(size, search.rng)
        mirrored = 2 * np.clip(offspring, problem.lower, problem.upper) - offspring
        offspring = np.clip(mirrored, problem.lower, problem.upper)
        points, costs = search.evaluate(offspring)
        order = costs.argsort(kind="stable")
        if costs[order[0]] < lowest:
            best, lowest = points[order[0]], costs[order[0]]
        mutations.learn((offspring[order] - mean) / widths)
        mean = mean + mutations.parent_weights @ (offspring[order] - mean)
        history.append(float(costs[order[0]]))
        if _has_ended(search, history, costs[order[size // 2]], 10 + 30 * k // size):
            break
    return np.vstack([best, first.first_best])
