"""How far the cost rises at the edge of a confidence region."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats
from plugfit.results import Solution, check_level


@functools.lru_cache(maxsize=256)
def _squared_distance(level: float, dimensions: int, dof: float) -> float:
    """In errors, to the edge of a region of that probability."""
    if math.isinf(dof):
        return float(special.chdtri(dimensions, 1 - level))
    return dimensions * float(special.fdtri(dimensions, dof, level))


class Threshold(NamedTuple):
    """Between the rise in cost and the squared distance in errors, for some parameters.

    Where the noise was estimated the cost is n ln(RSS/n) or the like, so it rises ever more slowly.
    """

    dof: Any  # of the estimated noise; inf if it is known
    unit: Any  # the rise that one error is worth, close to the minimum
    points: Any = math.inf  # that n

    def rise(self, level: float, dimensions: int) -> float:
        """At the edge of the region of that probability, for that many parameters."""
        rise = self.unit * _squared_distance(level, dimensions, self.dof)
        return rise if math.isinf(self.points) else self.points * math.log1p(rise / self.points)

    def squared_distance(self, rise: Any) -> Any:
        """In errors, at which a linear model's cost rises so far. This one takes arrays."""
        rise = np.maximum(rise, 0.0)
        with np.errstate(all="ignore"):
            unlogged = self.points * np.expm1(rise / self.points)
        return np.where(np.isfinite(self.points), unlogged, rise) / self.unit

    def p_value(self, rise: float, dimensions: int) -> float:
        """The chance of a higher rise: the inverse of `rise`."""
        square = self.squared_distance(rise)
        if math.isinf(self.dof):
            return float(special.chdtrc(dimensions, square))
        return float(special.fdtrc(dimensions, self.dof, square / dimensions))


def threshold(result: pf.Result, of: Sequence[int] | None = None) -> Threshold:
    """For the parameters at these places: the safest of theirs."""
    solution, places = result.solution, slice(None) if of is None else list(of)
    dof = float(solution.noise_dofs()[0, places].min(initial=math.inf))
    if solution.verdicts.plain_roots is None:
        return Threshold(dof, float(solution.verdicts.units[0]))
    unit = float(_units(solution.verdicts)[0, places].max(initial=0)) or 1.0
    return Threshold(dof, unit, float(_points(solution, dof, unit)))


def thresholds(solution: Solution) -> Threshold:
    """For each fit and each parameter by itself, as arrays of shape (m, k)."""
    dofs, units = solution.noise_dofs(), _units(solution.verdicts)
    return Threshold(dofs, units, _points(solution, dofs, units))


def _units(verdicts: pf.Verdicts) -> Floats:
    if verdicts.plain_roots is None:
        return np.broadcast_to(verdicts.units[:, None], verdicts.points.shape)
    full, plain = (np.square(roots).sum(axis=1) for roots in (verdicts.roots, verdicts.plain_roots))
    return np.divide(full, plain, out=np.zeros_like(full), where=plain > 0)


def _points(solution: Solution, dof: Any, unit: Any) -> Floats:
    cost = solution.cost
    is_logged = solution.verdicts.plain_roots is not None and not cost.is_robust
    points = dof * unit if cost.noise_groups else cost.count
    return np.where(is_logged & ~np.isinf(dof), points, math.inf)


def rise(result: pf.Result, level: float, dimensions: int, of: Sequence[int] | None) -> float:
    """For `Result.rise`: at a region's edge, for the parameters at the places `of`, or for all."""
    if result.solution.cost.is_bare:
        raise pf.InputError('A bare cost has no errors. If it is -ln L, fit it with kind="nll".')
    found = threshold(result, of)
    if result.scatter_is_estimated and not result.dof:
        raise pf.InputError("No degrees of freedom are left to estimate the scatter. Give sigma.")
    if result.scatter_is_estimated and not found.unit:
        raise pf.InputError(
            "The data lie exactly on the model, so they show no scatter. Give sigma."
        )
    return found.rise(check_level(level), dimensions)
