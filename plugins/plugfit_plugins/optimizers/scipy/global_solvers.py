"""Run SciPy's global solvers, with an effort that leaves some of the budget for polishing.

Each has its own way to take a budget, a start and a generator, and so its own function here.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..shared.natural_units import ScaledProblem
from .arguments import minimize_arguments, scaled_bounds, scaled_constraints
from .constraints import Constraint
from .methods import default_method

_SHARE_OF_BUDGET, _MOST_PER_PARAMETER = 0.7, 10_000  # the evaluations that a solver may plan on


class _Task(NamedTuple):
    """What a solver is given."""

    solver: Callable[..., Any]  # the function of scipy.optimize
    scaled: ScaledProblem
    constraints: list[Constraint]
    options: dict[str, Any]  # the user's, which override those chosen here
    effort: int  # evaluations
    rng: np.random.Generator

    def cost(self, z: Floats) -> float:
        """Unlike `ScaledProblem.cost`, it is inf where the model fails."""
        return self.scaled.costs(np.array(z, float, ndmin=2)).item()

    def solve_in_box(self, cost: Callable[[Floats], object], settings: dict[str, Any]) -> Floats:
        """The scaled best point of a solver that takes the cost and then the bounds."""
        return self.solver(cost, scaled_bounds(self.scaled), **settings | self.options).x


def search_globally(
    problem: pf.Problem,
    method: str,
    options: dict[str, Any],
    constraints: list[Constraint],
    rng: np.random.Generator,
) -> Floats:
    """The best point that the global solver of this name finds."""
    from scipy import optimize

    solver, scaled = getattr(optimize, method), ScaledProblem(problem)
    for name in options.keys() - (known := inspect.signature(solver).parameters):
        raise pf.InputError(f"{method} has no option {name!r}. {pf.suggest(name, known)}")
    most = _MOST_PER_PARAMETER * len(problem.names)
    effort = int(min(_SHARE_OF_BUDGET * problem.remaining, most))
    # SciPy takes only a true Generator, and this one shares the stream of any stand-in for one.
    generator = np.random.Generator(rng.bit_generator)
    best = _SOLVERS[method](_Task(solver, scaled, constraints, options, effort, generator))
    return problem.start if best is None else scaled.x(best)


def _differential_evolution(task: _Task) -> Floats:
    scaled = task.scaled
    generation = task.options.get("popsize", 15) * len(scaled.origin)
    settings = {
        "x0": scaled.origin,
        "polish": False,
        "rng": task.rng,
        "constraints": scaled_constraints(scaled, task.constraints),
        "maxiter": max(task.effort // generation - 1, 1),
        "tol": 0,  # its relative test depends on the cost's offset
        "atol": 1e-6,
    }
    if task.constraints or task.options.keys() & {"updating", "workers", "polish"}:
        return task.solve_in_box(task.cost, settings)
    settings |= {"vectorized": True, "updating": "deferred"}
    return task.solve_in_box(lambda z: scaled.costs(z.T), settings)


def _brute(task: _Task) -> Floats:
    scaled, k = task.scaled, len(task.scaled.origin)
    side = min(max(int(task.effort ** (1 / k)), 2), 1000)
    settings: dict[str, Any] = {"Ns": side, "finish": None} | task.options
    if settings["Ns"] ** k > scaled.problem.remaining:
        raise pf.InputError(
            f"brute would need {settings['Ns']}^{k} points, more than the budget. "
            'Lower Ns, raise max_evaluations, or use "multistart".'
        )
    ranges = list(zip(scaled.lower, scaled.upper, strict=True))
    return np.ravel(task.solver(task.cost, ranges, **settings))


def _basinhopping(task: _Task) -> Floats:
    scaled = task.scaled
    local = minimize_arguments(default_method(bool(task.constraints)), scaled, task.constraints)
    # A third of the bounds' width, or ten natural steps where they are open.
    hops = np.nan_to_num((scaled.upper - scaled.lower) / 3, posinf=10).clip(max=1000)
    settings = {
        "minimizer_kwargs": local,
        "stepsize": np.median(hops),
        "rng": task.rng,
        "callback": lambda *_: scaled.problem.remaining < 0.4 * task.effort,  # True stops it
    }
    return task.solver(local.pop("fun"), scaled.origin, **settings | task.options).x


def _shgo(task: _Task) -> Floats | None:
    constraints = scaled_constraints(task.scaled, task.constraints)
    settings = {"constraints": constraints or None, "sampling_method": "sobol", "n": 256}
    return task.solve_in_box(task.scaled.cost, settings)


def _direct(task: _Task) -> Floats:
    return task.solve_in_box(task.cost, {"maxfun": task.effort})


def _dual_annealing(task: _Task) -> Floats:
    settings = {"maxfun": task.effort, "x0": task.scaled.origin, "rng": task.rng}
    return task.solve_in_box(task.cost, settings)


_SOLVERS: dict[str, Callable[[_Task], Floats | None]] = {
    "basinhopping": _basinhopping,
    "brute": _brute,
    "differential_evolution": _differential_evolution,
    "direct": _direct,
    "dual_annealing": _dual_annealing,
    "shgo": _shgo,
}
