"""Judge points: the core does this, whichever optimizer found them."""

import copy
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from . import curvature, probes, uncertainty
from .cost import Cost
from .curvature import FAR, SADDLE, TOO_HIGH, TOO_LOW, UNCONVERGED
from .engine.jit import Floats, Ints
from .engine.triangles import factorize

IMPOSSIBLE = 1e-6  # a p-value, in either tail


class Verdicts:
    """What is known about m points of k parameters. `doubts` holds the bits of `curvature`."""

    # Set only where `uncertainty` has had to complete them.
    known_p_values: Floats | None = None
    plain_covariances: Floats | None = None  # from the curvature alone, where a sandwich is used
    part_costs: Floats | None = None
    part_dofs: Floats | None = None

    def __init__(self, points: Floats, table: Floats, doubts: Ints) -> None:
        self.points, self.table, self.doubts = points, table, doubts
        self.k = points.shape[1]

    @property
    def covariances(self) -> Floats:
        """Generalised inverses: the entries of undetermined parameters mean nothing alone."""
        return self.table[:, : self.k, : self.k]

    @property
    def directions(self) -> Floats:
        return self.table[:, -4, : self.k]

    @property
    def marks(self) -> Ints:
        return self.table[:, -3, : self.k].astype(np.int64)

    @property
    def widths(self) -> Floats:
        """Each parameter's error with the others held."""
        return self.table[:, -2, : self.k]

    @property
    def costs(self) -> Floats:
        return self.table[:, -1, 0]

    @property
    def distances(self) -> Floats:
        """The root of the fall in cost that is left."""
        return self.table[:, -1, 1]

    @property
    def ranks(self) -> Floats:
        return self.table[:, -1, 2]

    @property
    def units(self) -> Floats:
        """The rise in cost that one error is worth."""
        return self.table[:, -1, 3]

    @property
    def are_all_ok(self) -> bool:
        return not np.count_nonzero(self.doubts)

    @property
    def converged(self) -> Any:
        return (self.doubts & UNCONVERGED) == 0

    @property
    def undetermined(self) -> Any:
        """Per fit, whether some parameter has no finite error."""
        return (self.doubts & curvature.UNDETERMINED) != 0

    @property
    def misfit(self) -> Any:
        """Per fit, whether the cost is too high for the stated errors."""
        return (self.doubts & TOO_HIGH) != 0

    @property
    def errors(self) -> Floats:
        errors: Floats = np.sqrt(np.einsum("mii->mi", self.covariances))
        errors[(self.marks & curvature.UNDETERMINED) != 0] = math.inf
        return errors

    def updated(self, rows: Ints, others: "Verdicts") -> "Verdicts":
        new = copy.copy(self)
        for name, array in vars(self).items():
            if isinstance(array, np.ndarray):
                setattr(new, name, array := array.copy())
                array[rows] = getattr(others, name)
        return new


@functools.lru_cache(maxsize=256)
def _settings(count: int, unit: float, weakest: float, blur: float, dof: int) -> Floats:
    limits = special.chdtri(dof, [1 - IMPOSSIBLE, IMPOSSIBLE]) if dof > 0 else (-math.inf, math.inf)
    return np.array([count, unit, weakest, blur, *limits])


def examined(
    cost: Cost,
    expansions: Floats,
    points: Floats,
    unit: float = 1.0,
    dof: int = 0,
    weakest: float = 0.0,
) -> Verdicts:
    count, k = points.shape
    evaluator = cost.evaluator
    blur = 1e-12 if evaluator.cause is None or not evaluator.squared else 1e-3
    settings = _settings(cost.count * cost.scaled, unit, weakest or cost.weakest_pivot, blur, dof)
    verdicts = Verdicts(points, np.empty((count, k + 4, max(k, 4))), np.empty(count, np.int64))
    curvature.examine(
        expansions, points, cost.parameters.table, settings, verdicts.table, verdicts.doubts
    )
    return verdicts


