"""A cost that is infinite where a constraint is broken, as it is outside a bound.

A sampler on it draws from the posterior of the user's own parameters, cut off at the constraints.
"""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

import plugfit as pf
from plugfit.cost import NO_BATCH, Cost, Evaluator
from plugfit.inputs import Parameters
from plugfit.kernels import Floats, Ints
from plugfit.optimizing import RunState
from plugfit.protocols import Bools

from .relations import Constraint, any_broken, constraints_of


class _Walled:
    """An evaluator that fails outside the constraints, and is otherwise the one that it holds."""

    def __init__(
        self,
        inner: Evaluator,
        parameters: Parameters,
        constraints: Sequence[Constraint],
        widths: Floats | None,
    ) -> None:
        self._inner, self._parameters = inner, parameters
        self._constraints, self._widths = constraints, widths

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # as pickle asks, before there is anything inside
            raise AttributeError(name)
        return getattr(self._inner, name)

    def _are_outside(self, points: Floats) -> Bools:
        with np.errstate(all="ignore"):
            return any_broken(self._constraints, self._parameters, points, self._widths)

    def costs(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        is_inside, costs = ~self._are_outside(points), np.full(len(points), math.inf)
        if is_inside.any():
            costs[is_inside] = self._inner.costs(points[is_inside], sets)
        return costs

    def gradients(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        found = self._inner.gradients(points, sets)
        found[self._are_outside(points), -1] = math.inf
        return found

    def _with_walls(self, factors: Floats, points: Floats) -> Floats:
        k = points.shape[1]
        factors[self._are_outside(points), k, k] = math.inf
        return factors

    def factors(self, points: Floats, sets: Ints = NO_BATCH, ceilings: Any = None) -> Floats:
        return self._with_walls(self._inner.factors(points, sets, ceilings), points)

    def expansions(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return self._with_walls(self._inner.expansions(points, sets), points)

    def estimates(self, points: Floats, sets: Ints = NO_BATCH, ceilings: Any = None) -> Any:
        return self.factors(points, sets, ceilings), 0.0

    def tape(self, name: str) -> None:
        """None, since a kernel that ran it would see no wall."""

    def on_rows(self, rows: Any) -> None:
        """None, for the same reason."""


def _nothing() -> None:
    return None


def with_walls(cost: Cost, constraints: Sequence[Constraint], widths: Floats | None = None) -> Cost:
    """One fit's cost. A point may be outside by a negligible share of the widths."""
    walled = Cost.__new__(Cost)  # a copy would be made anew from the spec
    vars(walled).update(vars(cost))
    walled.evaluator = cast(
        Evaluator, _Walled(cost.evaluator, cost.parameters, constraints, widths)
    )
    vars(walled)["thinned"] = _nothing  # a sample of its rows would have no walls
    return walled


def walled(cost: Cost, run: RunState, verdicts: pf.Verdicts) -> Cost:
    """For `Result.problem`."""
    if cost.parameters.constraints.equalities:
        raise pf.InputError(
            "An equality that is solved for no parameter leaves no room to move these ones freely. "
            'plugfit.tools["constraints.on_surface"](result) gives the same fit in fewer.'
        )
    run.workers = 1  # other processes would make the cost anew, without its walls
    widths = np.where(np.isfinite(verdicts.widths[0]), verdicts.widths[0], 0.0)
    return with_walls(cost, constraints_of(cost.parameters), widths)
