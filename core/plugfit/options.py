"""The keywords that all the entry functions take: checked, and turned into what a fit needs."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any, TypedDict

import numpy as np

from .data import Data
from .errors import InputError, suggest
from .first_start import with_finite_start
from .joint import Joint, members_of
from .ledger import Progress
from .model import as_model
from .model_input import check_whole_x, is_special, with_columns_kept
from .objective import DataObjective, checked_objective, refuse_unused
from .parameters import Parameters
from .pooling import can_pool
from .priors import check_priors
from .registry import objectives
from .settings import as_mapping, build_parameters, plain_parameters, start_by_name
from .strategy import stages_of
from .units import NO_UNITS, require_like_units, with_plain_parameters


class Options(TypedDict, total=False):
    """The keywords that every entry function takes; `minimize` describes them."""

    start: Any
    bounds: Any
    fixed: Mapping[str, Any] | None
    tied: Mapping[str, Any] | None
    priors: Mapping[str, Any] | None
    scatter: str | None
    optimizer: Any
    max_evaluations: int | None
    callback: Callable[[Progress], Any] | None
    seed: Any
    keep_path: bool
    engine: str
    workers: int | None


_OPTIONS = frozenset(Options.__annotations__)
_ROLES = frozenset(("fixed", "tied", "priors"))
_RUN_OPTIONS = _OPTIONS - _ROLES - {"start", "bounds", "scatter"}
_RENAMED = {"p0": "start", "x0": "start", "method": "optimizer", "maxfev": "max_evaluations"}


def objective_for(spec: Any, model: Any, data: Data) -> Any:
    if spec is None:
        spec = "chi2" if data.sigma_x is None else "xy"
    elif not isinstance(spec, str | Mapping | type):
        raise InputError(
            "objective must be a name, a dict or a class. Pass a built one to minimize."
        )
    objective = objectives.create(spec, as_model(model, data.model_x), data)
    if not isinstance(objective, DataObjective):
        refuse_unused(objective, data, getattr(objective, "uses", set(data.given) - {"edges"}))
    return objective


def prepared(objective: Any, options: Any) -> tuple[Any, Parameters, Mapping[str, Any]]:
    """The checked objective, parameters and priors."""
    objective, parameters, priors = _checked(objective, options)
    if is_special(objective):
        values = parameters.values(parameters.start)
        objective = with_columns_kept(objective, values)
        check_whole_x(objective, values)
    if parameters.unstarted and hasattr(members_of(objective)[0].objective, "model"):
        parameters = with_finite_start(objective, parameters)
    return objective, parameters, priors


def in_data_units(objective: Any, options: Any) -> Any:
    """The options with any quantities as plain numbers, in the units of the objective's data."""
    if type(objective) is not Joint:
        units = getattr(getattr(objective, "data", None), "units", NO_UNITS)
        return options if units is NO_UNITS else with_plain_parameters(options, [units])
    labelled = {
        member.label: getattr(getattr(member.objective, "data", None), "units", NO_UNITS)
        for member in objective.members
    }
    if len(objective.parameters) < sum(len(member.names) for member in objective.members):
        require_like_units(labelled)
    return with_plain_parameters(options, list(labelled.values()))


def _checked(objective: Any, options: Any) -> tuple[Any, Parameters, Mapping[str, Any]]:
    if not options.keys() <= _OPTIONS:
        name = min(options.keys() - _OPTIONS)
        hint = suggest(name, sorted(_OPTIONS))
        if name in _RENAMED:
            hint = f"It is called {_RENAMED[name]!r} here."
        raise InputError(f"There is no argument {name!r}. {hint}")
    get = options.get
    objective, start = checked_objective(objective, options), get("start")
    if get("scatter") is not None:
        objective = _with_scatter(objective, options["scatter"])
    if type(start) is dict:
        if _ROLES.isdisjoint(options):
            if plain := plain_parameters(objective, start, get("bounds")):
                return objective, plain, {}
    else:
        signature = getattr(getattr(objective, "model", None), "signature", None)
        start = start_by_name(start, objective.parameters, getattr(signature, "starred", None))
    if priors := as_mapping("priors", get("priors")):
        check_priors(priors, objective)
    roles = {role: as_mapping(role, get(role)) for role in ("bounds", "fixed", "tied")}
    return (
        objective,
        build_parameters(objective, {"start": start, **roles, "priors": priors}),
        priors,
    )


def _with_scatter(objective: Any, scatter: Any) -> Joint:
    if scatter not in (choices := ("pooled", "separate")):
        raise InputError(f"scatter is {scatter!r}. {suggest(scatter, choices)}")
    if type(objective) is not Joint or not can_pool(objective):
        raise InputError(
            "scatter says how several data sets without sigma share their scatter, and this fit "
            "has no two such. Leave it out."
        )
    return Joint(objective.members, scatter)


def checked_run_options(options: Any) -> tuple[Any, str | None]:
    """The strategy, and the cause of not compiling if the user asked for that."""
    if _RUN_OPTIONS.isdisjoint(options):
        return "auto", None
    budget, callback = options.get("max_evaluations"), options.get("callback")
    if budget is not None and not (isinstance(budget, numbers.Real) and float(budget) >= 1):
        raise InputError(f"max_evaluations is {budget!r}. Give a number of at least 1.")
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {callback!r}.")
    check_seed(options.get("seed"))
    check_workers(options.get("workers"))
    if (engine := options.get("engine", "auto")) not in ("auto", "python"):
        raise InputError(f"engine is {engine!r}. {suggest(engine, ['auto', 'python'])}")
    return stages_of(options.get("optimizer", "auto")), "as asked" if engine == "python" else None


def check_seed(seed: Any) -> None:
    is_whole = isinstance(seed, int | np.integer) and seed >= 0
    is_source = isinstance(seed, np.random.Generator | np.random.SeedSequence)
    if not (seed is None or is_whole or is_source):
        raise InputError(f"seed is {seed!r}. Give a whole number from 0 up, or a NumPy Generator.")


def check_workers(workers: Any) -> None:
    is_count = isinstance(workers, int | np.integer) and (workers > 0 or workers == -1)
    if not (workers is None or is_count):
        raise InputError(
            f"workers is {workers!r}. Give a whole number from 1 up, or -1 for all cores."
        )
