"""What objectives and their models know about starts and bounds."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ..protocols import Model, Objective, Values
from .capabilities import Defaults, ModelCapabilities
from .joint import Joint, members_of, offers
from .objective import data_of, model_of


def _of_model(objective: Objective) -> ModelCapabilities:
    return ModelCapabilities(model_of(objective))


def defaults_and_bounds(objective: Objective) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of each data set's objective and its model, under the fit's names."""
    defaults, bounds = dict[str, Any](), dict[str, Any]()
    for _, own, names in members_of(objective):
        sources = [(own, offers(own).bounds)]
        if (model := model_of(own)) is not None:
            sources.insert(0, (model, _of_model(own).bounds))
        for source, limits in sources:
            if offered := Defaults(source).defaults:
                defaults |= {names[name]: offered[name] for name in offered if name in names}
            if limits:
                bounds |= {names[name]: limits[name] for name in limits if name in names}
    return defaults, bounds


def can_guess(objective: Objective) -> bool:
    """Whether one objective or its model finds starts from the data."""
    return bool(offers(objective).guess or _of_model(objective).guess)


def guessed(objective: Objective, known: Values) -> Values:
    """Starts from the data, to go with the values that are `known` already."""
    if type(objective) is Joint:
        found: dict[str, list[Any]] = {}
        for member in objective.members:
            own = {own: known[name] for own, name in member.names.items() if name in known}
            for name, value in guessed(member.objective, own).items():
                found.setdefault(member.names[name], []).append(value)
        return {name: np.median(values, axis=0) for name, values in found.items()}
    can, guesses = offers(objective), {}
    if can.guess:
        return can.guess(objective)
    if guess := _of_model(objective).guess:
        guesses = guess(guesser(model_of(objective), known), data_of(objective))
    return can.adjusted(objective, guesses, known) if can.adjusted else guesses


def guesser(model: Model, known: Values) -> Model:
    """The model to ask for guesses."""
    given = ModelCapabilities(model).given
    return given(model, known) if known and given else model


def held_for_scale(
    objective: Objective, values: Values, fixed: Collection[str], bound: Collection[str]
) -> set[str]:
    """A parameter to hold in each data set whose cost is blind to its model's overall size.

    None is needed where the size is set by a fixed value, a tie, a prior or another data set.
    """
    members = members_of(objective)
    blind = [member for member in members if offers(member.objective).relative]
    if not blind:
        return set()
    setters = {*bound, *(name for name in fixed if np.any(values.get(name)))}
    setters.update(*(m.names.values() for m in members if m not in blind))
    held = set()
    for member in blind:
        can = offers(member.objective)
        sizes = {member.names[own] for own in can.relative}
        if can.largest and setters.isdisjoint(sizes):
            held.add(member.names[can.largest(member.objective, member.own(values))])
        setters |= sizes
    return held
