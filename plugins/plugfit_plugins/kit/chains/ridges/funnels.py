"""Find the scales: parameters that set the widths of others, as a hierarchy's scatter does.

The density rises towards a funnel's neck while the volume shrinks. So an optimizer that may move a
scale ends far from the probability, and perhaps at an infinite density.
"""

import itertools
import math

import numpy as np

from plugfit.kernels import Floats
from plugfit.protocols import Bools

from ..posterior import Posterior
from .slices import newton_steps

_STEP = 0.1  # of a width, for differences of the gradient
_LEAST_EFFECT = 0.7  # on the others' log volume, over one width; one of them can give only 0.5
_MOST_DESCENTS = 30  # steps of Newton's method, in which a scale may come to light


def scales_at(posterior: Posterior, point: Floats) -> Floats:
    """How much each parameter changes the others' log volume, within its own width at this point.
    It is 0 for those that do too little to count as scales."""
    problem, k = posterior.problem, posterior.k
    _, gradient, hessian = problem.expand(point)
    curvatures = hessian.diagonal()
    room = np.minimum(point - posterior.lower, posterior.upper - point)
    widths = np.fmin(np.sqrt(2 / np.abs(curvatures)), room)
    steps = np.where(np.isfinite(widths), _STEP * widths, 0.0)
    _, around = problem.gradients(point + np.vstack([np.diag(steps), -np.diag(steps)]))
    # A second difference of the gradient along i gives the slopes of curvature i by every j.
    slopes = (around[:k] + around[k:] - 2 * gradient) / steps[:, None] ** 2
    changes = np.nan_to_num(slopes / curvatures[:, None] * widths)
    np.fill_diagonal(changes, 0)
    # A curvature that happens to pass through 0 changes by any factor, and must not decide.
    effects = np.abs(changes.clip(-1, 1).sum(axis=0)) / 2
    return np.where(effects > _LEAST_EFFECT, effects, 0.0)


def descended(posterior: Posterior, point: Floats) -> tuple[Floats, Bools]:
    """Go towards the mode, holding each scale as it shows itself. The end, and those scales."""
    is_scale = np.zeros(posterior.k, bool)
    if not math.isfinite(posterior.problem.cost(point)):
        return point, is_scale
    for _ in range(_MOST_DESCENTS):
        is_scale |= scales_at(posterior, point) > 0
        steps = newton_steps(posterior, point, np.flatnonzero(~is_scale))
        if (moved := next(itertools.islice(steps, 1, None), None)) is None:
            break
        point = moved.point
    return point, is_scale
