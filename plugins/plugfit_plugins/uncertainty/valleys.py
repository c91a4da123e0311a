"""The curvature of a likelihood along a valley that is too narrow for its Hessian to show.

A Hessian squares the condition number. With x in Unix time, the curvature along the valley of
a + b·x is 1e-18 of that across it, and is lost in rounding. Differences of the cost itself, taken
along the valley, still have it. Their steps must follow the valley, so the principal axes are
found in rounds: each measures the Hessian along the last one's axes, until that is the identity.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plugfit.cost import Cost
from plugfit.kernels import Floats, In2, In3, Ints, IntsOut1, kernel
from plugfit.protocols import Bools

from ..kit.narrowness import DOUBTFUL, may_be_narrow

NARROWEST = 1e-13  # a valley's width over its length, past which the parameters' own digits end
_MARGIN = 30.0  # over the weakest pivot that counts: one this near it is partly rounding
_DOUBTFUL_BY_DIFFERENCES = 0.9  # they are coarse at an offset, so any correlation is in doubt
_STEP = 0.15  # errors: long beside rounding, and short beside skew
_ROUNDS = 12  # enough to stretch an axis by 1/NARROWEST, and then to settle
_ON_THE_FLOOR = 3.0  # errors from the valley's floor; further up, its curvature does not matter yet
_SETTLED = 0.15  # the change in the axes' lengths in the last round
_PARABOLA = 0.15  # how far the curvatures over one step and over two may differ
_SKEWEST = 10.0  # the rise over one error, which is 1 for a parabola
_MOST_STRETCH = 100.0  # of an axis in one round
_LEAST_PIVOT = 0.1  # of an axis that is not weak, and so was about right already
_OVERFLOWING = _MOST_STRETCH**8  # a curvature that shows the step to have left the valley

Rises = Callable[[Floats], Floats]  # the change in cost for each of p moves, of shape (p, k)


class _Quadratic(NamedTuple):
    """Half the Hessian and half the gradient, in the coordinates of some axes."""

    hessian: Floats
    slopes: Floats
    is_parabola: bool


def _by_differences(rises: Rises, axes: Floats, slopes: Floats, weak: Ints) -> _Quadratic:
    """The rows of `axes` are about one error long. Only the weak ones need measuring."""
    hessian, slopes, is_parabola = np.eye(len(axes)), slopes.copy(), True
    for j in weak:
        along, across = _STEP * axes[j], _STEP * axes
        up, down, far_up, far_down = rises(np.outer([1, -1, 2, -2], along))
        corners = rises(
            np.vstack([along + across, -along - across, along - across, across - along])
        )
        corners = corners.reshape(4, -1)
        mixed = (corners[0] + corners[1] - corners[2] - corners[3]) / (8 * _STEP**2)
        hessian[j] = hessian[:, j] = np.where(np.isnan(mixed), 0, mixed)  # across a bound
        # Five-point stencils, which are free of the cost's third and fourth derivatives.
        hessian[j, j] = (16 * (up + down) - (far_up + far_down)) / (24 * _STEP**2)
        slopes[j] = (8 * (up - down) - (far_up - far_down)) / (24 * _STEP)
        is_parabola &= abs(far_up + far_down - 4 * (up + down)) < 4 * _PARABOLA * (up + down)
    return _Quadratic(hessian, slopes, bool(is_parabola))


def _root(hessian: Floats, weak: Ints) -> Floats:
    """The Cholesky factor, in which no weak axis is stretched further than is safe."""
    root, rest = np.zeros_like(hessian), hessian.copy()
    for j in range(len(root)):
        least = _MOST_STRETCH**-2 if j in weak else _LEAST_PIVOT
        root[j, j:] = rest[j, j:] / np.sqrt(pivot := max(abs(rest[j, j]), least))
        root[j, j] = np.sqrt(pivot)
        rest -= np.outer(root[j], root[j])
    return root


def _narrowness(factors: Floats) -> Floats:
    """For each pivot of triangular factors, the width of its valley over the length."""
    scaled = np.nan_to_num(
        factors / np.linalg.norm(factors, axis=-2, keepdims=True), posinf=0, neginf=0
    )
    pivots = np.einsum("...ii->...i", scaled)  # a view
    pivots[np.abs(pivots) < NARROWEST**2] = NARROWEST**2
    return 1 / np.abs(np.linalg.inv(scaled)).max(axis=-2)


def _axes(triangle: Floats) -> Floats:
    """Rows that are one error long and uncorrelated."""
    return np.linalg.inv(triangle).T.astype(float)


def _is_parabola_for_an_error(rises: Rises, axes: Floats) -> bool:
    """A valley that bends, as that of a·b does, looks straight and curved only very near."""
    means = np.array([rises(np.array([axis, -axis])).mean() for axis in axes])
    return not np.any((means < 1 / _SKEWEST) | (means > _SKEWEST))


def _remeasured_factor(rises: Rises, factor: Floats, first: int) -> Floats | None:
    """[R q] with the true curvature along the axes from the first weak one on. None if the cost is
    no parabola there."""
    triangle, slopes = factor[:, :-1].copy(), factor[:, -1]
    weak = np.arange(first, len(slopes))
    # Rounding in a weak pivot spreads to all the later rows, so begin those afresh.
    pivots = np.linalg.norm(triangle[:, first:], axis=0)
    pivots[0] = triangle[first, first]
    triangle[first:, first:] = np.diag(pivots)
    for _ in range(_ROUNDS):
        found = _by_differences(rises, _axes(triangle), slopes, weak)
        if not np.abs(found.hessian).max() + np.abs(found.slopes).max() < _OVERFLOWING:
            return None
        root = _root(found.hessian, weak)
        if not _narrowness(triangle := root @ triangle).min() > 10 * NARROWEST:
            return None
        slopes = np.linalg.inv(root).T @ found.slopes
        if np.abs(root - np.eye(len(root))).max() < _SETTLED:
            is_minimum = found.is_parabola and np.linalg.eigvalsh(found.hessian)[0] > 0
            is_far = np.linalg.norm(slopes) > 1  # then it need only lead downhill
            if is_far or (is_minimum and _is_parabola_for_an_error(rises, _axes(triangle))):
                return np.column_stack([triangle, slopes])
            return None
    return None


@kernel
def _screen(expansions: In3, points: In2, weak: float, is_suspect: IntsOut1) -> int:
    """Mark and count the points that may lie in a narrow valley."""
    count = 0
    for item in range(len(points)):
        is_suspect[item] = may_be_narrow(expansions[item], points[item], weak)
        count += is_suspect[item]
    return count


class Valleys(NamedTuple):
    """What `remeasure_valleys` found, for m fits."""

    are_remeasured: Bools
    are_rough: Bools  # measured, and found to be no parabola
    flat: Bools  # of shape (m, k): the pivots that remain too weak to count


def remeasure_valleys(
    cost: Cost, expansions: Floats, points: Floats, sets: Ints, all_points: bool
) -> Valleys | None:
    """Correct factorised expansions in place, by differences. None if none has a valley.

    Without `all_points`, as in a search from many starts, only each data set's lowest is measured.
    """
    k, evaluator = cost.k, cost.evaluator
    is_suspect = np.empty(len(points), np.int64)
    if not _screen(expansions, points, _MARGIN * cost.weakest_pivot * all_points, is_suspect):
        return None
    triangles, items = expansions[:, :k, :k], np.flatnonzero(is_suspect)
    if not all_points:
        items = items[expansions[items, k, k].argsort()]
        items = items[np.unique(sets[items], return_index=True)[1]] if len(sets) else items[:1]
    narrowness = _narrowness(triangles)
    is_weak = narrowness < (DOUBTFUL if evaluator.compiled else _DOUBTFUL_BY_DIFFERENCES)
    are_remeasured, are_rough = np.zeros((2, len(points)), bool)
    for item in items[is_weak[items].any(axis=1)]:
        expansion, first = expansions[item], int(is_weak[item].argmax())
        if not np.linalg.norm(expansion[:first, k]) < _ON_THE_FLOOR:
            continue
        rises = functools.partial(
            _rises, cost, points[item], sets[item : item + 1], expansion[k, k]
        )
        if (factor := _remeasured_factor(rises, expansion[:k], first)) is None:
            are_rough[item] = narrowness[item].min() < DOUBTFUL
        else:
            expansion[:k], expansion[k + 1 :], are_remeasured[item] = factor, 0, True
    return Valleys(
        are_remeasured, are_rough, (narrowness < cost.weakest_pivot) & ~are_remeasured[:, None]
    )


def _rises(cost: Cost, point: Floats, sets: Ints, base: float, moves: Floats) -> Floats:
    """NaN past a bound."""
    trials = np.ascontiguousarray(point + moves)
    inside = cost.parameters.clip(trials)
    costs = cost.evaluator.costs(inside, sets.repeat(len(moves)))
    return np.where((inside == trials).all(axis=1), costs - base, np.nan)
