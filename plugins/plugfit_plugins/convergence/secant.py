"""The covariance of a likelihood whose derivatives mislead, from its values over longer steps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plugfit.kernels import Floats

Rises = Callable[[Floats], Floats]  # the change in cost for each of p moves, of shape (p, k)


class _SecantStep(NamedTuple):
    """A length in errors, with the range that doubling it may multiply the rise by."""

    length: float
    least_growth: float
    most_growth: float
    judges_mean: bool = False  # then one axis may exceed the range, if the mean of all does not


_STEPS = (
    _SecantStep(0.05, 3.9, 4.1),  # for strong correlations
    _SecantStep(0.3, 3.8, 4.2),  # for noise
    _SecantStep(1.4, 1.5, 8.0, judges_mean=True),  # also for kinks
)
_FAR_BELOW = -1.0  # a rise that shows the point to be more than an error from the minimum
_STRETCHES, _WHITENINGS = 25, 6  # rounds, after which the basis will not settle
_MOST_CORRECTION = 1e2  # of a curvature in one round: far from a parabola it is only a hint
_ROUGHLY_ONE, _NEARLY_ONE = (0.3, 3), (0.5, 2)  # curvatures at which each of those is done
_LEAST_CURVATURE = 1e-3  # so that a flat direction grows by at most 30 times a round


def _curvatures(rises: Rises, moves: Floats) -> Floats:
    """The mean of the rises on both sides, in which the slope cancels. NaN far from a minimum."""
    both = rises(np.vstack([moves, -moves])).reshape(2, -1)
    return both.mean(axis=0) + (np.nan if both.min() < _FAR_BELOW else 0.0)


def _are_within(values: Floats, low: float, high: float) -> bool:
    return bool(np.all((values > low) & (values < high)))


def _stretched(rises: Rises, basis: Floats, length: float) -> Floats | None:
    """The basis with each vector about one error long."""
    for _ in range(_STRETCHES):
        curvatures = _curvatures(rises, length * basis) / length**2
        if np.isnan(curvatures).any():
            break
        if _are_within(curvatures, *_ROUGHLY_ONE):
            return basis
        basis = (
            basis / np.sqrt(np.clip(curvatures, 1 / _MOST_CORRECTION, _MOST_CORRECTION))[:, None]
        )
    return None


def _whitened(rises: Rises, basis: Floats, length: float) -> Floats | None:
    """A basis in which the cost rises as the square of the distance, in every direction."""
    first, second = np.triu_indices(len(basis), 1)
    for _ in range(_WHITENINGS):
        moves = length * basis
        hessian = np.diag(_curvatures(rises, moves))
        if len(first):
            one, other = moves[first] / np.sqrt(2), moves[second] / np.sqrt(2)
            mixed = (_curvatures(rises, one + other) - _curvatures(rises, one - other)) / 2
            hessian[first, second] = hessian[second, first] = mixed
        if not np.isfinite(hessian).all():
            break
        curvatures, axes = np.linalg.eigh(hessian / length**2)
        basis = (axes / np.sqrt(np.maximum(np.abs(curvatures), _LEAST_CURVATURE))).T @ basis
        if _are_within(curvatures, *_NEARLY_ONE):
            return basis
    return None


def _is_parabola(rises: Rises, basis: Floats, step: _SecantStep) -> bool:
    """Whether doubling a step along each vector multiplies the rise by about 4."""
    half = _curvatures(rises, 0.5 * step.length * basis)
    growth = 1 / half * _curvatures(rises, step.length * basis)
    greatest = growth.mean() if step.judges_mean else growth.max()
    return bool(growth.min() > step.least_growth and greatest < step.most_growth)


def error_axes(rises: Rises, widths: Floats) -> Floats | None:
    """Rows B with covariance BᵀB, from the shortest steps over which the cost is a parabola.

    `widths` is a guess at each parameter's error. None if there are no such steps.
    """
    for step in _STEPS:
        basis = _stretched(rises, np.diag(widths), step.length)
        if basis is not None and _is_parabola(rises, basis, step):
            basis = _whitened(rises, basis, step.length)
            if basis is not None and _is_parabola(rises, basis, step):
                return basis
    return None
