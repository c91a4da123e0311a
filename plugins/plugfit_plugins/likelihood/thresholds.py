"""How far the cost rises at the edge of a confidence region."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.results import check_level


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

    dof: float  # of the estimated noise; inf if it is known
    unit: float  # the rise that one error is worth, close to the minimum
    points: float = math.inf  # that n

    def rise(self, level: float, dimensions: int) -> float:
        """At the edge of the region of that probability, for that many parameters."""
        rise = self.unit * _squared_distance(level, dimensions, self.dof)
        return rise if math.isinf(self.points) else self.points * math.log1p(rise / self.points)

    def p_value(self, rise: float, dimensions: int) -> float:
        """The chance of a higher rise: the inverse of `rise`."""
        rise = np.maximum(rise, 0.0)
        if math.isfinite(self.points):
            rise = self.points * np.expm1(rise / self.points)
        square = rise / self.unit
        if math.isinf(self.dof):
            return float(special.chdtrc(dimensions, square))
        return float(special.fdtrc(dimensions, self.dof, square / dimensions))


def threshold(result: pf.Result, of: Sequence[int] | None = None) -> Threshold:
    """For the parameters at these places: the safest of theirs."""
    solution, places = result.solution, slice(None) if of is None else list(of)
    cost, verdicts = solution.cost, solution.verdicts
    dof = float(solution.noise_dofs()[0, places].min(initial=math.inf))
    if verdicts.plain_roots is None:
        return Threshold(dof, float(verdicts.units[0]))
    full = np.square(verdicts.roots[0]).sum(axis=0)[places]
    plain = np.square(verdicts.plain_roots[0]).sum(axis=0)[places]
    unit = float(np.max(full[plain > 0] / plain[plain > 0], initial=0)) or 1.0
    if cost.is_robust or math.isinf(dof):
        return Threshold(dof, unit)
    return Threshold(dof, unit, dof * unit if cost.noise_groups else cost.count)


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