def _clear_idle(cost: Cost, expansions: Floats, points: Floats, sets: Ints) -> None:
    """Zero the derivatives by a parameter that cancels out, which are only rounding errors."""
    k, (_, lower, upper) = cost.k, cost.parameters.table
    costs, bends = expansions[:, k, k], np.abs(np.einsum("mii->mi", expansions[:, k + 1 :, :k]))
    rounding = 1e3 * cost.evaluator.precision * (np.abs(costs) + cost.count)
    for item, j in np.argwhere((bends * points**2 < rounding[:, None]) & (points != 0)):
        trials = np.tile(points[item], (3, 1))
        width = bends[item, j] ** -0.5 if bends[item, j] else 1e12 * abs(points[item, j])
        trials[:, j] += np.sign(points[item, j]) * width, points[item, j], -0.5 * points[item, j]
        own_sets = np.repeat(sets[item : item + 1], 3)
        rises = cost.evaluator.costs(np.clip(trials, lower, upper), own_sets) - costs[item]
        if np.all(np.abs(rises) < 1e-11 * (abs(costs[item]) + cost.count)):
            expansions[item, (j, k + 1 + j), :] = expansions[item, :, j] = 0


def _along(normals: Floats, expansion: Floats, point: Floats, table: Floats) -> None:
    """Remove the part of the gradient that constraints and bounds hold back."""
    if k := len(point) * bool(len(normals)):
        normals = np.vstack([normals, np.eye(k)[(table[1:] == point).any(axis=0)]])
        basis = np.linalg.lstsq(expansion[:k, :k].T, normals.T)[0]
        expansion[:k, k] -= basis @ np.linalg.lstsq(basis, expansion[:k, k])[0]
        expansion[k + 1 :] = 0  # the cost's own curvature says nothing along a curved constraint


def judge(
    cost: Cost, points: Floats, sets: Ints, scale: Callable[[], Floats], constrain: Any = None
) -> Verdicts:
    """`scale` gives the natural steps, which only a cost without errors needs. `constrain` gives
    the normals of the constraints that bind at a point."""
    evaluator = cost.evaluator
    expansions, unit, steps = evaluator.expansions(points, sets), 1.0, None
    if not evaluator.squared:
        if cost.kind != "cost":
            _clear_idle(cost, expansions, points, sets)
        factorize(expansions, cost.pivot_floor)
    if constrain is not None:
        normals = constrain(points[0])
        _along(normals, expansions[0], points[0], cost.parameters.table)
    if cost.kind == "cost":
        steps, unit = probes.yardstick(cost, points[0], expansions[0, cost.k, cost.k], scale())
    is_plain = uncertainty.is_plain(cost)
    is_chi2 = is_plain and cost.has_residuals and cost.needs_errors and not cost.scaled
    verdicts = examined(cost, expansions, points, unit, (cost.count - cost.k) * is_chi2)
    if not is_plain:
        uncertainty.complete(cost, verdicts, sets, expansions, examined)
        if (p_values := verdicts.known_p_values) is not None:
            verdicts.doubts |= TOO_HIGH * (p_values < IMPOSSIBLE) | TOO_LOW * (
                p_values > 1 - IMPOSSIBLE
            )
    if constrain is not None and len(normals):
        across = normals @ verdicts.covariances[0]
        verdicts.covariances[0] -= (
            across.T @ np.linalg.pinv(across @ normals.T, hermitian=True) @ across
        )
        rank, held = verdicts.ranks[0], np.linalg.matrix_rank(normals * verdicts.widths[0])
        verdicts.ranks[0] -= held
        if cost.scaled:
            verdicts.covariances[0] *= (cost.count - rank) / (cost.count - rank + held)
        np.fill_diagonal(verdicts.covariances[0], np.abs(verdicts.covariances[0].diagonal()))
    if steps is not None:
        is_flat = (verdicts.doubts & curvature.UNDETERMINED) != 0
        verdicts.doubts &= ~curvature.UNDETERMINED
        verdicts.doubts |= FAR * is_flat
        verdicts.table[:, -3] = verdicts.table[:, -3] % 4
        verdicts.widths[:] = steps
    elif not (evaluator.squared or evaluator.smooth or uncertainty.has_sandwich(cost)):
        probes.check_parabola(cost, verdicts, sets)
    if constrain is None and (len(points) > 1 or verdicts.doubts.item() & (FAR | SADDLE)):
        probes.appeal(cost, verdicts, sets)
    if constrain is None and steps is None and cost.needs_errors:
        if verdicts.plain_covariances is not None:
            probes.check_valleys(cost, verdicts, sets)
        elif not evaluator.squared:
            probes.check_runaways(cost, verdicts, sets)
    return verdicts
