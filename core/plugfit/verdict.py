"""Judge points: the core does this, whichever optimizer found them."""

import copy
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from . import bare, curvature, probes, residuals, uncertainty
from .cost import Cost
from .covariance import Covariance
from .curvature import FAR, ROUGH, SADDLE, TOO_HIGH, TOO_LOW, UNCONVERGED
from .engine.jit import Floats, Ints
from .valleys import NARROWEST

IMPOSSIBLE = 1e-6  # a p-value, in either tail


class Verdicts:
    """What is known about m points of k parameters. `doubts` holds the bits of `curvature`."""

    # Set only where `uncertainty` has had to complete them.
    known_p_values: Floats | None = None
    known_dofs: Floats | None = None  # of Student's t, for each parameter
    plain_roots: Floats | None = None  # from the curvature alone, where the errors differ from it
    part_costs: Floats | None = None
    part_dofs: Floats | None = None
    patterned: Any = None  # set if, for some fit, the residuals are plainly not noise

    def __init__(self, points: Floats, table: Floats, doubts: Ints) -> None:
        self.points, self.table, self.doubts = points, table, doubts
        self.k = points.shape[1]

    @property
    def roots(self) -> Floats:
        """Matrices W with WᵀW the covariance."""
        return self.table[:, : self.k, : self.k]

    @property
    def flat(self) -> Floats:
        """The directions that the derivatives showed to be undetermined, as rows."""
        return self.table[:, self.k : 2 * self.k, : self.k]

    @property
    def covariances(self) -> Floats:
        """Generalised inverses: the entries of undetermined parameters mean nothing alone."""
        return self.roots.mT @ self.roots

    def covariance(self, rows: Any = slice(None)) -> Covariance:
        """What errors are propagated from. Its flat directions agree with the marks."""
        is_lost = (self.marks[rows] & curvature.UNDETERMINED) != 0
        flat = self.flat[rows] * is_lost[..., None, :]
        is_lost_alone = is_lost & ~flat.any(axis=-2)
        return Covariance(self.roots[rows], flat + is_lost_alone[..., None] * np.eye(self.k))

    @property
    def directions(self) -> Floats:
        return self.table[:, curvature.DIRECTION, : self.k]

    @property
    def marks(self) -> Ints:
        return self.table[:, curvature.MARKS, : self.k].astype(np.int64)

    @marks.setter
    def marks(self, marks: Ints) -> None:
        self.table[:, curvature.MARKS, : self.k] = marks

    @property
    def widths(self) -> Floats:
        """Each parameter's error with the others held."""
        return self.table[:, curvature.WIDTHS, : self.k]

    @property
    def costs(self) -> Floats:
        return self.table[:, curvature.SUMMARY, 0]

    @property
    def distances(self) -> Floats:
        """The root of the fall in cost that is left."""
        return self.table[:, curvature.SUMMARY, 1]

    @property
    def ranks(self) -> Floats:
        return self.table[:, curvature.SUMMARY, 2]

    @property
    def units(self) -> Floats:
        """The rise in cost that one error is worth."""
        return self.table[:, curvature.SUMMARY, 3]

    @property
    def are_all_ok(self) -> bool:
        """Whether there is no reason to look for a better point."""
        return self.patterned is None and not np.count_nonzero(self.doubts)

    @property
    def converged(self) -> Any:
        return (self.doubts & UNCONVERGED) == 0

    @property
    def undetermined(self) -> Any:
        """Per fit, whether some parameter has no finite error."""
        return (self.doubts & curvature.UNDETERMINED) != 0

    @property
    def misfit(self) -> Any:
        """Per fit, whether the cost is too high for the stated errors or, without them, the
        residuals are plainly not noise."""
        is_too_high = (self.doubts & TOO_HIGH) != 0
        return is_too_high if self.patterned is None else is_too_high | self.patterned

    @property
    def errors(self) -> Floats:
        errors: Floats = np.sqrt(np.einsum("mji,mji->mi", self.roots, self.roots))
        errors[(self.marks & curvature.UNDETERMINED) != 0] = math.inf
        return errors

    def widen(self, roots: Floats, dofs: Floats) -> None:
        """Take errors that allow for estimated noise, with their degrees of freedom."""
        if self.plain_roots is None:
            self.plain_roots = self.roots.copy()
        known = np.full(self.points.shape, np.inf) if self.known_dofs is None else self.known_dofs
        self.roots[:], self.known_dofs = roots, np.fmin(known, dofs)

    def mark_patterned(self, rows: Ints, patterned: Any) -> None:
        marked = (
            np.zeros(len(self.points), bool) if self.patterned is None else self.patterned.copy()
        )
        marked[rows] = patterned
        self.patterned = marked if marked.any() else None

    def updated(self, rows: Ints, others: "Verdicts") -> "Verdicts":
        new = copy.copy(self)
        for name, array in vars(self).items():
            if isinstance(array, np.ndarray) and name != "patterned":
                setattr(new, name, array := array.copy())
                array[rows] = getattr(others, name)
        if self.patterned is not None or others.patterned is not None:
            new.mark_patterned(rows, others.patterned is not None and others.patterned)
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
    verdicts = Verdicts(points, np.empty((count, 2 * k + 4, max(k, 4))), np.empty(count, np.int64))
    curvature.examine(
        expansions, points, cost.parameters.table, settings, verdicts.table, verdicts.doubts
    )
    return verdicts


