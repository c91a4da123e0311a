"""Errors and goodness of fit where the cost's own curvature and value do not give them.

That is: likelihoods that state their Fisher information, robust losses, several data sets each
with an unknown scatter, priors, and batches whose fits leave out different rows.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from .cost import has_unknown_scatter
from .curvature import FAILED, FAR, NO_FREEDOM, UNDETERMINED
from .engine import Evaluator
from .engine.triangles import absorb, factorize
from .part import Minimum

if TYPE_CHECKING:
    from .cost import Cost
    from .engine.jit import Floats, Ints
    from .part import Part
    from .verdict import Verdicts

HOOKS = ("information", "sandwich", "p_values", "checks")
_plain_classes: dict[type, bool] = {}


def is_plain(cost: Cost) -> bool:
    if not cost.needs_errors:
        return not has_sandwich(cost)  # whose errors are needed to judge convergence
    if cost.evaluator is not cost.parts[0].evaluator or "weights" in cost.parts[0].batches:
        return False
    cls = type(cost.parts[0].objective)
    if (plain := _plain_classes.get(cls)) is None:
        plain = _plain_classes[cls] = not any(hasattr(cls, hook) for hook in HOOKS)
    return plain


def has_sandwich(cost: Cost) -> bool:
    return any(hasattr(part.objective, "sandwich") for part in cost.parts)


def _information_of(objective: Any, values: Any) -> Any:
    return objective.information(values)


def _half_hessian(expansions: Floats) -> Floats:
    k = expansions.shape[2] - 1
    triangle = expansions[:, :k, :k]
    return triangle.transpose(0, 2, 1) @ triangle


class _Share:
    """One part's contribution to the inverse covariance."""

    def __init__(self, cost: Cost, part: Part, points: Floats, sets: Ints, whole: Floats) -> None:
        self.part, own = part, part.own_points(points)
        _, self.places, self.log_count = cost.summand(part)
        k, objective = own.shape[1], part.objective
        is_alone = part.evaluator is cost.evaluator
        self.expansions = whole.copy() if is_alone else part.evaluator.expansions(own, sets)
        self.minimum = Minimum(part, points, sets, self.expansions[:, k, k].copy())
        weights = self.minimum.weights
        self.count: Any = part.evaluator.count
        if np.ndim(weights):
            self.count = weights.sum(axis=1) * (self.count // weights.shape[1])
        if hasattr(objective, "information"):
            factors = part.evaluator_of(_information_of, True, weighted=True).factors(own, sets)
            self.expansions[:, :k], self.expansions[:, k + 1 :] = factors[:, :k], 0
        elif part.squared or is_alone:
            self.expansions[:, k + 1 :] = 0
        self.is_factor = part.squared or is_alone or hasattr(objective, "information")
        self.spread: Any = np.ones(len(points))  # its gradient's variance, over its curvature
        if hasattr(objective, "sandwich"):
            stiffness, variance = objective.sandwich(self.minimum)
            self.divide_by(1 / np.maximum(stiffness, 0))
            self.spread = np.where(stiffness > 0, variance / stiffness, 1.0)

    def information(self) -> Floats:
        k = len(self.places)
        return _half_hessian(self.expansions) + self.expansions[:, k + 1 :, :k]

    def divide_by(self, variances: Floats) -> None:
        self.expansions[:, : len(self.places)] /= np.sqrt(variances)[:, None, None]

    def block(self, matrices: Floats) -> Floats:
        return (
            matrices if self.part.places is None else matrices[:, self.places[:, None], self.places]
        )


def complete(
    cost: Cost,
    verdicts: Verdicts,
    sets: Ints,
    expansions: Floats,
    examined: Callable[..., Verdicts],
) -> None:
    """Replace the verdicts' covariances, and give them p-values."""
    points, k, is_squared = verdicts.points, cost.k, cost.evaluator.squared
    shares = [_Share(cost, part, points, sets, expansions) for part in (*cost.parts, *cost.extras)]
    data = shares[: len(cost.parts)]

    def inverse() -> Verdicts:
        total = np.zeros_like(expansions)
        for share in shares:
            absorb(total, share.expansions, share.places, 0.0)
        weakest = cost.weakest_pivot
        if not all(share.is_factor for share in shares):
            # A product JᵀJ is as accurate as the square of J, as far as doubles allow.
            floor = max(weakest**2, 10 * Evaluator.precision) if is_squared else cost.pivot_floor
            factorize(total, floor)
            weakest = 2 * math.sqrt(floor)
        total[:, :k, k] = total[:, k + 1 :] = 0
        return examined(cost, total, points, weakest=weakest)

    logged = [share for share in data if share.log_count]
    for share in logged:
        share.divide_by(share.minimum.costs / share.count + 1e-300)
    found = inverse()
    for share in data:
        determined = found.ranks
        if len(shares) > 1:
            determined = np.einsum(
                "mij,mij->m", share.block(found.covariances), share.information()
            )
        share.minimum.dof = share.count - determined
    if logged:  # unbiased variances, as RSS/(n - k) is for one data set
        for share in logged:
            verdicts.doubts |= NO_FREEDOM * (share.minimum.dof < 0.5)
            share.divide_by(share.count / np.maximum(share.minimum.dof, 0.5))
        found = inverse()
    roots = found.roots
    if cost.scaled:
        verdicts.doubts |= NO_FREEDOM * (data[0].minimum.dof <= 0)
        roots *= np.sqrt((cost.count - found.ranks) / data[0].minimum.dof)[:, None, None]
    if has_sandwich(cost):
        verdicts.plain_roots = roots.copy()
        roots *= np.sqrt(shares[0].spread)[:, None, None]
        verdicts.units[:] = shares[0].spread

    # A loss with kinks has no curvature of its own to say what is determined.
    has_kinks = any(getattr(part.objective, "has_kinks", False) for part in cost.parts)
    kept = ~UNDETERMINED if has_kinks else -1
    marks = (verdicts.marks & kept) | (found.marks & UNDETERMINED)
    verdicts.doubts[:] = (verdicts.doubts & kept) | (found.doubts & UNDETERMINED)
    verdicts.roots[:], verdicts.marks = roots, marks
    is_new = found.flat.any(axis=2, keepdims=True) | has_kinks
    verdicts.flat[:] = np.where(is_new, found.flat, verdicts.flat)
    verdicts.ranks[:] = found.ranks if has_kinks else np.minimum(verdicts.ranks, found.ranks)
    if has_kinks:
        verdicts.doubts |= FAR  # derivatives say nothing at a corner, so probes must decide
        verdicts.widths[:], verdicts.directions[:] = verdicts.errors, 0
    for share in data:
        share.minimum.roots = share.part.own_roots(verdicts.roots)
    verdicts.part_costs = np.column_stack([share.minimum.costs for share in data])
    verdicts.part_dofs = np.column_stack([share.minimum.dof + 0 * verdicts.costs for share in data])
    verdicts.known_p_values = _p_values(data)
    if verdicts.known_p_values is not None:
        verdicts.known_p_values[(verdicts.doubts & FAILED) != 0] = np.nan


def _p_values(shares: list[_Share]) -> Floats | None:
    """Each data set's goodness as a χ² of its own freedom, and these added."""
    chi2: Any = 0.0
    dof: Any = 0.0
    for share in shares:
        minimum, part = share.minimum, share.part
        if hasattr(part.objective, "p_values"):
            if (own := part.objective.p_values(minimum)) is None:
                return None
            if len(shares) == 1:
                return np.array(own, float)
            chi2 = chi2 + special.chdtri(minimum.dof, np.clip(own, 1e-300, 1))
        elif part.squared and not has_unknown_scatter(part):
            chi2 = chi2 + minimum.costs
        else:
            return None
        dof = dof + minimum.dof
    return np.where(dof > 0.5, special.chdtrc(dof, chi2), np.nan)
