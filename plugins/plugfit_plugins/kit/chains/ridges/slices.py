"""The mode and covariance of some parameters, the followers, while the others are held.

What is maximised is the density times each follower's distances from its bounds. Far from the
bounds that changes nothing. Where they matter, it gives the mean and about the variance of a flat
or an exponential density, whose mode would lie on a bound and say nothing of its width.
"""

import collections
import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plugfit.errors import is_users
from plugfit.kernels import Floats, Ints

from ..posterior import Posterior

_MOST_STEPS = 15  # of Newton's method
_SETTLED = 0.1  # the squared length of the next step, in the followers' errors
_MOST_HALVINGS = 12  # of a step
_TOWARDS_BOUND = 0.9  # of the distance left, in one step
_ROUNDING = 1e-12  # of the greatest entry of a matrix: anything less has few right digits


class Slice(NamedTuple):
    """The posterior across a ridge, as a Gaussian.

    Attributes:
        point: all the parameters, with the followers at the Gaussian's centre.
        axes: an upper triangular root of the followers' covariance, as columns.
        log_density: of the posterior at the point.
    """

    point: Floats
    axes: Floats
    log_density: float

    @property
    def widths(self) -> Floats:
        """Each follower's, given those after it. Their product is the volume."""
        return self.axes.diagonal()

    @property
    def log_marginal(self) -> float:
        """The log density with the followers integrated out, up to a constant."""
        return self.log_density + float(np.log(self.widths).sum())


def settled(posterior: Posterior, point: Floats, followers: Ints) -> Slice | None:
    """The slice through this point. None if the model or its derivatives fail there."""
    latest = collections.deque(newton_steps(posterior, point, followers), maxlen=1)
    return latest[0] if latest else None


def newton_steps(posterior: Posterior, point: Floats, followers: Ints) -> Iterator[Slice]:
    """Ever better slices, starting at a point that is on no bound."""
    if not len(followers):
        if math.isfinite(log_density := log_density_at(posterior, point)):
            yield Slice(point, np.empty((0, 0)), log_density)
        return
    lower, upper = posterior.lower[followers], posterior.upper[followers]
    for _ in range(_MOST_STEPS):
        below, above = point[followers] - lower, upper - point[followers]
        model = None
        with refusals_ignored():
            model = _gaussian_at(posterior, point, followers, below, above)
        if model is None:
            return
        here, gradient = model
        yield here
        pull = (gradient + 1 / below - 1 / above) @ here.axes
        if pull @ pull < _SETTLED:
            return
        if (better := _improved(posterior, here, followers, here.axes @ pull)) is None:
            return
        point = better


@contextlib.contextmanager
def refusals_ignored() -> Iterator[None]:
    """A function need not accept the absurd values that a probe tries, and no chain would."""
    try:
        yield
    except Exception as error:
        if not is_users(error):
            raise


def log_density_at(posterior: Posterior, point: Floats) -> float:
    """It is -inf where the function fails, in whatever way."""
    with refusals_ignored():
        return float(posterior.log_density(posterior.problem.cost(point)))
    return -math.inf


def _gaussian_at(
    posterior: Posterior, point: Floats, followers: Ints, below: Floats, above: Floats
) -> tuple[Slice, Floats] | None:
    """The slice that the curvature here gives, and the log density's gradient by the followers."""
    from scipy.linalg import lapack  # only some posteriors need it, and it is slow to import

    problem, by_bounds = posterior.problem, np.hypot(1 / below, 1 / above)
    if problem.has_residuals:  # never form JᵀJ, which would lose a narrow valley
        (factor,) = problem.quadratics(point[None])
        cost = factor[-1, -1]
        rows = factor[:-1] * np.sqrt(posterior.slopes(cost))
        gradient = -rows[:, -1] @ rows[:, followers]
        stacked = np.vstack([rows[:, followers], np.diag(by_bounds)])
        root = np.triu(lapack.dgeqrf(stacked, lwork=64 * len(followers))[0][: len(followers)])
        root *= np.sign(root.diagonal())[:, None]
        least_pivot = _ROUNDING
    else:
        cost, gradient, hessian = problem.expand(point)
        gradient, curvature = -0.5 * gradient[followers], 0.5 * hessian[followers][:, followers]
        curvature[np.diag_indices(len(followers))] += by_bounds**2
        root, is_indefinite = lapack.dpotrf(curvature)
        if is_indefinite:
            root = _convex_root(curvature)
        least_pivot = math.sqrt(_ROUNDING)
    if not np.all(root.diagonal() > least_pivot * np.abs(root).max(axis=0)):
        return None  # the widest direction is lost in the rounding of the narrowest
    axes, _ = lapack.dtrtri(root)
    found = Slice(point, axes, float(posterior.log_density(cost)))
    if not math.isfinite(found.log_marginal + axes.sum() + gradient.sum()):
        return None
    return found, gradient


def _convex_root(curvature: Floats) -> Floats:
    """A triangular root of the matrix with its eigenvalues made positive; zeros if it has none."""
    sizes = np.sqrt(np.abs(curvature.diagonal()))
    if not np.isfinite(scaled := curvature / sizes / sizes[:, None]).all():
        return np.zeros_like(curvature)
    values, vectors = np.linalg.eigh(scaled)
    values = np.abs(values)
    root = np.linalg.qr(np.sqrt(values)[:, None] * vectors.T, mode="r")
    return np.asarray(root * np.sign(np.diagonal(root))[:, None] * sizes)


def _improved(posterior: Posterior, here: Slice, followers: Ints, step: Floats) -> Floats | None:
    """A better point along this step of the followers, or None."""
    start = here.point[followers]
    to_lower = step / (start - posterior.lower[followers])
    to_upper = step / (start - posterior.upper[followers])
    growths = np.concatenate([to_lower, to_upper])  # of the distances from the bounds
    share = _TOWARDS_BOUND / max(-growths.min(), _TOWARDS_BOUND)
    for _ in range(_MOST_HALVINGS):
        point = here.point.copy()
        point[followers] += share * step
        if log_density_at(posterior, point) + np.log1p(share * growths).sum() > here.log_density:
            return point
        share /= 2
    return None
