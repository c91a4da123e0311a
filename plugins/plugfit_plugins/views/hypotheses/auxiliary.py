"""A prior stands for another measurement, which would come out differently in a repeat.

A Gaussian prior is a standardised residual r(θ). In a repeat with the truth θ₀ it becomes r(θ) - g,
where g is drawn from N(r(θ₀), 1), and the real data have g = 0. Any other prior with a peak is
given that form by taking for r the signed root of its cost above the peak. For a lognormal prior
that is a Gaussian measurement of ln θ. A prior without a peak measures nothing, and stays as it is.
"""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from plugfit.cost import NO_BATCH, CostPart, Evaluator
from plugfit.kernels import Bools, Floats, Ints

from ...kit.evaluators import costs_from, gradients_from

# From points to the residuals with their derivatives, laid out as `Evaluator.jacobians`.
Residuals = Callable[[Floats], Floats]

_MOST_DOUBLINGS = 60  # of the step, in the search for a prior's peak
_FLAT = 1e-10  # of the largest curvature: a direction with less is not measured
_SAME_COST = 1e-3  # of -2 ln L, between a penalty and a parabola
_AT_PEAK = 1e-4  # in errors: so near, the root's slope is 0/0 and is taken from beside the peak


def _dependence(part: CostPart, point: Floats, steps: Floats) -> Bools:
    """For each of its parameters (a row) and terms (a column), whether that depends on it."""
    own, steps = part.own_points(point), part.own_points(steps)
    if not len(own):
        return np.zeros((0, 1), bool)
    beside = part.terms.parameters.clip(np.array([own - steps, own + steps]))
    return np.any(part.evaluator.jacobians(beside)[:, :-1] != 0, axis=0)


def is_coupled(part: CostPart, point: Floats, steps: Floats) -> bool:
    """Whether its terms and its parameters are not paired one to one."""
    depends = _dependence(part, point, steps)
    return bool(np.any(depends.sum(axis=0) > 1) or np.any(depends.sum(axis=1) > 1))


def as_measurement(part: CostPart, point: Floats, steps: Floats) -> Residuals | None:
    """The residuals that a prior stands for; None if there are none.

    `point` is a point of the whole fit, and `steps` are about the errors there.
    """
    depends, evaluator = _dependence(part, point, steps), part.evaluator
    if not depends.any():
        return None
    if evaluator.squared:
        return evaluator.jacobians
    if is_coupled(part, point, steps):
        return _of_parabola(part, part.own_points(point), part.own_points(steps))
    own, steps = part.own_points(point), part.own_points(steps)
    peak = own.copy()
    for j in np.flatnonzero(depends.any(axis=1)).tolist():
        if (found := _peak(part, own, j, steps[j])) is None:
            return None
        peak[j] = found
    return _SignedRoots(evaluator, peak, steps, depends)


def _of_parabola(part: CostPart, point: Floats, steps: Floats) -> Residuals | None:
    """For a penalty that is a χ² in several parameters; None for any other."""
    k, evaluator = len(point), part.evaluator
    halves = evaluator.expansions(point[None])[0, k + 1 :]  # of the Hessian and the gradient
    curvatures, axes = np.linalg.eigh(np.nan_to_num(halves[:, :k]) * np.outer(steps, steps))
    is_measured = curvatures > _FLAT * np.abs(curvatures).max()
    roots, axes = np.sqrt(curvatures[is_measured]), axes[:, is_measured]
    slopes, at_point = axes * roots / steps[:, None], (halves[:, k] * steps) @ axes / roots

    def residuals(points: Floats) -> Floats:
        terms = at_point + (points - point) @ slopes
        return np.concatenate([np.tile(slopes, (len(points), 1, 1)), terms[:, None]], axis=1)

    moves = steps * np.random.default_rng(0).uniform(-3, 3, (2 * k, k))
    probes = part.terms.parameters.clip(np.vstack([point, point + moves]))
    gaps = evaluator.costs(probes) - costs_from(residuals(probes)[:, -1], True)
    return residuals if len(roots) and np.ptp(gaps) < _SAME_COST else None