def _clear_idle(cost: Cost, expansions: Floats, points: Floats, sets: Ints) -> None:
    """Zero the derivatives by a parameter that cancels out, which are only rounding errors."""
    k, (_, lower, upper) = cost.k, cost.parameters.table
    costs, bends = expansions[:, k, k], np.abs(np.einsum("mii->mi", expansions[:, k + 1 :, :k]))
    bends += np.square(expansions[:, :k, :k]).sum(axis=1)  # from any squares, such as priors
    rounding = 1e3 * cost.evaluator.precision * (np.abs(costs) + cost.count)
    for item, j in np.argwhere((bends * points**2 < rounding[:, None]) & (points != 0)):
        trials = np.tile(points[item], (3, 1))
        width = bends[item, j] ** -0.5 if bends[item, j] else 1e12 * abs(points[item, j])
        trials[:, j] += np.sign(points[item, j]) * width, points[item, j], -0.5 * points[item, j]
        own_sets = np.repeat(sets[item : item + 1], 3)
        rises = cost.evaluator.costs(np.clip(trials, lower, upper), own_sets) - costs[item]
        if np.all(np.abs(rises) < 1e-11 * (abs(costs[item]) + cost.count)):
            expansions[item, (j, k + 1 + j), :] = expansions[item, :, j] = 0


def _uncouple_at_bounds(cost: Cost, expansions: Floats, points: Floats) -> None:
    """A minimum on a bound may curve down across it. That must not cost the others their errors,
    so drop the cross terms that make it so."""
    k, is_on_bound = cost.k, points[:, None] == cost.parameters.table[1:]
    if not np.count_nonzero(is_on_bound):
        return
    is_held = is_on_bound.any(axis=1)
    for item in np.flatnonzero(is_held.any(axis=1)):
        triangle, rest = expansions[item, :k, :k], expansions[item, k + 1 :, :k]
        hessian = np.nan_to_num(triangle.T @ triangle + rest)
        sizes = np.sqrt(np.abs(hessian.diagonal())) + 1e-150
        if np.linalg.eigvalsh(hessian / sizes / sizes[:, None])[0] < 0:
            rest[(is_held[item] | is_held[item, :, None]) & ~np.eye(k, dtype=bool)] = 0


def _along(normals: Floats, expansion: Floats, point: Floats, table: Floats) -> None:
    """Remove the part of the gradient that constraints and bounds hold back."""
    if k := len(point) * bool(len(normals)):
        normals = np.vstack([normals, np.eye(k)[(table[1:] == point).any(axis=0)]])
        basis = np.linalg.lstsq(expansion[:k, :k].T, normals.T)[0]
        expansion[:k, k] -= basis @ np.linalg.lstsq(basis, expansion[:k, k])[0]
        expansion[k + 1 :] = 0  # the cost's own curvature says nothing along a curved constraint


