"""A bare cost that has stopped in a curved valley."""

import math
from collections.abc import Iterator

import attrs
import numpy as np

import plugfit as pf
from plugfit import Verdicts
from plugfit.cost import Cost
from plugfit.kernels import EPSILON, Floats, Ints
from plugfit.verdict import NOT_AT_MINIMUM, Finding

_NARROW = 5e-4  # the least eigenvalue of the correlations, below which there is a valley
_STRIDE = 0.1  # of a natural step: far beyond any tolerance, and near enough for Newton's method
_MOST_CORRECTIONS = 8


@attrs.frozen
class BareValley:
    """Doubts a point in a narrow valley whose floor still slopes. Where a valley curves, the
    fall along any straight line is tiny beside the walls' rise, however far the minimum is."""

    def applies(self, cost: Cost) -> bool:
        return cost.is_bare and cost.k > 1

    def check(self, cost: Cost, verdicts: Verdicts, sets: Ints) -> Iterator[Finding]:
        if verdicts.is_constrained or not verdicts.converged[0]:
            return
        if (held := _along_valley(verdicts)) is None:
            return
        point, steps, (lower, upper) = (
            verdicts.points[0],
            verdicts.widths[0],
            cost.parameters.limits,
        )
        stride = _STRIDE * steps[held] * np.eye(cost.k)[held]
        back, ahead = (
            _to_floor(cost, np.clip(point + way, lower, upper), held) for way in (-stride, stride)
        )
        (end, low, low_doubt), (_, high, high_doubt) = sorted(
            (back, ahead), key=lambda floor: floor[1]
        )
        if not low < verdicts.costs[0]:
            return
        _, middle, middle_doubt = _to_floor(cost, point, held)
        doubt = 100 * (low_doubt + middle_doubt + high_doubt) + 1e4 * EPSILON * abs(middle)
        if (
            doubt < middle - low < 2 * (high - middle) < 8 * (middle - low)
        ):  # a level floor is ragged
            yield Finding(NOT_AT_MINIMUM, np.array([0]), direction=end - point)


def _along_valley(verdicts: Verdicts) -> int | None:
    """The parameter that moves most along a narrow valley, if there is one."""
    steps, root = verdicts.widths[0], verdicts.roots[0]
    if (flat := np.abs(verdicts.flat[0]).max(axis=0) / steps).any():
        return int(flat.argmax())
    errors = np.linalg.norm(root, axis=0)
    if not np.all((errors > 0) & (errors < math.inf)):
        return None
    is_narrow = np.linalg.svd(root / errors, compute_uv=False)[-1] ** 2 < _NARROW
    return int((errors / steps).argmax()) if is_narrow else None


def _to_floor(cost: Cost, point: Floats, held: int) -> tuple[Floats, float, float]:
    """Newton's method with one parameter held: the point, its cost, and the fall that is left."""
    k, (lower, upper) = cost.k, cost.parameters.limits
    free, best = np.flatnonzero(np.arange(k) != held), (point, math.inf, math.inf)
    for _ in range(_MOST_CORRECTIONS):
        (expansion,) = cost.evaluator.expansions(point[None])
        if not (np.isfinite(expansion).all() and expansion[k, k] < best[1]):
            break
        half = (expansion[:k, :k].T @ expansion[:k] + expansion[k + 1 :])[free]
        hessian, gradient = half[:, free], half[:, k]
        sizes = np.sqrt(np.abs(hessian.diagonal()))
        sizes[sizes == 0] = math.inf
        step = np.linalg.lstsq(hessian / sizes / sizes[:, None], -gradient / sizes)[0] / sizes
        best = point, expansion[k, k], abs(gradient @ step)
        if best[2] <= EPSILON * abs(best[1]):
            break
        point = point.copy()
        point[free] = np.clip(point[free] + step, lower[free], upper[free])
    return best


@pf.hookimpl
def plugfit_checks() -> dict[str, type]:
    return {"bare-valley": BareValley}
