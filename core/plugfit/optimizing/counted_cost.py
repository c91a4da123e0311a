"""Evaluate a cost and its derivatives within the bounds and the budget."""

import functools
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..cost.evaluator import NO_BATCH, TapeArguments
from ..cost.total import Cost
from ..errors import InputError
from ..kernels import (
    Floats,
    In1,
    In2,
    Ints,
    IntsIn1,
    IntsIn2,
    Out1,
    borrow,
    give_back,
    kernel,
    run_tape,
)
from ..registry.lookup import tools
from ..verdict.plan import Plan
from .run_state import RunState

Answer = TypeVar("Answer")

_NO_GRADIENT = np.zeros(0)
_LEAST_TO_SHARE = 4  # points, among processes
_LEAST_LOAN = 10  # evaluations for each start; with fewer, each must be counted as it is made


@kernel
def _mark_outside(points: In2, limits: In2, costs: Out1) -> int:
    """Set the costs of points outside the bounds to inf, and the others to 0. Count the first."""
    outside = 0
    for item in range(len(points)):
        inside = True
        for j in range(points.shape[1]):
            inside &= limits[0, j] <= points[item, j] <= limits[1, j]
        costs[item] = 0.0 if inside else math.inf
        outside += not inside
    return outside


@kernel
def _lowest(costs: In1) -> int:
    best = 0
    for item in range(len(costs)):
        if costs[item] < costs[best] or costs[best] != costs[best]:
            best = item
    return best


@kernel
def _run_one(
    address: int,
    code: IntsIn2,
    links: IntsIn1,
    constants: In1,
    sets: IntsIn1,
    limits: In2,
    x: In1,
    gradient: Out1,
) -> float:
    """One point's cost, and its gradient from such a tape: inf and NaN outside the bounds."""
    point, out, inside = borrow((1, len(x))), borrow((1, 1, len(gradient) + 1)), True
    for j in range(len(x)):
        point[0, j] = x[j]
        inside &= limits[0, j] <= x[j] <= limits[1, j]
    if inside:
        run_tape(address, code, links, constants, point, sets, out)
    for j in range(len(gradient)):
        gradient[j] = out[0, 0, j] if inside else math.nan
    cost = out[0, 0, len(gradient)] if inside else math.inf
    give_back(point)
    give_back(out)
    return cost


