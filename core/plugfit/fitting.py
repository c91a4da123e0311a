"""The entry functions for one fit: `fit`, `fit_joint` and `minimize`."""

import numbers
import warnings
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypedDict, Unpack

import numpy as np

from .cost import Batches, Cost
from .curvature import FAILED, UNDETERMINED
from .data import Data
from .errors import FitWarning, InputError, suggest
from .joint import Joint, Member
from .ledger import Halt, Ledger, Progress
from .model import as_model
from .objective import DataObjective, FunctionObjective, checked_objective, named_in, refuse_unused
from .parameters import Parameters
from .priors import check_priors
from .problem import Problem
from .registry import objectives
from .result import Result
from .settings import as_mapping, build_parameters, plain_parameters, start_by_name
from .strategy import LazyGenerator, stages_of

_MOST_REFINEMENTS = 40
_DISAGREES = "its tape did not agree with a plain call"


class Options(TypedDict, total=False):
    """The keywords that every entry function takes; `minimize` describes them."""

    start: Any
    bounds: Any
    fixed: Mapping[str, Any] | None
    tied: Mapping[str, Any] | None
    priors: Mapping[str, Any] | None
    optimizer: Any
    max_evaluations: int | None
    callback: Callable[[Progress], Any] | None
    seed: Any
    keep_path: bool
    engine: str


_OPTIONS = frozenset(Options.__annotations__)
_ROLES = frozenset(("fixed", "tied", "priors"))
_RUN_OPTIONS = _OPTIONS - _ROLES - {"start", "bounds"}
_RENAMED = {"p0": "start", "x0": "start", "method": "optimizer", "maxfev": "max_evaluations"}


def fit(
    model: Any,
    x: Any,
    y: Any = None,
    sigma: Any = None,
    *,
    objective: Any = None,
    sigma_x: Any = None,
    rho: Any = None,
    covariance: Any = None,
    support: Any = None,
    nan_policy: str = "raise",
    **options: Unpack[Options],
) -> Result:
    """Fit a model to data.

    Args:
        model: a function `f(x, a, b, ...)`, a formula such as "a*exp(-x/tau)", the name of a
            registered model, or a Model.
        x, y, sigma, sigma_x, rho, covariance, support, nan_policy: as for `Data`. Stated errors
            are absolute; without them the scatter is estimated from the residuals.
        objective: a name, perhaps with options. "chi2" by default, or "xy" with `sigma_x`.
        options: start, bounds, fixed, tied, priors, optimizer and the rest, as for `minimize`.
    """
    data = Data(
        x,
        y,
        sigma,
        sigma_x=sigma_x,
        rho=rho,
        covariance=covariance,
        support=support,
        nan_policy=nan_policy,
    )
    return _warned(fitted(objective_for(objective, model, data), options))


def objective_for(spec: Any, model: Any, data: Data) -> Any:
    if spec is None:
        spec = "chi2" if data.sigma_x is None else "xy"
    elif not isinstance(spec, str | Mapping | type):
        raise InputError(
            "objective must be a name, a dict or a class. Pass a built one to minimize."
        )
    objective = objectives.create(spec, as_model(model, data.x), data)
    if not isinstance(objective, DataObjective):
        refuse_unused(objective, data, getattr(objective, "uses", set(data.given) - {"edges"}))
    return objective


