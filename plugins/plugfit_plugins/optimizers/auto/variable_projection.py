"""Rough descents from many poor starts at once, by variable projection (Golub and Pereyra 1973).

At every trial the parameters that enter linearly are solved for, so an amplitude follows a change
of shape over any number of decades. The others take damped Gauss-Newton steps, as factors.
"""

import math

import numpy as np

import plugfit as pf
from plugfit.kernels import (
    Floats,
    In1,
    In2,
    Ints,
    Out1,
    Out2,
    Out3,
    borrow,
    copy_factor,
    give_back,
    helper,
    kernel,
)

from ...kit.descent.bounded_step import bounded_step, measure_columns
from ...kit.descent.records import as_records
from ...kit.descent.state import PARAMETER, PARAMETER_SIZE, workspace_in

_LONGEST = 2.0  # a step multiplies a value by at most e to this power
_LINEAR_SCALE = 1e-4  # linear parameters are all but free of the damping
_PRECISION = 1e-14  # of compiled derivatives
_RELEASES = 3  # solutions of one model, to settle which bounds bind
_GROWTH, _SHRINKAGE = 3, 0.25  # the next radius, in lengths of a step that succeeded or failed


def _linear_mask(problem: pf.Problem) -> Floats:
    """1 for each parameter that enters linearly, and 0 for the others."""
    mask = np.zeros(len(problem.names))
    mask[list(problem.linear)] = 1
    return mask


def projected(problem: pf.Problem, points: Floats, rows: Ints) -> Floats:
    """The points, with the best values for their linear parameters."""
    if not problem.linear:
        return points
    is_linear = _linear_mask(problem)
    # From zero, since a curve that is far too large would leave no digits of the data.
    points = np.where(is_linear, np.clip(0.0, problem.lower, problem.upper), points)
    _solve_linear(problem.quadratics(points, rows), points, is_linear, problem.limits[0])
    return points


class ProjectedDescents:
    """Each point, with its row of the problem's starts, its quadratic model and its step limit."""

    def __init__(self, problem: pf.Problem, points: Floats, rows: Ints) -> None:
        self._problem, self._is_linear = problem, _linear_mask(problem)
        self.points, self.rows = points, rows
        self._models = problem.quadratics(points, rows)
        self._radii = np.full(len(points), math.inf)

    @property
    def costs(self) -> Floats:
        """At each point; inf where the model fails."""
        return np.where(np.isfinite(costs := self._models[:, -1, -1]), costs, math.inf)

    def keep(self, chosen: Ints) -> None:
        """Drop all but these descents."""
        self.points, self.rows = self.points[chosen], self.rows[chosen]
        self._models, self._radii = self._models[chosen], self._radii[chosen]

    def advance(self, steps: int) -> None:
        """Make so many trials from each point, and keep those that are lower."""
        problem, is_linear = self._problem, self._is_linear
        trials, lengths = np.empty_like(self.points), np.empty(len(self.points))
        for _ in range(steps):
            _propose(
                self._models,
                self.points,
                self._radii,
                is_linear,
                problem.limits[0],
                trials,
                lengths,
            )
            trials = projected(problem, trials, self.rows)
            models = problem.quadratics(trials, self.rows)
            _keep_better(models, trials, lengths, self._models, self.points, self._radii)


@kernel
def _solve_linear(models: Out3, points: Out2, is_linear: In1, limits: In2) -> None:
    """Move each point's linear parameters to the minimum of its model, within the bounds."""
    k, lower, upper = points.shape[1], limits[0], limits[1]
    memory, records = borrow((3, k + 1, k + 1)), borrow((k * PARAMETER_SIZE,))
    work, parameters = workspace_in(memory), as_records(records, PARAMETER)
    for item in range(len(points)):
        x, model = points[item], models[item]
        # A parameter that one step holds at its bound may be released by the next.
        for _ in range(_RELEASES):
            if not measure_columns(model, parameters):
                break
            for j in range(k):
                p = parameters[j]
                p.low = lower[j] - x[j] if is_linear[j] else 0.0
                p.high = upper[j] - x[j] if is_linear[j] else 0.0
                p.scale, p.may_land = p.norm, True
            bounded_step(model, parameters, math.inf, _PRECISION, 0.0, work)
            is_held = False
            for j in range(k):
                step = parameters[j].step
                x[j] = min(max(x[j] + step, lower[j]), upper[j])
                is_held |= is_linear[j] != 0.0 and not lower[j] < x[j] < upper[j]
                for i in range(j + 1):
                    model[i, k] += model[i, j] * step
            if not is_held:
                break
    give_back(records)
    give_back(memory)


@helper
def _times_factor(value: float, step: float) -> float:
    """Like value + step while the step is short, but it never crosses zero."""
    return value * math.exp(step / value) if value else step


@kernel
def _propose(
    models: Out3,
    points: In2,
    radii: In1,
    is_linear: In1,
    limits: In2,
    trials: Out2,
    lengths: Out1,
) -> None:
    """Write each point's next trial, and the scaled length of the step to it."""
    k, lower, upper = points.shape[1], limits[0], limits[1]
    memory, records = borrow((3, k + 1, k + 1)), borrow((k * PARAMETER_SIZE,))
    work, parameters = workspace_in(memory), as_records(records, PARAMETER)
    for item in range(len(points)):
        x, model, lengths[item] = points[item], models[item], 0.0
        is_finite = measure_columns(model, parameters)
        for j in range(k):
            p = parameters[j]
            reach = _LONGEST * abs(x[j]) if x[j] and not is_linear[j] else math.inf
            p.low, p.high = max(lower[j] - x[j], -reach), min(upper[j] - x[j], reach)
            p.scale = p.norm * (_LINEAR_SCALE if is_linear[j] else 1.0)
            p.may_land, p.step = True, 0.0
        if is_finite and radii[item] > 0.0:
            found = bounded_step(model, parameters, radii[item], _PRECISION, 0.0, work)
            lengths[item] = found.length
        for j in range(k):
            step = parameters[j].step
            is_moving = math.isfinite(step) and not is_linear[j]
            moved = _times_factor(x[j], step) if is_moving else x[j]
            trials[item, j] = min(max(moved, lower[j]), upper[j])
    give_back(records)
    give_back(memory)


@kernel
def _keep_better(
    trial_models: Out3, trials: In2, lengths: In1, models: Out3, points: Out2, radii: Out1
) -> None:
    """Move to each trial that is lower and allow longer steps, or else stay and shorten them."""
    k = points.shape[1]
    for item in range(len(points)):
        if trial_models[item, k, k] < models[item, k, k]:
            copy_factor(trial_models[item], models[item], k)
            for j in range(k):
                points[item, j] = trials[item, j]
            radii[item] = _GROWTH * lengths[item]
        else:
            radii[item] = _SHRINKAGE * lengths[item]
