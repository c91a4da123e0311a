"""Run optimizers: refuse what one cannot take, chain them, and check what they return."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError, PluginError, listed
from ..inputs.capabilities import OptimizerCapabilities
from ..inputs.options import Strategy
from ..kernels import Floats, In2, kernel
from ..protocols import Optimizer
from ..registry.lookup import optimizers
from .run_state import LazyGenerator, RunState, StopRun

if TYPE_CHECKING:
    from .problem import Problem

_ROUNDING = 1e-12  # of a bound: an optimizer that scales its variables may overstep by this


def stages_of(strategy: Strategy) -> list[Optimizer[Problem]]:
    """The optimizers that the keyword `optimizer` names, in order."""
    if not isinstance(strategy, (list, tuple)):
        return [optimizers.create(strategy)]
    if not strategy:
        raise InputError('optimizer is an empty list. Name at least one, such as "auto".')
    return [stage for item in strategy for stage in stages_of(item)]


def _refuse_unsuited(problem: Problem, stage: Optimizer[Problem], needs: Collection[str]) -> None:
    fault = None
    if not problem.has_residuals and ("residuals" in needs or "linear" in needs):
        fault = (
            'needs residuals, and this cost is no sum of squares. Use "bfgs", "newton" or "auto"'
        )
    elif "linear" in needs and problem.compiled and len(problem.linear) < len(problem.names):
        curved = (name for j, name in enumerate(problem.names) if j not in problem.linear)
        fault = (
            "needs a model that is linear in its parameters, "
            f'unlike this one in {listed(curved)}. Use "lm"'
        )
    elif "bounds" in needs and not np.isfinite(widths := problem.upper - problem.lower).all():
        names = listed(np.array(problem.names)[~np.isfinite(widths)])
        fault = (
            f'needs finite bounds, and those of {names} are open. Give them, or use "multistart"'
        )
    if fault:
        raise InputError(f"The optimizer {optimizers.label(stage)!r} {fault}.")


def run_strategy(problem: Problem, run: RunState, strategy: Strategy, rng: Any) -> Floats:
    """Each optimizer in turn, from where the last one ended."""
    first, *later = stages_of(strategy)
    for stage in later:  # before any time is spent
        _refuse_unsuited(problem, stage, OptimizerCapabilities(stage).needs)
    points = _run_stage(problem, run, first, rng)
    for stage in later:
        points = _run_stage(problem.restart(points, np.arange(len(points))), run, stage, rng)
    return points


def _run_stage(problem: Problem, run: RunState, stage: Optimizer[Problem], rng: Any) -> Floats:
    can = OptimizerCapabilities(stage)
    if can.needs:
        _refuse_unsuited(problem, stage, can.needs)
    run.ran[type(stage)] = stage
    if type(rng) is LazyGenerator and not can.is_deterministic:
        rng = rng.made()
    starts = problem.starts
    if len(starts) > 1 and not can.minimize_many:
        singles = (problem.restart(start, np.array([row])) for row, start in enumerate(starts))
        return np.vstack([_run_stage(single, run, stage, rng) for single in singles])
    try:
        if len(starts) > 1 and can.minimize_many:
            answer = can.minimize_many(stage, problem, rng)
        else:
            answer = stage.minimize(problem, rng)
    except Exception as error:
        # A library that calls the cost from C turns what that raises into an error of its own.
        if run.stopped:
            raise StopRun from None
        optimizers.blame(stage, run.interruption or error)
    interruption, run.interruption = run.interruption, None
    if isinstance(interruption, KeyboardInterrupt):  # or such a library drops it, and goes on
        raise interruption
    if run.stopped:
        raise StopRun
    return _checked(problem, stage, answer, run.parameters.limits)


@kernel
def _are_finite_and_inside(points: In2, limits: In2) -> bool:
    for item in range(len(points)):
        for j, value in enumerate(points[item]):
            if not (math.isfinite(value) and limits[0, j] <= value <= limits[1, j]):
                return False
    return True


def _checked(problem: Problem, stage: Optimizer[Problem], answer: object, limits: Floats) -> Floats:
    shape = problem.starts.shape
    try:
        points = np.array(answer, float, ndmin=2, order="C")
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.shape == shape and _are_finite_and_inside(points, limits):
        return points
    if points.shape == shape and not np.isfinite(points).all():
        # A search may rightly run off to where the cost is still finite. The verdict flags that.
        is_sound = np.isfinite(problem.costs(points, np.arange(len(points))))
        if np.all(is_sound | np.all(points == problem.starts, axis=1)):
            return points
    fault = f"must return a vector of {shape[1]} finite numbers"
    if points.shape == shape and np.isfinite(points).all():
        inside = np.clip(points, problem.lower, problem.upper)
        if np.allclose(points, inside, rtol=_ROUNDING, atol=0):
            return inside
        fault = "must stay within the bounds"
    raise PluginError(
        f"The optimizer {optimizers.label(stage)!r} {fault}, but returned {answer!r:.300}."
    )