def fit_joint(
    model: Any,
    datasets: Mapping[str, Data],
    *,
    shared: Collection[str] = (),
    objective: Any = None,
    **options: Unpack[Options],
) -> Result:
    """Fit one model to several data sets at once.

    The parameters in `shared` are common to all. The others are named "<label>_<name>"; in start,
    bounds, fixed, tied and priors the plain name stands for each data set's own.
    """
    if not isinstance(datasets, Mapping) or not datasets:
        raise InputError('datasets must be a dict such as {"run1": plugfit.Data(x, y, sigma)}.')
    shared, members = [shared] if isinstance(shared, str) else list(shared), []
    for label, data in datasets.items():
        if not isinstance(data, Data):
            raise InputError(
                f"datasets[{label!r}] must be a plugfit.Data, not {type(data).__name__}."
            )
        own = checked_objective(objective_for(objective, model, data), options)
        names = {name: name if name in shared else f"{label}_{name}" for name in own.parameters}
        members.append(Member(str(label), own, names))
    for name in shared:
        if name not in (known := members[0].names):
            raise InputError(
                f"shared names {name!r}, which is no parameter. {suggest(name, known)}"
            )
    joint = Joint(members)
    if len(joint.parameters) != len(set(shared)) + sum(
        len(m.names.keys() - shared) for m in members
    ):
        raise InputError("Two parameters get the same <label>_<name>. Rename a data set.")
    spread: Any = {
        role: joint.spread(role, as_mapping(role, options[role]))  # type: ignore[literal-required]
        for role in ("start", "bounds", "fixed", "tied", "priors")
        if role in options
    }
    return _warned(fitted(joint, {**options, **spread}))


def minimize(objective: Any, *, kind: str | None = None, **options: Unpack[Options]) -> Result:
    """Find the parameters that minimise an objective, or any function.

    Args:
        objective: an Objective, or a function. With a dict `start` the function is called by
            keyword; with an array `start` it gets one vector, and `bounds` is a list of pairs.
        kind: what a function returns: "cost" (the default; it has no errors), "nll" for -ln L as
            one number or one term per point, or "residuals" for standardised residuals.

    Keyword Args:
        start: name -> number or array. Otherwise a guess, the default, or 1.
        bounds: name -> (low, high); None or infinity is open.
        fixed: name -> value.
        tied: name -> a formula or function of other parameters.
        priors: name -> a frozen scipy.stats distribution.
        optimizer: a name, a dict of name and options, an instance, or a list to run in turn.
        max_evaluations: the budget; 50,000·(k + 1) by default.
        callback: called with a `Progress` at each improvement. Return True to stop.
        seed: for optimizers that use random numbers.
        keep_path: keep the successive best points in `Result.path`.
        engine: "python" to call the function as it is, without trying to compile it.
    """
    if hasattr(objective, "terms") and not isinstance(objective, type):
        if kind is not None:
            raise InputError("kind is for plain functions; an objective states its own.")
    elif not callable(objective) or isinstance(objective, type):
        raise InputError(f"minimize takes an objective or a function, not {objective!r}.")
    elif (start := options.get("start")) is None or isinstance(start, Mapping):
        objective = FunctionObjective(objective, kind or "cost", named_in(options))
    else:
        objective, bounds = (
            FunctionObjective(objective, kind or "cost", None),
            options.get("bounds"),
        )
        options["start"] = {"x": np.atleast_1d(start)}
        if bounds is not None and not isinstance(bounds, Mapping):
            if hasattr(bounds, "lb"):  # scipy.optimize.Bounds
                bounds = np.stack(np.broadcast_arrays(bounds.lb, bounds.ub, start)[:2], -1)
            options["bounds"] = {"x": bounds}
    return _warned(fitted(objective, options))


def _warned(result: Result) -> Result:
    if not result.ok:
        warnings.warn(" ".join(result.flags), FitWarning, stacklevel=3)
    return result


def prepared(objective: Any, options: Any) -> tuple[Any, Parameters, Mapping[str, Any]]:
    """The checked objective, parameters and priors."""
    if not options.keys() <= _OPTIONS:
        name = min(options.keys() - _OPTIONS)
        hint = (
            f"It is called {_RENAMED[name]!r} here."
            if name in _RENAMED
            else suggest(name, sorted(_OPTIONS))
        )
        raise InputError(f"There is no argument {name!r}. {hint}")
    get = options.get
    objective, start = checked_objective(objective, options), get("start")
    if type(start) is dict:
        if _ROLES.isdisjoint(options) and (
            plain := plain_parameters(objective, start, get("bounds"))
        ):
            return objective, plain, {}
    else:
        signature = getattr(getattr(objective, "model", None), "signature", None)
        start = start_by_name(start, objective.parameters, getattr(signature, "starred", None))
    if priors := as_mapping("priors", get("priors")):
        check_priors(priors, objective)
    bounds, fixed, tied = (as_mapping(role, get(role)) for role in ("bounds", "fixed", "tied"))
    return objective, build_parameters(objective, start, bounds, fixed, tied, priors), priors


