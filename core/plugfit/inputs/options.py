"""The keywords that all the entry functions take: checked, and turned into what a fit needs."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from ..errors import InputError, suggest
from ..kernels import Floats
from ..protocols import Choice, Objective, OfParameters, Optimizer, Values
from ..registry.lookup import engines, tools
from .capabilities import ModelCapabilities
from .data import Data
from .joint import Joint, Penalised, members_of, offers
from .model import FunctionModel
from .objective import checked_objective, data_of, model_of
from .parameters import Parameters
from .settings import as_mapping, plain_parameters, start_by_name
from .units import NO_UNITS

Seed = int | np.integer[Any] | np.random.Generator | np.random.SeedSequence | None
Strategy = Choice | Optimizer[Any] | Sequence[Any]  # an optimizer, or a list to run in turn


class Options(TypedDict, total=False):
    """Keyword Args:
    start: name -> number or array, or a list in the order of the parameters. Otherwise each
        starts from a guess, its default, or 1.
    bounds: name -> (low, high); None or infinity is open.
    fixed: name -> value.
    tied: name -> a formula or function of other parameters.
    priors: name -> a frozen scipy.stats distribution, whose arguments may be arrays; or an array's
        name, or a tuple of names -> a multivariate_normal.
    penalty: a formula or function of the parameters, or a list of them, added to χ² or -2 ln L.
    constraints: comparisons such as "c1 < c2" or "f1 + f2 == 1". These, and all of the above but
        priors, may name derived quantities such as "area". A key may be a pattern: "*_height".
    scatter: "pooled" or "separate", for several data sets without sigma.
    optimizer: a name, a dict of name and options, an instance, or a list to run in turn.
    max_evaluations: the budget; 50,000·(k + 1) by default.
    callback: called with a `Progress` at each improvement. Return True to stop.
    seed: for optimizers that use random numbers.
    keep_path: keep the successive best points in `Result.path`.
    engine: a name from `plugfit.engines`, such as "python" to call the function as it is.
        "auto" compiles it if that can be done.
    workers: processes for the populations and starts of a slow Python function.
    """

    start: Any
    bounds: Any
    fixed: Values | None
    tied: Values | None
    priors: Mapping[Any, Any] | None
    penalty: OfParameters | Sequence[OfParameters] | None
    constraints: str | Sequence[str] | None
    scatter: str | None
    optimizer: Strategy
    max_evaluations: float | None
    callback: Callable[[Any], bool | None] | None
    seed: Seed
    keep_path: bool
    engine: str
    workers: int | None


_OPTIONS = frozenset(Options.__annotations__)
_ROLES = frozenset(("fixed", "tied", "priors", "penalty", "constraints"))
_OF_PARAMETERS = _ROLES | {"start", "bounds"}
_RENAMED = {"p0": "start", "x0": "start", "method": "optimizer", "maxfev": "max_evaluations"}


def prepared(objective: Objective, options: Options) -> tuple[Objective, Parameters, Values]:
    """The checked objective, parameters and priors."""
    if isinstance(objective, Penalised):
        penalties: Any = [objective.penalties, options.get("penalty")]
        objective, options = objective.objective, {**options, "penalty": penalties}
    if not options.keys() <= _OF_PARAMETERS:
        check_run_options(options)
    for data in (datasets := datasets_of(objective)):
        if data.units is not NO_UNITS:
            options = tools["inputs.in_data_units"](objective, options)
            break
    objective = checked_objective(objective, options)
    if options.get("scatter") is not None:
        objective = with_scatter(objective, options["scatter"])
    priors: Values = {}
    if (parameters := _plain(objective, options)) is None:
        parameters, priors = _parameters(objective, options)
    objective = checked_model_input(objective, parameters, parameters.start)
    if parameters.unstarted and datasets:
        parameters = tools["starts.with_finite_start"](objective, parameters)
    return objective, parameters, priors


def datasets_of(objective: Objective) -> list[Data]:
    """The data of each member that has any."""
    if type(objective) is Joint:
        return [data for member in objective.members for data in datasets_of(member.objective)]
    return [] if (data := data_of(objective)) is None else [data]


def checked_model_input(objective: Objective, parameters: Parameters, point: Floats) -> Objective:
    """With points left out, single columns or errors in x, give the model the x that it needs."""
    for data in datasets_of(objective):
        if data.columns or not data.whole is data.column_x is data.sigma_x is None:
            return tools["inputs.with_whole_x"](objective, parameters.values(point))
    return objective


def _plain(objective: Objective, options: Options) -> Parameters | None:
    """The short way, where nothing but starts and the user's own bounds is given."""
    model, can = model_of(objective), offers(objective)
    if model is None or can.bounds or can.relative or not _ROLES.isdisjoint(options):
        return None
    if type(model) is not FunctionModel and ModelCapabilities(model).bounds:
        return None
    return plain_parameters(objective.parameters, options.get("start"), options.get("bounds"))


