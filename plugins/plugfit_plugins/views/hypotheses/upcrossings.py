"""The look-elsewhere effect without simulation, for a search along one parameter.

The local significance is a smooth random curve along that parameter. The chance that it exceeds z
anywhere is at most Φ(-z) + V exp(-z²/2)/√(8π), where V is its total variation, and the real data's
curve estimates V (Davies, Biometrika 74, 33, 1987). The bound is close for a small p-value.
"""

import math

import numpy as np
from scipy import special

from plugfit.kernels import Floats

from ...constraints.exploring import without_walls
from .signal import Signal
from .simulation import Tail
from .undefined import Sought

_FIRST_POINTS, _MOST_POINTS = 65, 4097  # along the range; their spacing is halved until:
_SETTLED = 0.03  # that adds no more than this share to V
_SCATTER = 0.7  # of V between data sets, over its root, for a Gaussian peak


def global_tail(signal: Signal, name: str, sought: Sought, z: float) -> tuple[Tail, bool]:
    """For this local significance. Also gives whether the curve was followed closely enough."""
    place = signal.fit.place(name)
    grid = np.linspace(sought.low, sought.high, _FIRST_POINTS)
    scores, is_settled = _scores(signal, place, grid), False
    while not is_settled and len(grid) < _MOST_POINTS:
        coarse, between = _variation(scores), np.arange(1, len(grid))
        middles = (grid[1:] + grid[:-1]) / 2
        scores = np.insert(scores, between, _scores(signal, place, middles))
        grid = np.insert(grid, between, middles)
        is_settled = _variation(scores) <= (1 + _SETTLED) * coarse
    variation = _variation(scores)
    log_crossings = float(np.log(variation / math.sqrt(8 * math.pi))) - z**2 / 2
    log_p = float(np.logaddexp(special.log_ndtr(-z), log_crossings))
    error = _SCATTER / math.sqrt(max(variation, 1.0)) * math.exp(log_crossings - log_p)
    return Tail(min(log_p, 0.0), error), is_settled


def _variation(scores: Floats) -> float:
    return float(np.abs(np.diff(scores[np.isfinite(scores)])).sum())


def _scores(signal: Signal, place: int, grid: Floats) -> Floats:
    """The signal's size in errors at each grid value, by one Newton step from the null fit."""
    problem, point = without_walls(signal.fit).problem, signal.null_point.copy()
    others = [j for j in range(len(point)) if j not in (place, signal.place)]
    unit, found = signal.unit, []
    for point[place] in grid:
        _, gradient, hessian = problem.expand(point)
        hessian = np.nan_to_num(hessian * np.outer(signal.steps, signal.steps), posinf=0, neginf=0)
        cross = hessian[others, signal.place]
        absorbed = cross @ np.linalg.pinv(hessian[np.ix_(others, others)]) @ cross
        curvature = hessian[signal.place, signal.place] - absorbed
        slope = gradient[signal.place] * signal.steps[signal.place]
        found.append(-slope / np.sqrt(2 * unit * curvature))
    return np.array(found)
