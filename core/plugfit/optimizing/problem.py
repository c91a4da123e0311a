"""What an optimizer sees: a flat vector of free parameters, and a cost with its derivatives."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..cost.evaluator import NaturalSteps
from ..inputs.data import Data
from ..inputs.objective import data_of
from ..inputs.options import Strategy
from ..kernels import Floats, Ints
from ..registry.lookup import tools
from ..verdict.judge import judge
from ..verdict.plan import plan_for
from ..verdict.verdicts import Verdicts
from .counted_cost import CountedCost
from .run_state import RunState, StopRun
from .strategy import run_strategy

_RUNS, _PLACES_OF_RUNS = (
    32,
    (0.5, 0.0, 0.25, 0.75, 0.375, 0.625),
)  # for `is_above`: a fifth of the rows


class Problem(CountedCost):
    """One cost to minimise, from one start or many; or one model for many data sets.

    Methods in the singular take one vector. Those in the plural take an (m, k) array, and `rows`:
    for each point, the row of `starts` that it descends from. Rows matter only between data sets.
    The cost is inf outside the bounds and where the model fails. When the budget is spent, any
    method that evaluates raises an exception that ends the run: let it pass.

    Attributes:
        starts: of shape (m, k), with m = 1 unless the optimizer has `minimize_many`.
        names: of the vector's k entries.
        has_residuals: whether `residuals`, `jacobian` and `linearize` can be used.
        linear: the entries that the residuals are known to be jointly linear in.
        smooth: known to have no kinks or jumps. That is never known of a Python function.
        compiled: evaluations are cheap and derivatives exact.
        points: the number of data points.
    """

    _judged: Verdicts | None = None  # the latest
    _origin: "Problem | None" = None  # the problem that this one restarts

    @cached_property
    def _start_cost(self) -> float:
        return self.cost(self.starts[0])

    @cached_property
    def _natural(self) -> NaturalSteps:
        unit = 0.0 if self._cost.is_bare or self._cost.scaled else 1.0  # 0 is unknown
        known = vars(self._origin or self).get("_natural")  # a restart begins from its origin's
        found = tools["scales.at_start"](self, self._start_cost, known, unit)
        self._evaluator.adopt_steps(found)
        return found

    def _prepare_differences(self) -> None:
        _ = self._natural  # found once, and within the budget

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
        """What is being minimised. A joint fit's has `members`."""
        return self._cost.objective

    @property
    def is_refit(self) -> bool:
        """Whether these are resampled data, whose fit belongs beside its start."""
        return not self._cost.spec.needs_errors

    @property
    def lacks_start(self) -> bool:
        """Whether some parameter had no start, guess or default."""
        return bool(self._cost.parameters.unstarted)

    def data_of(self, row: int) -> list[Data | None]:
        """For one of the starts, each data set's points that count; None for a bare function."""
        index, parts = self._sets[row] if len(self._sets) else 0, self._cost.parts
        found = ((data_of(part.objective), part.terms.batch) for part in parts)
        return [data and data.for_set(batch, index, omits=True) for data, batch in found]

    @property
    def unit_rule(self) -> tuple[float, float]:
        """(cap, n): one error is worth a rise of min(cap, cost/n), or of cap if n is 0."""
        cost = self._cost
        if cost.is_bare:
            return tools["scales.bare_unit"](self._least_rise), 0.0
        is_chi2 = cost.has_residuals and cost.is_one_part
        cap = math.inf if cost.scaled else 1.0
        return cap, float(max(cost.count - cost.k, 1)) if is_chi2 else 0.0

    def unit(self, cost: float) -> float:
        """The rise in cost that one error is worth, near this cost; 0 for a cost with no errors."""
        if self._cost.is_bare:
            return 0.0
        cap, count = self.unit_rule
        return min(cap, cost / count) if count else cap

    def resolution(self, cost: float) -> float:
        """The rise in cost that tolerances are measured by: `unit`, or the verdict's stand-in."""
        if self._cost.is_bare:
            origin = self._origin or self
            return tools["scales.bare_unit"](origin._least_rise, origin._start_cost - cost)
        return self.unit(cost) if self._cost.scaled else 1.0

    def values(self, x: Floats) -> dict[str, Any]:
        """Every parameter by name."""
        return self._cost.parameters.values(np.asarray(x, float))

    def judge(self, points: ArrayLike) -> Verdicts:
        """The core's verdict on one point for each start. It is outside the budget."""
        if self._origin is not None and self._is_single:
            return self._origin.judge(points)
        points = self._many(points)
        if (last := self._judged) is not None and last.points.tobytes() == points.tobytes():
            return last
        if self._plan is None:
            self._plan = plan_for(self._cost)
        cost, plan, points, constraint = self._cost, self._plan, points.copy(), self._run.constraint
        if last is None or len(points) == 1 or last.points.shape != points.shape:
            verdicts = judge(cost, plan, points, self._sets, self._at_start, constraint)
        else:  # only the points that have moved
            rows = np.flatnonzero((points != last.points).any(axis=1))
            some = judge(cost, plan, points[rows], self._sets_of(rows, len(rows)), self._at_start)
            verdicts = last.updated(rows, some)
        self._judged = verdicts
        return verdicts

    def _at_start(self) -> tuple[Floats, float]:
        """The natural steps and the cost at the start, found outside the budget if need be."""
        if "_natural" not in self.__dict__:
            free = Problem(self._cost, RunState(self._cost.parameters), self.starts, self._sets)
            self._natural, self._start_cost = free._natural, free._start_cost
        return self.scale, self._start_cost

    def restart(self, starts: ArrayLike, rows: Ints | None = None) -> "Problem":
        """The same problem, and the same budget, from other starts (moved inside the bounds).

        In a batch, `rows` says for each which of this problem's starts has its data.
        """
        starts = self._many(np.array(starts, float, ndmin=2).clip(self.lower, self.upper))
        twin = Problem(self._cost, self._run, starts, self._sets_of(rows, len(starts)), self._plan)
        twin._origin = self._origin or self
        return twin

    @property
    def pass_seconds(self) -> float:
        """About how long one of `quadratics` takes, by the engine's count and not a clock."""
        evaluator = self._evaluator
        return evaluator.row_seconds * evaluator.count * (1 if evaluator.squared else 2)

    def thinned(self) -> "Problem | None":
        """A quick stand-in for a large fit, on a few rows and its own budget; or None."""
        if not self._is_single or (cost := self._cost.thinned()) is None:
            return None
        return Problem(cost, RunState(cost.parameters), self.starts)

    def is_above(self, x: Floats, cost: float) -> bool:
        """Whether the cost of x is at least this. For a large sum of squares, a few runs of its
        rows often show that."""
        points, total = np.array(x, float, ndmin=2), 0.0
        for share in _PLACES_OF_RUNS if self.has_residuals and self._is_single else ():
            first = int(share * self.points)
            if (run := self._evaluator.on_rows(slice(first, first + self.points // _RUNS))) is None:
                break
            if (total := total + run.costs(points).item()) >= cost:
                return True
        return self.cost(x) >= cost

    def run(self, optimizer: Strategy, rng: np.random.Generator) -> Floats:
        """Run another optimizer, or a list of them in turn, from every start. Shape (m, k)."""
        if not self.compiled and len(self.starts) > 1:
            share_out = tools["parallel.shared_starts"]
            return share_out(self._cost, self._run, optimizer, self.starts, rng)
        return run_strategy(self, self._run, optimizer, rng)

    def attempt(self, optimizer: Strategy, rng: np.random.Generator, evaluations: float) -> Floats:
        """As `run`, on a part of the budget. Cut short, it gives only a new best point, if any."""
        run = self._run
        whole, lowest = run.budget, run.best_cost
        run.budget = share = min(whole, run.spent + evaluations)
        try:
            return self.run(optimizer, rng)
        except StopRun:
            if run.stopped != "budget" or share == whole:
                raise
            run.stopped = None
            return run.best[None][: int(run.best_cost < lowest)]
        finally:
            run.budget = run.spent if run.stopped else whole

    def note(self, sentence: str) -> None:
        """Add a sentence to the report."""
        if sentence not in self._run.notes:
            self._run.notes.append(sentence)

    def doubt(self, sentence: str) -> None:
        """Add a flag to the result, which is then not `ok`. Say what to do about it."""
        self._run.flags.append(sentence)

    def constrain(self, normals: Callable[[Floats], Floats]) -> None:
        """Have the fit judged, and its errors found, within constraints that this optimizer kept.

        `normals(x)` gives the gradients of those that bind at x, with shape (count, k).
        """
        self._run.constraint = normals
        self._judged = (self._origin or self)._judged = None

    def keep(self, name: str, value: Any) -> None:
        """Store something in `Result.details`."""
        self._run.details[name] = value
