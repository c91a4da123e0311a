"""The parameter that is tested, and the real data's profile likelihood along it."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.cost import FitSpec
from plugfit.fitting import may_refine, solve_single
from plugfit.inputs import Parameters, datasets_of
from plugfit.kernels import Floats
from plugfit.verdict import TOO_HIGH

from ...constraints.exploring import with_quantity
from ...likelihood.thresholds import Threshold, threshold
from ...refining import refined_at
from ..profiling.profiler import Profiler

Ranges = Mapping[str, tuple[float, float]]

_NEARLY_ZERO = 1e-2  # of an error: a bound such as 1e-9 is meant as 0
_VISIBLE = 5  # errors: a signal of this size shows the integration where its peak lies
_FARTHEST = 1e8  # errors; a cost that rises only beyond this may rise by rounding alone
_SHORTENINGS, _FEW = 0.3 ** np.arange(600), 10  # see `_one_error`; they span all the doubles
_BESIDE_ZERO = 1e-3  # of a parameter's value
_SAME_COST = 1e-6  # of the rise that one error is worth


class Signal:
    """One free parameter of a fit. Costs are -2 ln L here, with the priors.

    Attributes:
        name: what the user calls it; `place` is where it lies in `fit.x`.
        value, lower, upper: its fitted value and its bounds.
        zero: its value in the null hypothesis: 0, or a bound that is as good as 0.
        step: about one standard error. No limit is sought beyond `farthest`.
        unit: the rise in the fit's own cost that one error is worth.
        threshold: turns a rise in cost into a squared number of errors, with Student's `dof`.
    """

    def __init__(self, fit: pf.Result, place: int, name: str) -> None:
        self.fit, self.place, self.name = fit, place, name
        self.cost, self.value = fit.solution.cost, float(fit.x[place])
        self.lower, self.upper = self.cost.parameters.limits[:, place].tolist()
        self.zero = min(max(0.0, self.lower), self.upper)
        self._profiler = Profiler(fit, [place])
        self.unit, self.threshold = self._profiler.unit, threshold(fit, [place])
        self.step = self._one_error()
        self.farthest = min(self.upper, max(self.value, 0.0) + _FARTHEST * self.step)
        if self.cost.scaled:  # the cost n ln(RSS/n) rises by this much at one error
            dof, count = self.threshold.dof, self.cost.count
            self.threshold = Threshold(dof, count / dof, count)
        self.least = float(self.cost.as_deviance(fit.cost))
        self._path = {self.value: fit.x}  # the profile's points so far

    @classmethod
    def of(cls, result: pf.Result, name: str) -> "Signal":
        """For a free parameter, or for a tied or derived quantity."""
        if not isinstance(name, str):
            raise pf.InputError(f"Give the name of the parameter to test, not {name!r}.")
        fit, own = (result, name) if name in result.names else with_quantity(result, name)
        signal = cls(fit, fit.place(own), name)
        if abs(signal.zero) > _NEARLY_ZERO * signal.step:
            raise pf.InputError(
                f"The bounds of {name}, {signal.lower:g} to {signal.upper:g}, exclude 0, which "
                "stands for no signal. Widen them, or use result.profile for an interval."
            )
        signal = signal._with_walls_as_bounds()
        if abs(signal.value) > _VISIBLE * signal.step:
            return signal
        return signal.resolving(
            [signal.moved(signal.fit.x, signal.forward * _VISIBLE * signal.step)]
        )

    def _one_error(self) -> float:
        """With no event near the signal the cost is straight, and its curvature gives far too
        large an error. So that is shortened until the cost rises by a few units only."""
        move = self._profiler.direction(self.place) * (-1 if self.value == self.upper else 1)
        problem, clip = self._profiler.problem, self.cost.parameters.clip
        for factor in _SHORTENINGS:
            if problem.cost(clip(self.fit.x + factor * move)) < self.fit.cost + _FEW * self.unit:
                return abs(float(factor * move[self.place]))
        return abs(float(move[self.place]))

    def _with_walls_as_bounds(self) -> "Signal":
        """A density of events may not be negative. Descents stall where it would become so, and run
        along a bound. So a yield that the model needs to be positive gets 0 as its bound."""
        if not any(data.y is None for data in datasets_of(self.fit.objective)):
            return self
        point, (lower, upper) = self.present, self.cost.parameters.limits
        beside = _BESIDE_ZERO * np.maximum(np.abs(point), np.abs(self.null_point))
        is_moved = np.eye(len(point), dtype=bool)
        below, above = (
            np.isfinite(self.cost.evaluator.costs(np.where(is_moved, side * beside, point)))
            for side in (-1, 1)
        )
        has_wall = above & ~below & (lower < 0) & (point > -beside) & ~is_moved[self.place]
        ranges = {self.fit.names[j]: (0.0, float(upper[j])) for j in np.flatnonzero(has_wall)}
        return self.within(ranges) if ranges else self

    def without_stalled_deficit(self) -> "Signal":
        """A deficit of events may drive a fit to where the density vanishes, and it has no minimum
        there. A test for an excess needs only the fit with the signal bounded at 0."""
        is_deficit = self.value <= self.zero or self.null_rise <= _SAME_COST * self.unit
        has_stalled = is_deficit and self.lower < 0 < self.upper and not self.fit.converged
        return self.within(self.one_side(1)) if has_stalled else self

    def resolving(self, points: Sequence[Floats]) -> "Signal":
        """With an integration that suits these points too, and not only the fitted signal."""
        spec = self.fit.solution.spec
        for point in points if may_refine(spec.objective) else ():
            spec = spec._replace(objective=refined_at(spec, point))
        return self if spec.objective is self.fit.objective else self._refitted(spec)

    def _refitted(self, spec: FitSpec) -> "Signal":
        solution = solve_single(spec, {"optimizer": {"name": "auto", "retry": False}})
        fit = pf.Result(solution, workers=self.fit.workers)
        return Signal(fit, fit.place(self.fit.names[self.place]), self.name)

    def holding(self, names: Collection[str]) -> "Signal":
        """With these other parameters fixed at their fitted values."""
        spec = self.fit.solution.spec
        return self._refitted(spec._replace(parameters=spec.parameters.moved(self.fit.x, names)))

    def within(self, ranges: Ranges) -> "Signal":
        """With other bounds on some parameters."""
        spec = self.fit.solution.spec
        return self._refitted(spec._replace(parameters=bounded(spec.parameters, ranges)))

    def one_side(self, direction: int) -> Ranges:
        """The bounds that keep the signal above 0, or for the direction -1 below it."""
        ends = (self.zero, self.upper) if direction > 0 else (self.lower, self.zero)
        return {self.fit.names[self.place]: ends}

    def moved(self, points: Floats, values: Any) -> Floats:
        """A copy of the points in which the signal has these values."""
        points = np.array(points)
        points[..., self.place] = values
        return self.cost.parameters.clip(points)

    @cached_property
    def steps(self) -> Floats:
        """For each parameter, a step that changes the cost clearly and fits within its bounds."""
        lower, upper = self.cost.parameters.limits
        return np.minimum(self._profiler.problem.scale, (upper - lower) / 2)

    @cached_property
    def inside(self) -> Floats:
        """The fit, moved off its bounds. A background of 0 cannot explain any event, so a descent
        without the signal cannot start from there."""
        lower, upper = self.cost.parameters.limits
        return np.clip(self.fit.x, lower + self.steps, upper - self.steps)

    def profile(self, values: Floats) -> tuple[Floats, Floats]:
        """The best point with the signal at each of these values, and how much higher its cost is
        than the fit's."""
        known = sorted(self._path)
        columns = np.array([self._path[value] for value in known]).T
        starts = np.column_stack([np.interp(values, known, column) for column in columns])
        points, costs = self._minima(self.moved(starts, values))
        for start in self.inside, self.cost.parameters.start:
            if len(failed := np.flatnonzero(~np.isfinite(costs))):
                starts = self.moved(np.tile(start, (len(failed), 1)), values[failed])
                points[failed], costs[failed] = self._minima(starts)
        is_sound = np.isfinite(costs)
        self._path |= zip(values[is_sound].tolist(), points[is_sound], strict=True)
        return points, np.maximum(costs - self.least, 0.0)

    def _minima(self, starts: Floats) -> tuple[Floats, Floats]:
        held = np.tile(np.arange(starts.shape[1]) == self.place, (len(starts), 1))
        points, costs = self._profiler.minima(starts, held)
        return points, self.cost.as_deviance(costs)

    @cached_property
    def _null(self) -> tuple[Floats, float]:
        """Too high a cost here would overstate a significance, so it is tried from three starts."""
        starts = np.array([self.fit.x, self.inside, self.cost.parameters.start])
        points, costs = self._minima(self.moved(starts, self.zero))
        best = int(np.argmax(costs <= costs.min() + _SAME_COST * self.threshold.unit))
        self._path[self.zero] = points[best]
        return points[best], max(float(costs[best]) - self.least, 0.0)

    @property
    def null_point(self) -> Floats:
        """The best point without a signal."""
        return self._null[0]

    @property
    def null_rise(self) -> float:
        """How much higher the cost is there. It is inf if the data need the signal."""
        return self._null[1]

    @property
    def is_absent(self) -> bool:
        """Whether the fit ended on the bound 0."""
        is_bound = self.zero in (self.lower, self.upper)
        return is_bound and self.null_rise <= _SAME_COST * self.threshold.unit

    @property
    def is_positive(self) -> bool:
        """Whether the fit lies above 0, and not just by rounding on that bound."""
        return self.value > self.zero and not self.is_absent

    @property
    def forward(self) -> int:
        """The sign of a signal: -1 if its bounds allow no other."""
        return -1 if self.zero == self.upper else 1

    @property
    def present(self) -> Floats:
        """The fit, with a signal of at least one error, on which other parameters can act."""
        is_clear = abs(self.value) > self.step
        return self.fit.x if is_clear else self.moved(self.fit.x, self.forward * self.step)

    def statistics(self, rises: Floats, values: Floats) -> Floats:
        """The paper's q̃ against these values, from the profile's rises there: a fit below 0 counts
        as one at 0, and a fit above the value is no evidence against it."""
        floor = self.null_rise if self.value < self.zero else 0.0
        return np.where(values > self.value, np.maximum(rises - floor, 0.0), 0.0)

    @property
    def flags(self) -> list[str]:
        """The fit's doubts that matter to a test. A signal on its bound is none."""
        flags = list(self._profiler.flags)
        if not (self.fit.converged or self.is_absent):
            flags.append("The fit has not converged. Mend that before you rely on this.")
        if self.fit.dof and self.fit.solution.verdicts.doubts[0] & TOO_HIGH:
            flags.append(
                "The model misses the data even with the signal, and the test assumes that it is "
                "right. Mend the model or the errors first."
            )
        return flags


def bounded(parameters: Parameters, ranges: Ranges) -> Parameters:
    """The same parameters, with these bounds on some of the free ones."""
    free = dict(parameters.free)
    for name, (low, high) in ranges.items():
        free[name] = min(max(free[name][0], low), high), low, high
    rest = parameters.tied, parameters.unstarted, parameters.varying, parameters.constraints
    return Parameters(parameters.shapes, free, parameters.fixed, *rest)
