"""What an optimizer sees: a flat vector of free parameters, and a cost with its derivatives."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .bare import bare_unit, check_valley, cut_to_size
from .data import Data
from .engine import PlainSum, natural_steps
from .engine.jit import Floats, Ints
from .engine.steps import Natural
from .farming import shared_starts
from .ledger import Halt, Ledger
from .metering import MeteredCost
from .probes import confirm
from .strategy import run
from .verdict import Verdicts, judge


class Problem(MeteredCost):
    """One cost to minimise, from one start or many; or one model for many data sets.

    Methods in the singular take one vector. Those in the plural take an (m, k) array, and `rows`:
    for each point, the row of `starts` that it descends from. Rows matter only between data sets.
    The cost is inf outside the bounds and where the model fails. `MeteredCost` has the methods that
    evaluate it; here are its scales, the verdict, restarts and the optimizer's words to the user.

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

    @cached_property
    def _start_cost(self) -> float:
        return self.cost(self.starts[0])

    @cached_property
    def _natural(self) -> Natural:
        unit = 0.0 if self._cost.kind == "cost" or self._cost.scaled else 1.0  # 0 is unknown
        known = vars(self._origin or self).get("_natural")  # a restart begins from its origin's
        cost, first = self._start_cost, None if known is None else known.steps
        if first is not None and self._cost.kind == "cost":
            first = cut_to_size(self.costs, self.start, cost, first, self.lower, self.upper)
        found = natural_steps(self.costs, self.start, cost, self.lower, self.upper, unit, first)
        if known is None:
            found = found.shortened(cost, unit)
        if isinstance(self._evaluator, PlainSum):
            self._evaluator.adopt(found)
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
        return self._cost.objective

    @property
    def is_refit(self) -> bool:
        """Whether these are resampled data, whose fit belongs beside its start."""
        return not self._cost.needs_errors

    @property
    def lacks_start(self) -> bool:
        """Whether some parameter had no start, guess or default."""
        return bool(self._cost.parameters.unstarted)

    def data_of(self, row: int) -> list[Data | None]:
        """For one of the starts, each data set's points that count; None for a bare function."""
        index, parts = self._sets[row] if len(self._sets) else 0, self._cost.parts
        found = [getattr(part.objective, "data", None) for part in parts]
        return [
            data.for_set(part.batches, index, omits=True) if isinstance(data, Data) else None
            for data, part in zip(found, parts, strict=True)
        ]

    @property
    def unit_rule(self) -> tuple[float, float]:
        """(cap, n): one error is worth a rise of min(cap, cost/n), or of cap if n is 0."""
        cost = self._cost
        if cost.kind == "cost":
            return bare_unit(self._least_rise), 0.0
        is_chi2 = cost.has_residuals and cost.evaluator is cost.parts[0].evaluator
        cap = math.inf if cost.scaled else 1.0
        return cap, float(max(cost.count - cost.k, 1)) if is_chi2 else 0.0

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
        if self._cost.kind == "cost" and not self._ledger.constraint:
            if not self.compiled:
                confirm(self._cost, verdicts, sets)
            check_valley(self._cost, verdicts)
        self._judged = (key, verdicts)
        return verdicts

    def _at_start(self) -> Floats:
        """The natural steps and then the cost at the start, found outside the budget if need be."""
        if "_natural" not in self.__dict__:
            unlimited = Ledger(self._cost.parameters, math.inf)
            free = Problem(self._cost, unlimited, self.starts, self._sets)
            self._natural, self._start_cost = free._natural, free._start_cost
        return np.append(self.scale, self._start_cost)

    def restart(self, starts: Any, rows: Ints | None = None) -> "Problem":
        """The same problem, and the same budget, from other starts (moved inside the bounds)."""
        starts = self._many(np.array(starts, float, ndmin=2).clip(self.lower, self.upper))
        twin = object.__new__(Problem)
        twin.__dict__.update(self.__dict__)
        twin.starts, twin._judged, twin._origin = starts, None, self._origin or self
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
            return shared_starts(Problem, self._cost, self._ledger, optimizer, self.starts, rng)
        return run(self, self._ledger, optimizer, rng)

    def attempt(self, optimizer: Any, rng: Any, evaluations: float) -> Floats:
        """As `run`, on a part of the budget. Cut short, it gives only a new best point, if any."""
        ledger = self._ledger
        whole, lowest = ledger.budget, ledger.best_cost
        ledger.budget = min(whole, ledger.spent + evaluations)
        try:
            return self.run(optimizer, rng)
        except Halt:
            if ledger.halted != "budget" or ledger.budget == whole:
                raise
            ledger.halted = None
            return ledger.best[None][: int(ledger.best_cost < lowest)]
        finally:
            ledger.budget = whole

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
