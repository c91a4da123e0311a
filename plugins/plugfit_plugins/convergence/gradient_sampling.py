"""Find the way down along a kink, which probes in fixed directions nearly always miss.

The shortest vector in the convex hull of the gradients round a point leads down on every side of
the kinks there, and is zero at a minimum (gradient sampling, of Burke, Lewis and Overton).
"""

from collections.abc import Callable

import numpy as np

from plugfit.kernels import Floats

from .secant import Rises

_RADIUS = 1e-5  # within which gradients are taken, in widths
_LADDER = _RADIUS * 4.0 ** np.arange(9)


def _shortest(gradients: Floats, normals: Floats) -> Floats:
    """The least mean of the gradients, less whatever bounds with these normals can hold back."""
    from scipy.optimize import lsq_linear

    columns = np.vstack([gradients / np.abs(gradients).max(), normals]).T
    total = np.arange(columns.shape[1]) < len(gradients)
    target = np.append(np.zeros(len(columns)), 1.0)
    shares = lsq_linear(np.vstack([columns, total]), target, (0, np.inf), "bvls", tol=1e-14).x
    return np.abs(gradients).max() * columns @ shares / shares.dot(total)


def way_down(
    rises: Rises, gradient: Callable[[Floats], Floats], room: Floats, allowed: float
) -> Floats | None:
    """A move that lowers the cost by more than `allowed`, or None.

    All lengths are in widths. `room` has the distances to the lower and to the upper bounds.
    """
    k = room.shape[1]
    normals = np.vstack([-np.eye(k), np.eye(k)])[room.ravel() < _RADIUS]
    way, gradients = np.zeros(k), []
    for turn in range(6 * k + 4):
        # Beside the kinks that the way runs along, yet at times beyond one that it barely crosses.
        aside = (0.1, 0.003)[turn % 2] * np.cos((turn + 1) * np.arange(1.0, k + 1) ** 1.5)
        gradients.append(gradient(np.clip(_RADIUS * (way + aside), -room[0], room[1])))
        if not (np.isfinite(gradients[-1]).all() and gradients[-1].any()):
            break
        way = -_shortest(np.array(gradients), normals)
        if not (slope := np.linalg.norm(way)) > allowed:
            break
        way /= slope
        if rises(_RADIUS * way[None])[0] < 0:
            found = rises(_LADDER[:, None] * way)
            if found.min() < -allowed:
                return _LADDER[found.argmin()] * way
    return None
