"""The interval of a parameter or derived quantity, from its standard error.

It is symmetric in the value; or in its logarithm, if the model has that name `log_scaled`.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import ModelCapabilities, members_of, model_of, name_and_index
from plugfit.results import Propagated, Quantity, by_element, plain


def log_scaled(objective: pf.Objective) -> tuple[str, ...]:
    """What its models have `log_scaled`, under the names that the fit gives them."""
    found = []
    for label, own, names in members_of(objective):
        for name in ModelCapabilities(model_of(own)).log_scaled:
            as_derived = f"{label}_{name}" if label else name
            found.append(name_and_index(names[name])[0] if name in names else as_derived)
    return tuple(dict.fromkeys(found))


def end_on_log_scale(value: Any, end: Any) -> Any:
    """Where a symmetric interval's end moves to. It stays if the value has no logarithm."""
    with np.errstate(all="ignore"):
        return np.where(value > 0, value * np.exp(np.divide(end - value, value)), end)


def from_logarithm(logged: pf.Estimate) -> pf.Estimate:
    """A quantity's estimate from that of its natural logarithm."""
    with np.errstate(all="ignore"):
        value, low, high = (plain(np.exp(own)) for own in (logged.value, *logged))
        return pf.Estimate(value, value * logged.error, low, high, logged.level)


def _logarithm(quantity: Quantity, values: pf.Values) -> Any:
    return np.log(quantity(values))


def _of_offered(result: pf.Result, name: str, quantity: Quantity, level: float) -> pf.Estimate:
    if name not in result.log_scaled:
        return result.propagate(quantity).estimate(level)
    return from_logarithm(result.propagate(functools.partial(_logarithm, quantity)).estimate(level))


def derived(result: pf.Result) -> dict[str, pf.Estimate]:
    """For `Result.derived`."""
    return {n: _of_offered(result, n, f, pf.ONE_SIGMA) for n, f in result.offered.items()}


def _of_parameter(result: pf.Result, name: str) -> Propagated | None:
    """For a parameter or one of its elements; None if there is no such."""
    values, errors, own = result.values, result.errors, name_and_index(name)[0]
    if own not in values:
        return None
    found = {"value": values[own], "error": errors[own]}
    if name in result.names:
        found["dof"] = np.full(np.shape(values[own]), result.interval_dofs[result.place(name)])
    else:
        found["dof"] = result.propagate(operator.itemgetter(own)).dof
    if name != own:
        found = {key: by_element({own: whole}).get(name) for key, whole in found.items()}
    return None if found["value"] is None else Propagated(**found)


def interval(result: pf.Result, name: str, level: float) -> pf.Estimate:
    """For `Result.interval`."""
    if (found := _of_parameter(result, name)) is None:
        if quantity := result.offered.get(name):
            return _of_offered(result, name, quantity, level)
        if (saved := result.derived.get(name)) is None:
            choices = [*dict.fromkeys([*result.values, *result.names]), *result.derived]
            raise pf.InputError(f"There is no parameter {name!r}. {pf.suggest(name, choices)}")
        found = Propagated(saved.value, saved.error, result.interval_dofs.min())  # it has no model
    return on_own_scale(result, name, found.estimate(level))


def on_own_scale(fit: pf.Result | pf.Fits, name: str, symmetric: pf.Estimate) -> pf.Estimate:
    """The interval on the scale that the model asks for under this name."""
    if name_and_index(name)[0] not in fit.log_scaled:
        return symmetric
    low, high = (plain(end_on_log_scale(symmetric.value, end)) for end in symmetric)
    return attrs.evolve(symmetric, low=low, high=high)


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "intervals.derived": derived,
        "intervals.interval": interval,
        "intervals.log_scaled": log_scaled,
    }
