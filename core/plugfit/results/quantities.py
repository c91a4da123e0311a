"""Quantities by name or formula: a parameter, one of the user's, or one that a model offers."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..inputs.capabilities import ModelCapabilities
from ..inputs.element_names import elements
from ..inputs.expression import Expression
from ..inputs.joint import Member
from ..inputs.objective import model_of
from ..protocols import OfParameters, Values
from .propagation import Quantity


def offered_by_models(members: Sequence[Member], values: Values) -> dict[str, Quantity]:
    """The quantities that the models offer, by name, each as a function of the parameters."""
    found: dict[str, Quantity] = {}
    for member in members:
        if ModelCapabilities(model_of(member.objective)).derived:
            with np.errstate(all="ignore"):
                for name in _offer(member, values):
                    label = f"{member.label}_{name}" if member.label else name
                    found[label] = functools.partial(_offered_one, member, name)
    return found


def _offer(member: Member, values: Values) -> Values:
    model = model_of(member.objective)
    return model.derived(**{name: values[member.names[name]] for name in model.parameters})


def _offered_one(member: Member, name: str, values: Values) -> Any:
    return _offer(member, values)[name]


def expression_of(
    function: OfParameters, values: Values, quantities: Mapping[str, Quantity]
) -> Expression:
    """A formula or function of the parameters and of the quantities that the models offer."""
    extras = {name: f for name, f in quantities.items() if name not in values}
    inner = Expression.of(function, [*values, *extras], "The derived quantity", extras)
    used = {name: extras[name] for name in inner.names if name in extras}

    def widened(values: Values) -> Any:
        return inner.function({**values, **{name: f(values) for name, f in used.items()}})

    return Expression(function, tuple(values), widened) if used else inner


def by_element(by_name: Values, leading: int = 0) -> dict[str, Any]:
    """With array parameters split into c[0], c[1] and so on. The `leading` axes are kept."""
    found: dict[str, Any] = {}
    for name, value in by_name.items():
        shape = np.shape(value)
        names = elements(name, shape[leading:])
        flat = np.reshape(value, (*shape[:leading], len(names)))
        found |= zip(names, np.moveaxis(flat, -1, 0), strict=True)
    return found
