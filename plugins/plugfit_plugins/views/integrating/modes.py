"""The posterior's modes, by descents. Tempering can pass by one that is narrow and high."""

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from .prior_space import PriorSpace
from .symmetry import Fold

_LOCAL = {"name": "auto", "retry": False}
_STEPS_PER_DESCENT = 100  # on average; then those that crawl are given up
_AT_ONCE = 32  # descents
_NUDGE = 1e-3  # of a width, for the slope of the scores


class Modes:
    """Finds the minima of a fit's cost, and their shapes as scores."""

    def __init__(self, problem: pf.Problem, space: PriorSpace, fold: Fold) -> None:
        self._problem, self._space, self._fold = problem, space, fold

    def below(self, scores: Floats, rng: np.random.Generator) -> Floats:
        """The points at which descents from these end."""
        problem, k = self._problem, self._space.k
        starts = self._space.points(scores).clip(problem.lower, problem.upper)
        starts = starts[np.isfinite(problem.costs(starts))]
        price = k + 1 if problem.has_residuals else k * k + k + 1
        ends, cut_short = [np.empty((0, k))], 0
        for first in range(0, len(starts), _AT_ONCE):
            some = starts[first : first + _AT_ONCE]
            budget = _STEPS_PER_DESCENT * price * len(some)
            ends.append(problem.restart(some).attempt(_LOCAL, rng, budget))
            cut_short += 1 if len(ends[-1]) < len(some) else -1
            if cut_short > 0:  # most crawl, as down a funnel without end
                break
        return np.concatenate(ends)

    def shapes(self, points: Floats) -> tuple[Floats, Floats]:
        """The mean and the covariance's root of Laplace's approximation at each, where finite."""
        problem, space, k = self._problem, self._space, self._space.k
        if self._fold.copies > 1:
            points = space.points(self._fold.folded(space.scores(points)))
        points = points.clip(problem.lower, problem.upper)
        factors = problem.quadratics(points)
        is_finite = np.isfinite(factors).all(axis=(1, 2))
        points, roots = points[is_finite], factors[is_finite, :k, :k]
        gradients = np.einsum("ni,nij->nj", factors[is_finite, :k, k], roots)
        # Against a bound the density falls as exp(-gradient·distance).
        quartiles = space.points(np.array([[-0.67] * k, [0.67] * k]))
        steepness = np.abs(gradients) * ((points == problem.lower) | (points == problem.upper))
        curvatures = np.hypot(np.hypot.reduce(roots, axis=1, initial=0), steepness)
        widths = np.minimum(1 / curvatures, np.abs(quartiles[1] - quartiles[0]) / 2)
        points = np.clip(points, problem.lower + widths / 2, problem.upper - widths / 2)
        means = space.scores(points)
        slopes = self._slopes(points, means, widths)
        stacked = np.concatenate([roots, steepness[:, None] * np.eye(k)], axis=1) @ slopes
        is_sound = np.isfinite(stacked).all(axis=(1, 2))
        _, sizes, axes = np.linalg.svd(stacked[is_sound], full_matrices=False)
        return means[is_sound], axes.mT / np.maximum(sizes, 1)[:, None]  # no wider than the priors

    def _slopes(self, points: Floats, scores: Floats, widths: Floats) -> Floats:
        """Of the parameters by the scores, for each point."""
        k = self._space.k
        steps = np.abs(self._space.scores(points + _NUDGE * widths) - scores).clip(1e-13, _NUDGE)
        moved = scores[:, None] + steps[:, None] * np.eye(k)
        changes = self._space.points(moved.reshape(-1, k)).reshape(-1, k, k)
        return (changes - self._space.points(scores)[:, None]).mT / steps[:, None]
