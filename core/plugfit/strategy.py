"""Run optimizers: refuse what one cannot take, chain them, and check what they return."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import InputError, PluginError, listed
from .part import FROM_USER
from .registry import optimizers

if TYPE_CHECKING:
    from .engine.jit import Floats
    from .ledger import Ledger
    from .problem import Problem


def is_plugins_fault(error: Exception) -> bool:
    """Whether an error from a plugin is unexplained, and not the user's function's own."""
    is_explained = isinstance(error, InputError | PluginError | MemoryError)
    return not (is_explained or hasattr(error, FROM_USER))


class LazyGenerator:
    """Stands in for a random generator until one is used: making it takes a fifth of a fit."""

    def __init__(self, seed: Any) -> None:
        self._seed = seed

    def made(self) -> np.random.Generator:
        if not isinstance(self._seed, np.random.Generator):
            self._seed = np.random.default_rng(self._seed)
        return self._seed

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # as pickle asks, before there is a seed
            raise AttributeError(name)
        return getattr(self.made(), name)


def stages_of(strategy: Any) -> list[Any]:
    if not isinstance(strategy, (list, tuple)):
        return [optimizers.create(strategy)]
    if not strategy:
        raise InputError('optimizer is an empty list. Name at least one, such as "auto".')
    return [stage for item in strategy for stage in stages_of(item)]


def _refuse_unsuited(problem: Problem, stage: Any, needs: Any) -> None:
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


def run(problem: Problem, ledger: Ledger, strategy: Any, rng: Any) -> Floats:
    stages = stages_of(strategy)
    first, *later = stages
    for stage in stages:
        if needs := getattr(stage, "needs", None):
            _refuse_unsuited(problem, stage, needs)
    points = _run_stage(problem, ledger, first, rng)
    for stage in later:
        points = _run_stage(problem.restart(points, np.arange(len(points))), ledger, stage, rng)
    return points


def _run_stage(problem: Problem, ledger: Ledger, stage: Any, rng: Any) -> Floats:
    ledger.ran[type(stage)] = stage
    is_ours = type(stage).__module__.startswith("plugfit_plugins.")  # their answers need no check
    is_lockstep = hasattr(stage, "minimize_many")
    if type(rng) is LazyGenerator and not (is_ours and is_lockstep):
        rng = rng.made()
    starts = problem.starts
    try:
        if is_lockstep and (is_ours or len(starts) > 1):
            answer = stage.minimize_many(problem, rng)
        elif len(starts) > 1:
            singles = (problem.restart(start, np.array([row])) for row, start in enumerate(starts))
            return np.vstack([_run_stage(single, ledger, stage, rng) for single in singles])
        else:
            answer = stage.minimize(problem, rng)
    except Exception as error:
        if not is_plugins_fault(error):
            raise
        label = optimizers.label(stage)
        raise PluginError(
            f"The optimizer {label!r} raised {type(error).__name__}: {error}"
        ) from error
    return answer.reshape(starts.shape) if is_ours else _checked(problem, stage, answer)


def _checked(problem: Problem, stage: Any, answer: Any) -> Floats:
    shape = problem.starts.shape
    try:
        points = np.array(answer, float, ndmin=2, order="C")
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.shape != shape or not np.isfinite(points).all():
        fault = f"must return a vector of {shape[1]} finite numbers"
    else:
        inside = np.clip(points, problem.lower, problem.upper)
        if np.allclose(points, inside, rtol=1e-12, atol=0):
            return inside
        fault = "must stay within the bounds"
    raise PluginError(
        f"The optimizer {optimizers.label(stage)!r} {fault}, but returned {answer!r:.300}."
    )
