"""The covariance of a likelihood whose derivatives mislead, from its values over longer steps."""

from collections.abc import Callable

import numpy as np

from plugfit.kernels import Floats

Rises = Callable[[Floats], Floats]  # the change in cost for each of p moves, of shape (p, k)

# Lengths in errors, each with the range that doubling it may multiply the rise by. The first is
# for strong correlations, the second for noise, and the last also for kinks.
_LENGTHS = ((0.05, 3.9, 4.1), (0.3, 3.8, 4.2), (1.4, 1.5, 8.0))
_FAR_BELOW = -1.0


def _bends(rises: Rises, moves: Floats) -> Floats:
    """The mean of the rises on both sides, in which the slope cancels. NaN far from a minimum."""
    both = rises(np.vstack([moves, -moves])).reshape(2, -1)
    return both.mean(axis=0) + (np.nan if both.min() < _FAR_BELOW else 0.0)


def _stretched(rises: Rises, basis: Floats, length: float) -> Floats | None:
    """The basis with each vector about one error long."""
    for _ in range(25):
        bends = _bends(rises, length * basis) / length**2
        if np.isnan(bends).any():
            break
        if np.all((bends > 0.3) & (bends < 3)):
            return basis
        basis = basis / np.sqrt(np.clip(bends, 1e-2, 1e2))[:, None]
    return None


def _whitened(rises: Rises, basis: Floats, length: float) -> Floats | None:
    """A basis in which the cost rises as the square of the distance, in every direction."""
    first, second = np.triu_indices(len(basis), 1)
    for _ in range(6):
        moves = length * basis
        hessian = np.diag(_bends(rises, moves))
        if len(first):
            one, other = moves[first] / np.sqrt(2), moves[second] / np.sqrt(2)
            mixed = (_bends(rises, one + other) - _bends(rises, one - other)) / 2
            hessian[first, second] = hessian[second, first] = mixed
        if not np.isfinite(hessian).all():
            break
        bends, axes = np.linalg.eigh(hessian / length**2)
        basis = (axes / np.sqrt(np.maximum(np.abs(bends), 1e-3))).T @ basis
        if bends[0] > 0.5 and bends[-1] < 2:
            return basis
    return None


def error_axes(rises: Rises, widths: Floats) -> Floats | None:
    """Rows B with covariance BᵀB, from the shortest steps over which the cost is a parabola.

    `widths` is a guess at each parameter's error. None if there are no such steps.
    """
    for length, least, most in _LENGTHS:
        basis: Floats | None = np.diag(widths)
        for improve in _stretched, _whitened:
            if basis is not None and (basis := improve(rises, basis, length)) is not None:
                growth = 1 / _bends(rises, 0.5 * length * basis) * _bends(rises, length * basis)
                lenient = length > 1 and growth.mean() < most and growth.min() > least
                basis = basis if lenient or np.all((growth > least) & (growth < most)) else None
        if basis is not None:
            return basis
    return None
