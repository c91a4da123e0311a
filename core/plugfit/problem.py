"""What an optimizer sees: a flat vector of free parameters, and a cost with its derivatives."""

import functools
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .cost import Cost
from .engine import FIRST_SET, PlainSum, natural_steps
from .engine.jit import Floats, In1, In2, Ints, IntsIn1, IntsIn2, Out1, kernel
from .engine.memory import borrow, give_back
from .engine.portal import run_tape
from .engine.steps import Natural
from .errors import InputError
from .farming import shared_costs, shared_starts
from .ledger import Ledger
from .parallel import wants_processes
from .probes import bare_unit, confirm
from .strategy import run
from .verdict import Verdicts, judge

_NO_GRADIENT = np.zeros(0)


@kernel
def _mark_outside(points: In2, table: In2, costs: Out1) -> int:
    """Set the costs of points outside the bounds to inf, and the others to 0. Count the first."""
    outside = 0
    for item in range(len(points)):
        inside = True
        for j in range(points.shape[1]):
            inside &= table[1, j] <= points[item, j] <= table[2, j]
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
    table: In2,
    x: In1,
    gradient: Out1,
) -> float:
    """One point's cost, and its gradient from such a tape: inf and NaN outside the bounds."""
    point, out, inside = borrow((1, len(x))), borrow((1, 1, len(gradient) + 1)), True
    for j in range(len(x)):
        point[0, j] = x[j]
        inside &= table[1, j] <= x[j] <= table[2, j]
    if inside:
        run_tape(address, code, links, constants, point, sets, out)
    for j in range(len(gradient)):
        gradient[j] = out[0, 0, j] if inside else math.nan
    cost = out[0, 0, len(gradient)] if inside else math.inf
    give_back(point)
    give_back(out)
    return cost