def _parameters(objective: Objective, options: Options) -> tuple[Parameters, Values]:
    model = model_of(objective)
    starred = model.signature.starred if type(model) is FunctionModel else None
    start = start_by_name(options.get("start"), objective.parameters, starred)
    roles = {r: as_mapping(r, options.get(r)) for r in ("bounds", "fixed", "tied", "priors")}
    return tools["constraints.build"](objective, roles | {"start": start}, options)


def with_scatter(objective: Objective, scatter: str | None) -> Joint:
    """The joint objective with this value of the keyword, if that makes sense for it."""
    if scatter not in (choices := ("pooled", "separate")):
        raise InputError(f"scatter is {scatter!r}. {suggest(scatter, choices)}")
    if type(objective) is not Joint or not objective.can_share_scatter:
        raise InputError(
            "scatter says how several data sets without sigma share their scatter, and this fit "
            "has no two such. Leave it out."
        )
    return Joint(objective.members, scatter)


def require_likelihood(objective: Objective, user: str) -> None:
    """Refuse a cost that is not -2 ln L, for priors or a sampler."""
    if objective.kind == "cost":
        raise InputError(
            f'{user} need a likelihood. If the function returns -ln L, pass kind="nll".'
        )
    robust = 'a robust loss is none. Use objective="mixture", which models the outliers.'
    for member in members_of(objective):
        if (can := offers(member.objective)).sandwich:
            raise InputError(f"{user} need a likelihood, and {can.no_likelihood or robust}")


def check_run_options(options: Options) -> None:
    """Refuse an unknown keyword, and a budget, callback, seed, engine or workers of no use."""
    for name in sorted(options.keys() - _OPTIONS):
        hint = suggest(name, sorted(_OPTIONS))
        if name in _RENAMED:
            hint = f"It is called {_RENAMED[name]!r} here."
        raise InputError(f"There is no argument {name!r}. {hint}")
    budget, callback = options.get("max_evaluations"), options.get("callback")
    if budget is not None and not (isinstance(budget, numbers.Real) and float(budget) >= 1):
        raise InputError(f"max_evaluations is {budget!r}. Give a number of at least 1.")
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {callback!r}.")
    check_seed(options.get("seed"))
    check_workers(options.get("workers"))
    engine = options.get("engine", "auto")
    if not isinstance(engine, str) or (engine != "auto" and engine not in engines):
        raise InputError(f"engine is {engine!r}. {suggest(engine, ['auto', *engines])}")


def check_seed(seed: object) -> None:
    """Refuse what NumPy cannot make a generator of."""
    if seed is None or (isinstance(seed, int | np.integer) and seed >= 0):
        return
    if not isinstance(seed, np.random.Generator | np.random.SeedSequence):
        raise InputError(f"seed is {seed!r}. Give a whole number from 0 up, or a NumPy Generator.")


def check_workers(workers: object) -> None:
    """Refuse what is no number of processes or threads."""
    if workers is None or (
        isinstance(workers, int | np.integer) and (workers > 0 or workers == -1)
    ):
        return
    raise InputError(f"workers is {workers!r}. Give a whole number from 1 up, or -1 for all cores.")
