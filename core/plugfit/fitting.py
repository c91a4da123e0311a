"""The entry functions for one fit: `fit`, `fit_joint` and `minimize`."""

import warnings
from collections.abc import Collection, Mapping
from typing import Any, Unpack

import numpy as np

from . import routine
from .data import Data
from .errors import FitWarning, InputError, suggest
from .joint import Joint, Member
from .model import as_model
from .objective import FunctionObjective, checked_objective, named_in
from .options import Options, objective_for
from .result import Result
from .settings import as_mapping, start_by_name
from .solving import fitted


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
    mask: Any = None,
    ranges: Any = None,
    nan_policy: str = "raise",
    **options: Unpack[Options],
) -> Result:
    """Fit a model to data.

    Args:
        model: a function `f(x, a, b, ...)`, a formula such as "a*exp(-x/tau)", the name of a
            registered model, or a Model.
        x, y, sigma, sigma_x, rho, covariance, support, mask, ranges, nan_policy: as for `Data`; or
            x is one. Stated errors are absolute; without them the scatter is estimated.
        objective: a name, perhaps with options. "chi2" by default, or "xy" with `sigma_x`.
        options: start, bounds, fixed, tied, priors, optimizer and the rest, as for `minimize`.
    """
    if type(x) is not Data:
        data = Data(
            x,
            y,
            sigma,
            sigma_x=sigma_x,
            rho=rho,
            covariance=covariance,
            support=support,
            mask=mask,
            ranges=ranges,
            nan_policy=nan_policy,
        )
    elif nan_policy == "raise" and all(
        given is None for given in (y, sigma, sigma_x, rho, covariance, support, mask, ranges)
    ):
        data = x
    else:
        raise InputError("x is a plugfit.Data, so y, sigma and the like belong inside it.")
    if (result := routine.repeated(model, objective, data, options)) is None:
        result = _warned(fitted(objective_for(objective, model, data), options))
        routine.keep(model, objective, options, result)
    return result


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

    Data sets without sigma share their scatter as far as their residuals agree. `scatter="pooled"`
    gives them one for all, and `scatter="separate"` one each.
    """
    if not isinstance(datasets, Mapping) or not datasets:
        raise InputError('datasets must be a dict such as {"run1": plugfit.Data(x, y, sigma)}.')
    for label, data in datasets.items():
        if not isinstance(data, Data):
            raise InputError(
                f"datasets[{label!r}] must be a plugfit.Data, not {type(data).__name__}."
            )
    shared = [shared] if isinstance(shared, str) else list(shared)
    if set(shared) & set(getattr(as_model(model), "measured_at_origin", ())):
        first = next(iter(datasets.values()))
        model = as_model(model, first.model_x)  # a shared amplitude must refer to one origin
    members = []
    for label, data in datasets.items():
        own = checked_objective(objective_for(objective, model, data), options)
        names = {name: name if name in shared else f"{label}_{name}" for name in own.parameters}
        members.append(Member(str(label), own, names))
    joint = Joint(members)
    _check_shared(joint, shared)
    if "start" in options:
        options["start"] = start_by_name(options["start"], members[0].names, None)
    spread: Any = {
        role: joint.spread(role, as_mapping(role, options[role]))
        for role in ("start", "bounds", "fixed", "tied", "priors")
        if role in options
    }
    return _warned(fitted(joint, {**options, **spread}))


def _check_shared(joint: Joint, shared: Collection[str]) -> None:
    known = joint.members[0].names
    for name in shared:
        if name not in known:
            raise InputError(
                f"shared names {name!r}, which is no parameter. {suggest(name, known)}"
            )
    unshared = sum(len(member.names.keys() - shared) for member in joint.members)
    if len(joint.parameters) != len(set(shared)) + unshared:
        raise InputError("Two parameters get the same <label>_<name>. Rename a data set.")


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
        scatter: for a sum of objectives without sigma, as for `fit_joint`.
        optimizer: a name, a dict of name and options, an instance, or a list to run in turn.
        max_evaluations: the budget; 50,000·(k + 1) by default.
        callback: called with a `Progress` at each improvement. Return True to stop.
        seed: for optimizers that use random numbers.
        keep_path: keep the successive best points in `Result.path`.
        engine: "python" to call the function as it is, without trying to compile it.
        workers: processes for the populations and starts of a slow Python function.
    """
    if hasattr(objective, "terms") and not isinstance(objective, type):
        if kind is not None:
            raise InputError("kind is for plain functions; an objective states its own.")
    elif not callable(objective) or isinstance(objective, type):
        raise InputError(f"minimize takes an objective or a function, not {objective!r}.")
    elif (start := options.get("start")) is None or isinstance(start, Mapping):
        objective = FunctionObjective(objective, kind or "cost", named_in(options))
    else:
        objective = FunctionObjective(objective, kind or "cost", None)
        bounds = options.get("bounds")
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
