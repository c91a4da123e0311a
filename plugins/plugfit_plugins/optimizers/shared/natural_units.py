"""A problem in natural units, for other libraries' optimizers, whose tolerances are absolute."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats

from ...kit.stopping import to_own_digits

_PENALTY = 100.0  # added to the latest cost where the model fails: line searches cannot take inf
_ON_BOUND = 1e-3  # natural steps from a bound, within which a parameter is moved onto it


class ScaledProblem:
    """z counts natural steps from the start, and a cost counts typical rises over one such step.

    Beyond a bound the cost goes on as a parabola, so a method that knows no bounds comes back.
    Parameters in `held` stay at their start, and are no part of z.
    """

    def __init__(self, problem: pf.Problem, held: NDArray[np.bool_] | bool = False) -> None:
        self.problem, self.free = problem, ~np.broadcast_to(held, len(problem.names))
        self._start, self.steps = problem.start, problem.scale[self.free]
        self.origin = np.zeros(len(self.steps))
        self.lower, self.upper = self.z(problem.lower), self.z(problem.upper)
        self._base, self._latest = problem.cost(self._start), 0.0
        moves = np.eye(len(self.steps))
        rises = np.abs(problem.costs(self.x(np.vstack([moves, -moves]))) - self._base)
        rises = rises[np.isfinite(rises) & (rises > 0)]
        self.rise = float(np.median(rises)) if len(rises) else abs(self._base) or 1.0

    def z(self, x: Floats) -> Floats:
        """The scaled vector for these free parameters."""
        return (x - self._start)[self.free] / self.steps

    def _unclipped(self, z: Floats) -> Floats:
        x = np.tile(self._start, (*np.shape(z)[:-1], 1))
        x[..., self.free] += self.steps * np.nan_to_num(z)
        return x

    def x(self, z: Floats) -> Floats:
        """The free parameters, within their bounds, for one scaled vector or for rows of them."""
        return np.clip(self._unclipped(z), self.problem.lower, self.problem.upper)

    def _beyond(self, z: Floats) -> Floats:
        return z - np.clip(z, self.lower, self.upper)

    def costs(self, points: Floats) -> Floats:
        """Of a population; inf where the model fails."""
        costs = (self.problem.costs(self.x(points)) - self._base) / self.rise
        return costs + (self._beyond(points) ** 2).sum(axis=1)

    def _penalised(self, cost: float) -> float:
        if not math.isfinite(cost):
            return max(self._latest, 0.0) + _PENALTY
        self._latest = cost
        return cost

    def cost(self, z: Floats) -> float:
        """At one scaled vector; always finite."""
        return self._penalised(self.costs(np.array(z, float, ndmin=2)).item())

    def cost_and_gradient(self, z: Floats) -> tuple[float, Floats]:
        """Both in scaled units, and always finite."""
        cost, gradient = self.problem.cost_and_gradient(self.x(z))
        gradient, beyond = gradient[self.free] * self.steps / self.rise, self._beyond(z)
        if not np.isfinite(gradient).all():
            gradient = self.origin
        cost = (cost - self._base) / self.rise + float(beyond @ beyond)
        return self._penalised(cost), np.where(beyond == 0, gradient, 2 * beyond)

    def hessian(self, z: Floats) -> Floats:
        """In scaled units; the identity where it is not finite."""
        inside = self._beyond(z) == 0
        hessian = self.problem.hessian(self.x(z))[np.ix_(self.free, self.free)]
        hessian = hessian * np.outer(self.steps * inside, self.steps * inside) / self.rise
        return hessian + 2 * np.diag(~inside) if np.isfinite(hessian).all() else np.eye(len(z))


def in_passes(
    problem: pf.Problem,
    solve: Callable[[ScaledProblem], Floats],
    passes: int,
    may_hold: bool = True,
) -> Floats:
    """Solve again, in the units of where the last pass ended, until the core calls it converged.

    With `may_hold`, a later pass leaves out the parameters that press against their bounds.
    """
    held: NDArray[np.bool_] | bool = False
    first = problem
    for left in reversed(range(passes)):
        scaled = ScaledProblem(problem, held)
        x = scaled.x(solve(scaled))
        if not math.isfinite(problem.cost(x)):
            return problem.start
        if not left or problem.judge(x[None]).converged[0]:
            break
        if may_hold and problem.is_bounded:
            bound = np.where(problem.gradient(x) > 0, problem.lower, problem.upper)
            held = np.abs(x - bound) < _ON_BOUND * problem.scale
            if math.isfinite(problem.cost(on_bounds := np.where(held, bound, x))):
                x = on_bounds
            if np.all(held):
                break
        problem.sharpen()
        problem = problem.restart(x)
    return to_own_digits(first, x) if may_hold and passes > 1 else x