class Problem:
    """One cost to minimise, from one start or many; or one model for many data sets.

    Methods in the singular take one vector. Those in the plural take an (m, k) array, and `rows`:
    for each point, the row of `starts` that it descends from. Rows matter only between data sets.
    The cost is inf outside the bounds and where the model fails.

    Attributes:
        starts: of shape (m, k), with m = 1 unless the optimizer has `minimize_many`.
        names: of the vector's k entries.
        has_residuals: whether `residuals`, `jacobian` and `linearize` can be used.
        linear: the entries that the residuals are known to be jointly linear in.
        smooth: known to have no kinks or jumps. That is never known of a Python function.
        compiled: evaluations are cheap and derivatives exact.
        points: the number of data points.
    """

    _judged: tuple[bytes, Verdicts] | None = None
    _origin: "Problem | None" = None  # the problem that this one restarts

    def __init__(
        self, cost: Cost, ledger: Ledger, starts: Floats | None = None, sets: Ints = FIRST_SET
    ) -> None:
        self._cost, self._ledger, self._sets = cost, ledger, sets
        self._evaluator = evaluator = cost.evaluator
        self._table = cost.parameters.table
        self.starts = self._table[:1] if starts is None else starts
        self.names, self.points = cost.parameters.names, cost.count
        self.has_residuals, self.compiled = cost.has_residuals, evaluator.cause is None
        self.linear, self.smooth = evaluator.linear, evaluator.smooth
        self._is_single = not len(sets)

    @property
    def start(self) -> Floats:
        return self.starts[0].copy()

    @property
    def limits(self) -> Floats:
        """`lower` and `upper` in one array, of shape (1, 2, k)."""
        return self._table[None, 1:]

    @cached_property
    def lower(self) -> Floats:
        return self._table[1]

    @cached_property
    def upper(self) -> Floats:
        return self._table[2]

    @cached_property
    def is_bounded(self) -> bool:
        """Whether any parameter has any bound."""
        return bool(np.isfinite(self._table[1:]).any())

    @cached_property
    def _start_cost(self) -> float:
        return self.cost(self.starts[0])

    @cached_property
    def _natural(self) -> Natural:
        unit = float(self._cost.kind != "cost" and not self._cost.scaled)
        known = vars(self._origin or self).get("_natural")
        cost, first = self._start_cost, known and known.steps
        found = natural_steps(self.costs, self.start, cost, self.lower, self.upper, unit, first)
        if known is None:
            found = found.shortened(cost, unit)
        if isinstance(self._evaluator, PlainSum):
            self._evaluator.adopt(found)
        return found

    @cached_property
    def scale(self) -> Floats:
        """A natural step for each parameter: the cost changes clearly, and nearly as a parabola."""
        self._natural.steps.setflags(write=False)
        return self._natural.steps

    @cached_property
    def inverse_curvatures(self) -> Floats:
        """About 1/(∂²cost/∂x²) for each parameter at the start, but always finite and positive."""
        steps, rises, _, curvatures = self._natural
        rises = np.where(rises > 0, rises, rises.max() or 1.0)
        return 1 / np.maximum(np.abs(curvatures), np.where(curvatures, 0.05, 1) * rises / steps**2)

    @cached_property
    def _least_rise(self) -> float:
        return self._natural.least_rise

    @property
    def objective(self) -> Any:
        return self._cost.objective

    @property
    def evaluations(self) -> int:
        return self._ledger.spent

    @property
    def remaining(self) -> float:
        """The evaluations left in the budget."""
        return self._ledger.budget - self._ledger.spent

    @property
    def precision(self) -> float:
        """The relative error of the latest derivatives."""
        return self._evaluator.precision

    @property
    def unit_rule(self) -> tuple[float, float]:
        """(cap, n): one error is worth a rise of min(cap, cost/n), or of cap if n is 0."""
        cost = self._cost
        if cost.kind == "cost":
            return bare_unit(self._least_rise), 0.0
        is_chi2 = cost.has_residuals and cost.evaluator is cost.parts[0].evaluator
        return math.inf if cost.scaled else 1.0, float(max(cost.count - cost.k, 1) * is_chi2)

    def unit(self, cost: float) -> float:
        """The rise in cost that one error is worth, near this cost; 0 for a cost with no errors."""
        if self._cost.kind == "cost":
            return 0.0
        cap, count = self.unit_rule
        return min(cap, cost / count) if count else cap

    def resolution(self, cost: float) -> float:
        """The rise in cost that tolerances are measured by: `unit`, or the verdict's stand-in."""
        if self._cost.kind == "cost":
            origin = self._origin or self
            return bare_unit(origin._least_rise, origin._start_cost - cost)
        return self.unit(cost) if self._cost.scaled else 1.0

    def values(self, x: Floats) -> dict[str, Any]:
        """Every parameter by name."""
        return self._cost.parameters.values(np.asarray(x, float))

    def _many(self, points: Any) -> Floats:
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

    def _spend(self, method: Any, points: Floats, sets: Ints, price: int, *more: Any) -> Floats:
        """Call the evaluator, within the budget. `price` is the Python calls for one point."""
        ledger, count = self._ledger, len(points)
        if self.compiled:
            if ledger.spent + count > ledger.budget:
                raise ledger.halt("budget")
            ledger.spent += count
            return method(points, sets, *more)
        if ledger.spent + count * price > ledger.budget:
            raise ledger.halt("budget")
        before = self._evaluator.calls
        answer = method(points, sets, *more)
        ledger.spent = int(
            min(ledger.spent + max(self._evaluator.calls - before, 1), ledger.budget)
        )
        return answer

    def _see(self, points: Floats, costs: Floats) -> None:
        if self._is_single and len(costs):
            best = 0 if len(costs) == 1 else _lowest(np.ascontiguousarray(costs))
            if -math.inf < costs[best] < self._ledger.best_cost:
                self._ledger.improve(points[best], costs[best])

    def costs(self, points: Any, rows: Ints | None = None) -> Floats:
        """The costs of a whole population, in one call."""
        points = self._many(points)
        count, ledger = len(points), self._ledger
        if count > 1 and 1 <= (left := ledger.budget - ledger.spent) < count and self._is_single:
            self.costs(points[: int(left)])  # spend the rest, for the best point's sake
            raise ledger.halt("budget")
        sets = self._sets if self._is_single else self._sets_of(rows, count)
        evaluate: Any = self._evaluator.costs
        if not self.compiled and count > 3 and wants_processes(ledger.workers):
            evaluate = functools.partial(shared_costs, self._cost, ledger.workers)
        if self.is_bounded or not self.compiled:
            costs = np.empty(count)
            if outside := _mark_outside(points, self._table, costs):
                # These count too, or a loop outside the bounds might never end.
                ledger.spent = int(min(ledger.spent + outside, ledger.budget))
                inside = costs == 0
                points, sets = points[inside], sets if self._is_single else sets[inside]
                costs[inside] = found = self._spend(evaluate, points, sets, 1)
                self._see(points, found)
                if not self.remaining:
                    raise ledger.halt("budget")
                return costs
        costs = self._spend(evaluate, points, sets, 1)
        self._see(points, costs)
        return costs

    @cached_property
    def _cost_tape(self) -> tuple[Any, ...] | None:
        tape = self._evaluator.tape("costs")
        return tape and tape[0]

    @cached_property
    def _gradient_tape(self) -> tuple[Any, ...] | None:
        tape = self._evaluator.tape("gradients")
        return tape and tape[0]

    def _run_directly(self, tape: tuple[Any, ...], x: Floats, gradient: Floats) -> float:
        """The short way for one point: serial optimizers spend most of their time here."""
        x, ledger = np.ascontiguousarray(x, float), self._ledger
        if x.shape != (len(self.names),):
            (x,) = self._many(np.atleast_2d(x))
        if ledger.spent + 1 > ledger.budget:
            raise ledger.halt("budget")
        ledger.spent += 1
        address, code, links, constants = tape
        cost = _run_one(address, code, links, constants, self._sets, self._table, x, gradient)
        if cost < ledger.best_cost and self._is_single:
            ledger.improve(x, cost)
        return cost

    def cost(self, x: Floats) -> float:
        if tape := self._cost_tape:
            return self._run_directly(tape, x, _NO_GRADIENT)
        return self.costs(np.array(x, float, ndmin=2)).item()

    def _inside(self, points: Any) -> Floats:
        points = self._many(points)
        if self.is_bounded or not self.compiled:
            if _mark_outside(points, self._table, np.empty(len(points))):
                raise ValueError("derivatives were asked for at a point outside the bounds")
        return points

    def gradients(self, points: Any, rows: Ints | None = None) -> tuple[Floats, Floats]:
        """The costs and their gradients, at points inside the bounds."""
        points = self._inside(points)
        if not self.compiled and isinstance(self._evaluator, PlainSum):
            self.scale  # noqa: B018 - its steps are found once, and within the budget
        sets = self._sets_of(rows, len(points))
        both = self._spend(self._evaluator.gradients, points, sets, len(self.names) + 1)
        self._see(points, both[:, -1])
        return both[:, -1], both[:, :-1]

    def cost_and_gradient(self, x: Floats) -> tuple[float, Floats]:
        """Both for the price of the gradient. Outside the bounds: inf, and NaN."""
        if tape := self._gradient_tape:
            gradient = np.empty(len(self.names))
            return self._run_directly(tape, x, gradient), gradient
        points = self._many(np.array(x, float, ndmin=2))
        if (self.is_bounded or not self.compiled) and _mark_outside(
            points, self._table, np.empty(1)
        ):
            return self.cost(x), np.full(len(self.names), math.nan)
        costs, gradients = self.gradients(points)
        return costs.item(), gradients[0]

    def gradient(self, x: Floats) -> Floats:
        return self.cost_and_gradient(x)[1]

    def expand(self, x: Floats) -> tuple[float, Floats, Floats]:
        """The cost, its gradient and its Hessian, at a point inside the bounds."""
        points, k = self._inside(np.array(x, float, ndmin=2)), len(self.names)
        (e,) = self._spend(
            self._evaluator.expansions, points, self._sets_of(None, 1), k * k + k + 1
        )
        self._see(points, e[k, k:])
        half = e[:k, :k].T @ e[:k] + e[k + 1 :]
        return (
            float(e[k, k]) if math.isfinite(e[k, k]) else math.inf,
            2 * half[:, k],
            2 * half[:, :k],
        )

    def hessian(self, x: Floats) -> Floats:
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
        sets = self._sets if self._is_single else self._sets_of(rows, len(points))
        if evaluator.squared and not exact:
            factors = self._spend(evaluator.factors, points, sets, k + 1, ceilings)
        else:
            factors = self._spend(self._cost.convex_models, points, sets, k * k + k + 1)
        self._see(points, factors[:, k, k])
        return factors

    def lend(self, method: str = "factors") -> tuple[tuple[Any, ...], Ints, int] | None:
        """For an optimizer that is itself a kernel: a way to evaluate without returning to Python.

        Gives the leading arguments of `plugfit.kernels.run_tape`, each start's data set, and how
        many evaluations may be made before `settle` is called. `method` is "factors" (as from
        `quadratics`), "costs" or "gradients". Gives None if each evaluation must pass through here.
        """
        ledger = self._ledger
        if ledger.is_watched or (method == "factors" and not self._evaluator.squared):
            return None
        tape = self._evaluator.tape(method)
        if tape is None or (left := ledger.budget - ledger.spent) < 10 * len(self.starts):
            return None
        return tape[0], self._sets, int(min(left, tape[1] + len(self.starts)))

    def settle(self, spent: int, points: Floats, costs: Floats) -> None:
        """Account for evaluations made through `lend`, and show the best points that they found."""
        self._ledger.spent += spent
        self._see(points, costs)

    def _need_residuals(self) -> None:
        if not self._evaluator.squared:
            raise InputError(
                'This cost has no residuals. Use an optimizer such as "bfgs" or "newton".'
            )

    def linearize(self, x: Floats) -> tuple[Floats, Floats]:
        """The triangular R and Qᵀr of the residuals' Jacobian J = QR."""
        if not self.has_residuals:
            self._need_residuals()
        factor = self.quadratics(self._inside(np.array(x, float, ndmin=2)))[0]
        return factor[:-1, :-1], factor[:-1, -1]

    def residuals(self, x: Floats) -> Floats:
        self._need_residuals()
        points = self._inside(np.array(x, float, ndmin=2))
        return self._spend(self._evaluator.terms, points, self._sets_of(None, 1), 1)[0]

    def jacobian(self, x: Floats) -> Floats:
        """Of the residuals, with shape (n, k)."""
        self._need_residuals()
        points, price = self._inside(np.array(x, float, ndmin=2)), 2 * len(self.names) + 1
        return self._spend(self._evaluator.jacobians, points, self._sets_of(None, 1), price)[
            0, :-1
        ].T

    def sharpen(self) -> bool:
        """Make finite differences more accurate from now on. False if they cannot be."""
        return self._evaluator.sharpen()

    def judge(self, points: Any) -> Verdicts:
        """The core's verdict on one point for each start. It is outside the budget."""
        if self._origin is not None and self._is_single:
            return self._origin.judge(points)
        points = self._many(points)
        key, judged = points.tobytes(), self._judged
        if judged is not None and judged[0] == key:
            return judged[1]
        points, sets = points.copy(), self._sets
        if judged is None or len(points) == 1 or judged[1].points.shape != points.shape:
            verdicts = judge(self._cost, points, sets, self._at_start, self._ledger.constraint)
        else:
            rows = np.flatnonzero((points != judged[1].points).any(axis=1))
            some = judge(self._cost, points[rows], self._sets_of(rows, len(rows)), self._at_start)
            verdicts = judged[1].updated(rows, some)
        if self._cost.kind == "cost" and not self.compiled and not self._ledger.constraint:
            confirm(self._cost, verdicts, sets)
        self._judged = (key, verdicts)
        return verdicts

    def _at_start(self) -> Floats:
        """The natural steps and then the cost at the start, found outside the budget if need be."""
        if "_natural" not in self.__dict__:
            free = Problem(
                self._cost, Ledger(self._cost.parameters, math.inf), self.starts, self._sets
            )
            self._natural, self._start_cost = free._natural, free._start_cost
        return np.append(self.scale, self._start_cost)

    def restart(self, starts: Any, rows: Ints | None = None) -> "Problem":
        """The same problem, and the same budget, from other starts (moved inside the bounds)."""
        starts = self._many(np.clip(np.array(starts, float, ndmin=2), self.lower, self.upper))
        twin = object.__new__(Problem)
        twin.__dict__.update(
            self.__dict__, starts=starts, _judged=None, _origin=self._origin or self
        )
        twin._sets = self._sets_of(rows, len(starts))
        for name in "scale", "inverse_curvatures", "_natural", "_start_cost", "_least_rise":
            twin.__dict__.pop(name, None)
        return twin

    def thinned(self) -> "Problem | None":
        """A quick stand-in for a large fit, on a few rows and its own budget; or None."""
        if not self._is_single or (cost := self._cost.thinned()) is None:
            return None
        return Problem(cost, Ledger(cost.parameters, math.inf), self.starts)

    def run(self, optimizer: Any, rng: Any) -> Floats:
        """Run another optimizer, or a list of them in turn, from every start. Shape (m, k)."""
        if not self.compiled and len(self.starts) > 1:
            return shared_starts(self._cost, self._ledger, optimizer, self.starts, rng)
        return run(self, self._ledger, optimizer, rng)

    def note(self, sentence: str) -> None:
        """Add a sentence to the report."""
        if sentence not in self._ledger.notes:
            self._ledger.notes.append(sentence)

    def doubt(self, sentence: str) -> None:
        """Add a flag to the result, which is then not `ok`. Say what to do about it."""
        self._ledger.flags.append(sentence)

    def constrain(self, normals: Callable[[Floats], Floats]) -> None:
        """Have the fit judged, and its errors found, within constraints that this optimizer kept.

        `normals(x)` gives the gradients of those that bind at x, with shape (count, k).
        """
        self._ledger.constraint = normals
        self._judged = (self._origin or self)._judged = None

    def keep(self, name: str, value: Any) -> None:
        """Store something in `Result.details`."""
        self._ledger.details[name] = value
