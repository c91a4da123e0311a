"""A bare cost that has stopped in a curved valley."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import attrs
import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import EPSILON, Floats, Ints
from plugfit.verdict import NOT_AT_MINIMUM, Finding, FitKind

_NARROW = 5e-4  # the least eigenvalue of the correlations, below which there is a valley
_STRIDE = 0.1  # of a natural step: far beyond any tolerance, and near enough for Newton's method
_MOST_CORRECTIONS = 8  # Newton's method needs fewer wherever it converges
# A fall must be this many times what Newton's method has left undone, and more than rounding.
_MARGIN, _ROUNDING = 100, 1e4 * EPSILON
# The rise one way over the fall the other. They are alike on a slope, and not in noise.
_LEAST_RATIO, _GREATEST_RATIO = 0.5, 4


class _ProfilePoint(NamedTuple):
    """The minimum over all the parameters but one."""

    point: Floats
    cost: float
    fall_left: float


@attrs.frozen
class BareValley:
    """Doubts a point in a narrow valley whose floor still slopes. Where a valley curves, the
    fall along any straight line is tiny beside the walls' rise, however far the minimum is."""

    def applies(self, kind: FitKind) -> bool:
        """To a bare cost of several parameters."""
        return kind.is_bare and len(kind.names) > 1

    def check(self, cost: Cost, verdicts: pf.Verdicts, sets: Ints) -> Iterator[Finding]:
        """Profile the cost a short way to each side along the valley."""
        if verdicts.is_constrained or not verdicts.converged[0]:
            return
        if (held := _along_valley(verdicts)) is None:
            return
        point = verdicts.points[0]
        stride = _STRIDE * verdicts.widths[0, held] * np.eye(cost.k)[held]
        ends = (cost.parameters.clip(point + move) for move in (-stride, stride))
        low, high = sorted((_profiled(cost, end, held) for end in ends), key=lambda end: end.cost)
        if not low.cost < verdicts.costs[0]:
            return
        middle = _profiled(cost, point, held)
        fall, rise = middle.cost - low.cost, high.cost - middle.cost
        undone = low.fall_left + middle.fall_left + high.fall_left
        is_real = fall > _MARGIN * undone + _ROUNDING * abs(middle.cost)
        if is_real and _LEAST_RATIO * fall < rise < _GREATEST_RATIO * fall:
            yield Finding(NOT_AT_MINIMUM, np.array([0]), direction=low.point - point)


def _along_valley(verdicts: pf.Verdicts) -> int | None:
    """The parameter that moves most along a narrow valley, if there is one."""
    steps, root = verdicts.widths[0], verdicts.roots[0]
    if (flat := np.abs(verdicts.flat[0]).max(axis=0) / steps).any():
        return int(flat.argmax())
    errors = np.linalg.norm(root, axis=0)
    if not np.all((errors > 0) & (errors < math.inf)):
        return None
    is_narrow = np.linalg.svd(root / errors, compute_uv=False)[-1] ** 2 < _NARROW
    return int((errors / steps).argmax()) if is_narrow else None


def _profiled(cost: Cost, point: Floats, held: int) -> _ProfilePoint:
    """Newton's method with one parameter held."""
    k, (lower, upper) = cost.k, cost.parameters.limits
    free, best = np.flatnonzero(np.arange(k) != held), _ProfilePoint(point, math.inf, math.inf)
    for _ in range(_MOST_CORRECTIONS):
        (expansion,) = cost.evaluator.expansions(point[None])
        if not (np.isfinite(expansion).all() and expansion[k, k] < best.cost):
            break
        half = (expansion[:k, :k].T @ expansion[:k] + expansion[k + 1 :])[free]
        hessian, gradient = half[:, free], half[:, k]
        sizes = np.sqrt(np.abs(hessian.diagonal()))
        sizes[sizes == 0] = math.inf
        step = np.linalg.lstsq(hessian / sizes / sizes[:, None], -gradient / sizes)[0] / sizes
        best = _ProfilePoint(point, expansion[k, k], abs(gradient @ step))
        if best.fall_left <= EPSILON * abs(best.cost):
            break
        point = point.copy()
        point[free] = np.clip(point[free] + step, lower[free], upper[free])
    return best


@pf.hookimpl
def plugfit_checks() -> dict[str, type]:
    return {"bare-valley": BareValley}