def checked_run_options(options: Any) -> tuple[Any, str | None]:
    """The strategy, and the cause of not compiling if the user asked for that."""
    if _RUN_OPTIONS.isdisjoint(options):
        return "auto", None
    budget, callback, seed = (
        options.get("max_evaluations"),
        options.get("callback"),
        options.get("seed"),
    )
    if budget is not None and not (isinstance(budget, numbers.Real) and float(budget) >= 1):
        raise InputError(f"max_evaluations is {budget!r}. Give a number of at least 1.")
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {callback!r}.")
    check_seed(seed)
    if (engine := options.get("engine", "auto")) not in ("auto", "python"):
        raise InputError(f"engine is {engine!r}. {suggest(engine, ['auto', 'python'])}")
    return stages_of(options.get("optimizer", "auto")), "as asked" if engine == "python" else None


def check_seed(seed: Any) -> None:
    is_whole = isinstance(seed, int | np.integer) and seed >= 0
    if not (
        seed is None or is_whole or isinstance(seed, np.random.Generator | np.random.SeedSequence)
    ):
        raise InputError(f"seed is {seed!r}. Give a whole number from 0 up, or a NumPy Generator.")


def fitted(objective: Any, options: Any) -> Result:
    """The work of `minimize`, without the warning."""
    with np.errstate(all="ignore"):
        return solved(*prepared(objective, options), options)


def solved(
    objective: Any,
    parameters: Parameters,
    priors: Mapping[str, Any],
    options: Any,
    weights: Batches = (),
) -> Result:
    strategy, cause = checked_run_options(options)
    result = _attempt(Cost(objective, parameters, priors, weights, cause), strategy, options)
    if result is None:
        result = _attempt(
            Cost(objective, parameters, priors, weights, _DISAGREES), strategy, options
        )
    assert result is not None
    return result


def _attempt(cost: Cost, strategy: Any, options: Any) -> Result | None:
    """The result, or None if a tape turns out not to be the function that it was traced from."""
    parameters, get = cost.parameters, options.get
    if cost.has_residuals and cost.count < cost.k and not cost.priors:
        raise InputError(
            f"{cost.count} data points cannot determine {cost.k} free parameters. Fix some, or add data."
        )
    # The default optimizer gives up at once on a start that fails, so that can be seen afterwards.
    is_deferred = strategy == "auto" and cost.has_residuals and cost.is_verified
    if not is_deferred and not cost.starts_well():
        return None
    budget = get("max_evaluations") or 50_000 * (cost.k + 1)
    ledger = Ledger(parameters, budget, get("callback"), get("keep_path", False))
    problem, rng = Problem(cost, ledger), LazyGenerator(get("seed"))
    try:
        points = problem.run(strategy, rng) if cost.k else problem.starts
        for _ in range(_MOST_REFINEMENTS if hasattr(cost.objective, "refined") else 0):
            if (better := cost.objective.refined(parameters.values(points[0]))) is None:
                break
            ledger.best, ledger.best_cost = points[0], np.inf
            cost = Cost(
                better, parameters.moved(points[0]), cost.priors, cost.batches, cost.forced_cause
            )
            problem = Problem(cost, ledger)
            points = (
                problem.run(strategy if ledger.constraint else "auto", rng) if cost.k else points
            )
    except Halt:
        points = ledger.best[None]
    verdicts = problem.judge(points)
    doubts = verdicts.doubts.item()
    if doubts & FAILED and is_deferred and not cost.starts_well():
        return None
    is_blind = bool(doubts & UNDETERMINED)
    if not cost.matches_function(verdicts.points[0], verdicts.table.item(0, -1, 0), is_blind):
        return None
    return Result(cost, verdicts, ledger, options)
