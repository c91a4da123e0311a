"""Quantities derived from the parameters: the user's own, and those that a model offers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .joint import Member
from .parameters import Expression
from .propagation import ONE_SIGMA, Estimate, propagated
from .protocols import Values

if TYPE_CHECKING:
    from .result import Result


def offered(members: Sequence[Member], values: Values) -> dict[str, Callable[[Values], Any]]:
    """The quantities that the models offer, by name, each as a function of the parameters."""
    found: dict[str, Callable[[Values], Any]] = {}
    for member in members:
        if hasattr(getattr(member.objective, "model", None), "derived"):
            with np.errstate(all="ignore"):
                for name in _offer(member, values):
                    label = f"{member.label}_{name}" if member.label else name
                    found[label] = functools.partial(_offered_one, member, name)
    return found


def _offer(member: Member, values: Values) -> Values:
    model = member.objective.model
    return model.derived(**{name: values[member.names[name]] for name in model.parameters})


def _offered_one(member: Member, name: str, values: Values) -> Any:
    return _offer(member, values)[name]


def expression_of(function: Any, values: Values, quantities: Values) -> Expression:
    """A formula or function of the parameters and of the quantities that the models offer."""
    extras = {name: f for name, f in quantities.items() if name not in values}
    inner = Expression.of(function, [*values, *extras], "The derived quantity", extras)
    used = {name: extras[name] for name in inner.names if name in extras}

    def widened(values: Values) -> Any:
        return inner.function({**values, **{name: f(values) for name, f in used.items()}})

    return Expression(function, tuple(values), widened) if used else inner


def derive(result: Result, function: Any, level: float) -> Estimate:
    expression = expression_of(function, result.values, result.offered)
    return propagated(result, expression.function).estimate(level)


def estimates(result: Result) -> dict[str, Estimate]:
    """Each quantity that the models offer, at the fit."""
    return {
        name: propagated(result, function).estimate(ONE_SIGMA)
        for name, function in result.offered.items()
    }