def _peak(part: CostPart, point: Floats, j: int, step: float) -> float | None:
    """Where the prior's cost is least along one parameter; None if that is at a bound."""

    def slope(value: float) -> float:
        moved = np.where(np.arange(len(point)) == j, value, point)
        return float(part.evaluator.gradients(moved[None])[0, j])

    lower, upper = part.terms.parameters.limits[:, j]
    near, downhill = point[j], -np.sign(slope(point[j]))
    for _ in range(_MOST_DOUBLINGS):
        room = abs((upper if downhill > 0 else lower) - near)
        far = near + downhill * min(step, room / 2)
        if slope(far) * downhill > 0:
            return float(optimize.brentq(slope, near, far, xtol=1e-9 * abs(far - near)))
        near, step = far, 2 * step
    return None if downhill else float(near)


class _SignedRoots:
    """For terms that each depend on one parameter, and are least at `peak`."""

    def __init__(self, evaluator: Evaluator, peak: Floats, steps: Floats, depends: Bools) -> None:
        self._evaluator, self._peak, self._depends = evaluator, peak, depends * 1.0
        self._least = evaluator.terms(peak[None])
        beside = peak + 1e-2 * steps
        self._slopes_at_peak = self._depends * self._roots(beside[None]) / (beside - peak)[:, None]

    def _roots(self, points: Floats) -> Floats:
        rises = np.maximum(self._evaluator.terms(points) - self._least, 0.0)
        return np.copysign(np.sqrt(rises), (points - self._peak) @ self._depends)

    def __call__(self, points: Floats) -> Floats:
        roots = self._roots(points)[:, None]
        slopes = self._evaluator.jacobians(points)[:, :-1] / (2 * roots)
        slopes = np.where(np.abs(roots) < _AT_PEAK, self._slopes_at_peak, slopes)
        return np.concatenate([slopes, roots], axis=1)


class Remeasured(Evaluator):
    """The cost of a measurement that has another outcome, a row of `outcomes`, in each data set."""

    squared = smooth = compiled = True

    def __init__(self, residuals: Residuals, outcomes: Floats) -> None:
        self._residuals, self._outcomes, self.count = residuals, outcomes, outcomes.shape[1]

    def jacobians(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        rows = self._residuals(points)
        rows[:, -1] -= self._outcomes[sets if len(sets) else 0]
        return rows

    def terms(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return self.jacobians(points, sets)[:, -1]

    def costs(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return costs_from(self.terms(points, sets), True)

    def gradients(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return gradients_from(self.jacobians(points, sets), True)

    def factors(
        self, points: Floats, sets: Ints = NO_BATCH, ceilings: Floats | None = None
    ) -> Floats:
        """By Gram-Schmidt across all the points at once, since each matrix is tiny."""
        rows, k = self.jacobians(points, sets), points.shape[1]
        factors = np.zeros((len(points), k + 1, k + 1))
        factors[:, k, k] = costs_from(rows[:, -1], True)
        if self.count == k and not np.tril(rows[:, :k].any(axis=0).T, -1).any():
            factors[:, :k] = rows.transpose(0, 2, 1)  # as for independent priors, it is triangular
            return factors
        for j in range(k):
            length = np.sqrt(np.einsum("mn,mn->m", rows[:, j], rows[:, j]))
            unit = rows[:, j] / np.where(length > 0, length, 1.0)[:, None]
            factors[:, j, j:] = np.einsum("mjn,mn->mj", rows[:, j:], unit)
            rows[:, j:] -= factors[:, j, j:, None] * unit[:, None]
        return factors

    def expansions(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        """Without the residuals' own curvature, which a descent does not need."""
        return np.pad(self.factors(points, sets), [(0, 0), (0, points.shape[1]), (0, 0)])