class CountedCost:
    """The half of `Problem` that evaluates. It counts each call, and notes the best point seen."""

    def __init__(
        self,
        cost: Cost,
        run: RunState,
        starts: Floats | None = None,
        sets: Ints = NO_BATCH,
        plan: Plan | None = None,
    ) -> None:
        self._plan = plan  # of the verdict, if it is known already
        self._cost, self._run, self._sets, self._is_single = cost, run, sets, not len(sets)
        self._evaluator = evaluator = cost.evaluator
        self._limits = cost.parameters.limits
        self.starts = cost.parameters.start[None] if starts is None else starts
        self.names, self.points = cost.parameters.names, cost.count
        self.has_residuals, self.compiled = cost.has_residuals, evaluator.compiled
        self.linear, self.smooth = evaluator.linear, evaluator.smooth
        self.solver_tolerance, self.workers = evaluator.tolerance, run.workers

    @property
    def start(self) -> Floats:
        """A copy of the first start."""
        return self.starts[0].copy()

    @property
    def limits(self) -> Floats:
        """`lower` and `upper` in one array, of shape (1, 2, k)."""
        return self._limits[None]

    @cached_property
    def lower(self) -> Floats:
        """Each entry's lower bound, or -inf."""
        return self._limits[0]

    @cached_property
    def upper(self) -> Floats:
        """Each entry's upper bound, or inf."""
        return self._limits[1]

    @cached_property
    def is_bounded(self) -> bool:
        """Whether any parameter has any bound."""
        return bool(np.isfinite(self._limits).any())

    @property
    def evaluations(self) -> int:
        """Those spent so far, by this optimizer and any before it."""
        return self._run.spent

    @property
    def remaining(self) -> float:
        """The evaluations left in the budget."""
        return self._run.budget - self._run.spent

    @property
    def precision(self) -> float:
        """The relative error of the latest derivatives."""
        return self._evaluator.precision

    def _many(self, points: ArrayLike) -> Floats:
        points = np.ascontiguousarray(points, float)
        if points.ndim != 2 or points.shape[1] != len(self.names):
            raise ValueError(
                f"expected vectors of {len(self.names)} entries, not shape {points.shape}"
            )
        return points

    def _sets_of(self, rows: Ints | None, count: int) -> Ints:
        if self._is_single:
            return self._sets
        if rows is not None and len(rows) != count:
            raise ValueError(f"expected one row for each of {count} points, not {len(rows)}")
        return np.full(count, self._sets[0]) if rows is None else self._sets.take(rows)

    def _spend(
        self, method: Callable[..., Answer], points: Floats, sets: Ints, price: int, *more: Any
    ) -> Answer:
        """Call the evaluator, within the budget. `price` is the Python calls for one point."""
        run, count = self._run, len(points)
        if self.compiled:
            if run.spent + count > run.budget:
                raise run.stop("budget")
            run.spent += count
            return method(points, sets, *more)
        if run.spent + count * price > run.budget:
            raise run.stop("budget")
        before = self._evaluator.calls
        try:
            answer = method(points, sets, *more)
        except BaseException as error:
            run.interruption = error
            raise
        calls = max(self._evaluator.calls - before, 1)
        run.spent = int(min(run.spent + calls, run.budget))
        return answer

    def _note_best(self, points: Floats, costs: Floats) -> None:
        if self._is_single and len(costs):
            best = 0 if len(costs) == 1 else _lowest(np.ascontiguousarray(costs))
            if -math.inf < (cost := costs.item(best)) < self._run.best_cost:
                self._run.improve(points[best], cost)

    def costs(self, points: ArrayLike, rows: Ints | None = None) -> Floats:
        """The costs of a whole population, in one call."""
        points = self._many(points)
        count, run = len(points), self._run
        left = run.budget - run.spent
        if 1 <= left < count and self._is_single:
            self.costs(points[: int(left)])  # spend the rest, for the best point's sake
            raise run.stop("budget")
        sets = self._sets_of(rows, count)
        evaluate: Callable[..., Floats] = self._evaluator.costs
        if not self.compiled and count >= _LEAST_TO_SHARE and run.workers != 1:
            evaluate = functools.partial(tools["parallel.shared_costs"], self._cost, run.workers)
        if self.is_bounded or not self.compiled:
            costs = np.empty(count)
            if _mark_outside(points, self._limits, costs):
                return self._costs_where_inside(evaluate, points, sets, costs)
        costs = self._spend(evaluate, points, sets, 1)
        self._note_best(points, costs)
        return costs

    def _costs_where_inside(
        self, evaluate: Callable[..., Floats], points: Floats, sets: Ints, costs: Floats
    ) -> Floats:
        """Fill in the costs that `_mark_outside` left at 0."""
        run, inside = self._run, costs == 0
        # Those outside count too, or a loop outside the bounds might never end.
        run.spent = int(min(run.spent + len(costs) - int(inside.sum()), run.budget))
        points, sets = points[inside], sets if self._is_single else sets[inside]
        costs[inside] = self._spend(evaluate, points, sets, 1)
        self._note_best(points, costs[inside])
        if not self.remaining:
            raise run.stop("budget")
        return costs

    @cached_property
    def _cost_tape(self) -> TapeArguments | None:
        tape = self._evaluator.tape("costs")
        return tape[0] if tape else None

    @cached_property
    def _gradient_tape(self) -> TapeArguments | None:
        tape = self._evaluator.tape("gradients")
        return tape[0] if tape else None

    def _run_directly(self, tape: TapeArguments, x: Floats, gradient: Floats) -> float:
        """The short way for one point: serial optimizers spend most of their time here."""
        x, run = np.ascontiguousarray(x, float), self._run
        if x.shape != (len(self.names),):
            (x,) = self._many(np.atleast_2d(x))
        if run.spent + 1 > run.budget:
            raise run.stop("budget")
        run.spent += 1
        address, code, links, constants = tape
        cost = _run_one(address, code, links, constants, self._sets, self._limits, x, gradient)
        if cost < run.best_cost and self._is_single:
            run.improve(x, cost)
        return cost

    def cost(self, x: Floats) -> float:
        """The cost of one vector; inf outside the bounds and where the model fails."""
        if tape := self._cost_tape:
            return self._run_directly(tape, x, _NO_GRADIENT)
        return self.costs(np.array(x, float, ndmin=2)).item()

    def _any_outside(self, points: Floats) -> bool:
        if self.compiled and not self.is_bounded:  # a tape comes to no harm from NaN
            return False
        return _mark_outside(points, self._limits, np.empty(len(points))) > 0

    def _inside(self, points: ArrayLike) -> Floats:
        points = self._many(points)
        if self._any_outside(points):
            raise ValueError("derivatives were asked for at a point outside the bounds")
        return points

    def _one_inside(self, x: Floats) -> Floats:
        return self._inside(np.array(x, float, ndmin=2))

    def _prepare_differences(self) -> None:
        """Called before the gradient of a plain sum is taken, to find the steps for it."""
        raise NotImplementedError

    def gradients(self, points: ArrayLike, rows: Ints | None = None) -> tuple[Floats, Floats]:
        """The costs and their gradients, at points inside the bounds."""
        points = self._inside(points)
        if self._evaluator.wants_steps:
            self._prepare_differences()
        sets = self._sets_of(rows, len(points))
        both = self._spend(self._evaluator.gradients, points, sets, len(self.names) + 1)
        self._note_best(points, both[:, -1])
        return both[:, -1], both[:, :-1]

    def cost_and_gradient(self, x: Floats) -> tuple[float, Floats]:
        """Both for the price of the gradient. Outside the bounds: inf, and NaN."""
        if tape := self._gradient_tape:
            gradient = np.empty(len(self.names))
            return self._run_directly(tape, x, gradient), gradient
        points = self._many(np.array(x, float, ndmin=2))
        if self._any_outside(points):
            return self.cost(x), np.full(len(self.names), math.nan)
        costs, gradients = self.gradients(points)
        return costs.item(), gradients[0]

    def gradient(self, x: Floats) -> Floats:
        """The cost's gradient; NaN outside the bounds."""
        return self.cost_and_gradient(x)[1]

    def expand(self, x: Floats) -> tuple[float, Floats, Floats]:
        """The cost, its gradient and its Hessian, at a point inside the bounds."""
        points, k = self._one_inside(x), len(self.names)
        price = k * k + k + 1
        (expansion,) = self._spend(
            self._evaluator.expansions, points, self._sets_of(None, 1), price
        )
        self._note_best(points, expansion[k, k:])
        factor, cost, rest = expansion[:k], float(expansion[k, k]), expansion[k + 1 :]
        both = 2 * (factor[:, :k].T @ factor + rest)
        return cost if math.isfinite(cost) else math.inf, both[:, k], both[:, :k]

    def hessian(self, x: Floats) -> Floats:
        """The cost's second derivatives, at a point inside the bounds."""
        return self.expand(x)[2]

    def quadratics(
        self,
        points: Floats,
        rows: Ints | None = None,
        ceilings: Floats | None = None,
        exact: bool = False,
    ) -> Floats:
        """A convex model of the cost round each point: [[R, q], [0, cost]], of shape (m, k+1, k+1).

        After a step d the model is cost + |q + R d|² - |q|². R is that of the residuals' Jacobian;
        without residuals, or if `exact`, it is the Hessian's, made positive definite. A point
        that fails gives entries that are not finite, and so may one above its ceiling.
        """
        evaluator, k, points = self._evaluator, len(self.names), self._many(points)
        sets = self._sets_of(rows, len(points))
        if evaluator.squared and not exact:
            factors = self._spend(evaluator.factors, points, sets, k + 1, ceilings)
        else:
            convex_models = tools["uncertainty.convex_models"]
            factors = self._spend(convex_models, points, sets, k * k + k + 1, self._cost)
        self._note_best(points, factors[:, k, k])
        return factors

    def estimated_quadratics(self, points: Floats, ceilings: Floats | None) -> tuple[Floats, float]:
        """As `quadratics` for one point of one fit, but perhaps from earlier derivatives and a
        single call. Also gives about the relative error of its Jacobian: 0 if that was measured."""
        if not self._evaluator.squared:
            return self.quadratics(points), 0.0
        price = len(self.names) + 1  # in case it is measured
        factors, error = self._spend(self._evaluator.estimates, points, self._sets, price, ceilings)
        self._note_best(points, factors[:, -1, -1])
        return factors, error

    def lend(self, method: str = "factors") -> tuple[TapeArguments, Ints, int] | None:
        """For an optimizer that is itself a kernel: a way to evaluate without returning to Python.

        Gives the leading arguments of `plugfit.kernels.run_tape`, each start's data set, and how
        many evaluations may be made before `settle` is called. `method` is "factors" (as from
        `quadratics`), or another of `Evaluator`'s. None if each evaluation must pass through here.
        """
        run = self._run
        is_watched = run.callback is not None or run.path is not None
        if is_watched or (method == "factors" and not self._evaluator.squared):
            return None
        tape = self._evaluator.tape(method)
        if tape is None or (left := run.budget - run.spent) < _LEAST_LOAN * len(self.starts):
            return None
        arguments, most = tape
        return arguments, self._sets, int(min(left, most + len(self.starts)))

    def settle(self, spent: int, points: Floats, costs: Floats) -> None:
        """Account for evaluations made through `lend`, and show the best points that they found."""
        self._run.spent += spent
        self._note_best(points, costs)

    def _need_residuals(self) -> None:
        if not self._evaluator.squared:
            raise InputError(
                'This cost has no residuals. Use an optimizer such as "bfgs" or "newton".'
            )

    def linearize(self, x: Floats) -> tuple[Floats, Floats]:
        """The triangular R and Qᵀr of the residuals' Jacobian J = QR."""
        if not self.has_residuals:
            self._need_residuals()
        factor = self.quadratics(self._one_inside(x))[0]
        return factor[:-1, :-1], factor[:-1, -1]

    def residuals(self, x: Floats) -> Floats:
        """The terms whose squares add up to the cost. Needs `has_residuals`."""
        self._need_residuals()
        points = self._one_inside(x)
        return self._spend(self._evaluator.terms, points, self._sets_of(None, 1), 1)[0]

    def jacobian(self, x: Floats) -> Floats:
        """Of the residuals, with shape (n, k)."""
        self._need_residuals()
        points, price = self._one_inside(x), 2 * len(self.names) + 1
        (rows,) = self._spend(self._evaluator.jacobians, points, self._sets_of(None, 1), price)
        return rows[:-1].T

    def sharpen(self) -> bool:
        """Make finite differences more accurate from now on. False if they cannot be."""
        return self._evaluator.sharpen()