def _constrain_errors(cost: Cost, verdicts: Verdicts, normals: Floats) -> None:
    """Take from one fit's covariance the part that lies across the constraints."""
    root = verdicts.roots[0]
    across = root @ normals.T
    root -= across @ np.linalg.lstsq(across, root, rcond=1e-7)[0]
    rank, held = verdicts.ranks[0], np.linalg.matrix_rank(normals * verdicts.widths[0])
    verdicts.ranks[0] -= held
    if cost.scaled:
        root *= np.sqrt((cost.count - rank) / (cost.count - rank + held))


def judge(
    cost: Cost, points: Floats, sets: Ints, scale: Callable[[], Floats], constrain: Any = None
) -> Verdicts:
    """`scale` gives the natural steps, which only a cost without errors needs. `constrain` gives
    the normals of the constraints that bind at a point."""
    evaluator = cost.evaluator
    expansions, unit, steps = evaluator.expansions(points, sets), 1.0, None
    valleys, weakest = None, 0.0  # which stands for the cost's own
    if not evaluator.squared:
        if cost.kind != "cost":
            _clear_idle(cost, expansions, points, sets)
        _uncouple_at_bounds(cost, expansions, points)
        valleys = cost.factorize(expansions, points, sets)
        if valleys and valleys.are_mended.any():
            # Their pivots count however small, so make those that are flat smaller still.
            expansions[:, : cost.k][valleys.flat] *= NARROWEST
            weakest = NARROWEST
    if constrain is not None:
        normals = constrain(points[0])
        _along(normals, expansions[0], points[0], cost.parameters.table)
    if cost.kind == "cost":
        steps, unit = bare.yardstick(cost, points[0], expansions[0, cost.k, cost.k], scale())
    is_plain = uncertainty.is_plain(cost)
    is_chi2 = is_plain and cost.has_residuals and cost.needs_errors and not cost.scaled
    verdicts = examined(cost, expansions, points, unit, (cost.count - cost.k) * is_chi2, weakest)
    if not is_plain:
        uncertainty.complete(cost, verdicts, sets, expansions, examined, bool(weakest))
        if (p_values := verdicts.known_p_values) is not None:
            verdicts.doubts |= TOO_HIGH * (p_values < IMPOSSIBLE)
            verdicts.doubts |= TOO_LOW * (p_values > 1 - IMPOSSIBLE)
    if valleys:
        verdicts.doubts |= ROUGH * (valleys.are_rough & ~verdicts.undetermined)
    if constrain is not None and len(normals):
        _constrain_errors(cost, verdicts, normals)
    if steps is not None:
        is_flat = (verdicts.doubts & curvature.UNDETERMINED) != 0
        verdicts.doubts &= ~curvature.UNDETERMINED
        verdicts.doubts |= FAR * is_flat
        verdicts.marks &= ~curvature.UNDETERMINED
        verdicts.widths[:] = steps
    elif not (evaluator.squared or evaluator.smooth or uncertainty.has_sandwich(cost)):
        is_tested = weakest and verdicts.converged.all()  # a valley is, as it is measured
        if not is_tested:
            probes.check_parabola(cost, verdicts, sets)
    if constrain is None and (len(points) > 1 or verdicts.doubts.item() & (FAR | SADDLE)):
        probes.appeal(cost, verdicts, sets)
    if constrain is None and steps is None and cost.needs_errors:
        if not is_plain and uncertainty.has_sandwich(cost):
            probes.check_valleys(cost, verdicts, sets)
        elif not evaluator.squared:
            probes.check_runaways(cost, verdicts, sets)
    if cost.needs_errors and not is_chi2 and verdicts.known_p_values is None:
        residuals.check(cost, verdicts, sets)
    return verdicts
