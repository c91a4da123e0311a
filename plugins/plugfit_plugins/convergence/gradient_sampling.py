"""Find the way down along a kink, which probes in fixed directions nearly always miss.

The shortest vector in the convex hull of the gradients round a point leads down on every side of
the kinks there, and is zero at a minimum (gradient sampling, of Burke, Lewis and Overton).
"""

from collections.abc import Callable

import numpy as np

from plugfit.kernels import Floats

from ..kit.surroundings import Surroundings
from .secant import Rises

_RADIUS = 1e-5  # within which gradients are taken, in widths
_LENGTHS = _RADIUS * 4.0 ** np.arange(9)  # of the trial steps: up to nearly one width
_DIFFERENCE = 1e-9  # the step of a finite difference, in widths: so short that few cross a kink
_LAST_DIGITS = 4  # spacings of a value: a shorter step may be rounded away
# Of the radius: how far from the way down a gradient is taken. The first gets beside the kinks that
# the way runs along, and the second stays beyond one that it barely crosses.
_OFFSETS = (0.1, 0.003)


def descent_along_kinks(near: Surroundings, widths: Floats, tolerance: float) -> Floats | None:
    """From one point, a move that lowers the cost by more than the tolerance; or None."""
    evaluator, parameters, (x,) = near.cost.evaluator, near.cost.parameters, near.points
    lower, upper = parameters.limits
    room_below, room_above = (x - lower) / widths, (upper - x) / widths

    def rises(moves: Floats) -> Floats:
        return near.rises(widths * moves[None])[0]

    def exact_gradient(move: Floats) -> Floats:
        point = parameters.clip(x + widths * move)
        return widths * evaluator.gradients(point[None], near.sets)[0, :-1]

    def gradient_by_differences(move: Floats) -> Floats:
        steps = np.maximum(_DIFFERENCE, _LAST_DIGITS * near.spacings[0] / widths)
        steps = np.where(move + steps <= room_above, steps, -steps)
        found = rises(np.vstack([move, move + np.diag(steps)]))
        taken = (x + widths * (move + steps)) - (x + widths * move)
        return (found[1:] - found[0]) * widths / taken

    gradient = exact_gradient if evaluator.compiled else gradient_by_differences
    move = _sampled_descent(rises, gradient, room_below, room_above, tolerance)
    return None if move is None else widths * move


def _shortest(gradients: Floats, normals: Floats) -> Floats:
    """The least mean of the gradients, less whatever bounds with these normals can hold back."""
    from scipy.optimize import lsq_linear

    columns = np.vstack([gradients / np.abs(gradients).max(), normals]).T
    total = np.arange(columns.shape[1]) < len(gradients)
    target = np.append(np.zeros(len(columns)), 1.0)
    shares = lsq_linear(np.vstack([columns, total]), target, (0, np.inf), "bvls", tol=1e-14).x
    return np.abs(gradients).max() * columns @ shares / shares.dot(total)


def _sampled_descent(
    rises: Rises,
    gradient: Callable[[Floats], Floats],
    room_below: Floats,
    room_above: Floats,
    tolerance: float,
) -> Floats | None:
    """The same with all lengths in widths. The rooms are the distances to the bounds."""
    k = len(room_below)
    normals = np.vstack([-np.eye(k), np.eye(k)])[np.append(room_below, room_above) < _RADIUS]
    way, gradients = np.zeros(k), []
    for turn in range(6 * k + 4):  # k + 1 gradients can enclose zero, but some will be repeats
        irregular = np.cos((turn + 1) * np.arange(1.0, k + 1) ** 1.5)
        sample = _RADIUS * (way + _OFFSETS[turn % 2] * irregular)
        gradients.append(gradient(np.clip(sample, -room_below, room_above)))
        if not (np.isfinite(gradients[-1]).all() and gradients[-1].any()):
            break
        way = -_shortest(np.array(gradients), normals)
        if not (slope := np.linalg.norm(way)) > tolerance:
            break
        way /= slope
        if rises(_RADIUS * way[None])[0] < 0:
            found = rises(_LENGTHS[:, None] * way)
            if found.min() < -tolerance:
                return _LENGTHS[found.argmin()] * way
    return None
