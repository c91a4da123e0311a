"""A joint fit of data sets with labels, which begin the names of their own parameters."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import plugfit as pf
from plugfit.fitting import fitted
from plugfit.inputs import (
    Joint,
    Member,
    ModelCapabilities,
    Options,
    Renamed,
    as_mapping,
    checked_objective,
    element_name,
    name_and_index,
    objective_for,
    start_by_name,
)

from ..constraints.patterns import matching
from ..inputs.labels import for_each_label, label_text
from .runaway import without_runaway

ROLES = ("start", "bounds", "fixed", "tied", "priors")


def shared_among(shared: Collection[str], known: Collection[str]) -> list[str]:
    """The parameters that these names and patterns mean. Refuses one that means none."""
    for key in shared:
        if not matching(key, known):
            raise pf.InputError(
                f"shared names {key!r}, which is no parameter. {pf.suggest(key, known)} To share "
                "a derived quantity, share what it follows from, or tie it."
            )
    return [name for name in known if any(matching(key, [name]) for key in shared)]


def fit_labelled(
    model: Any,
    objective: Any,
    datasets: Mapping[Any, pf.Data],
    shared: Collection[str],
    options: Options,
) -> pf.Result:
    """The parameters that are not `shared` are named "<label>_<name>"."""
    for label, data in datasets.items():
        if data.fault:
            raise pf.InputError(f"In the data set {label!r}: {data.fault}")
    at_origin = () if model is None else ModelCapabilities(pf.as_model(model)).measured_at_origin
    if any(matching(key, at_origin) for key in shared):
        first = next(iter(datasets.values()))
        model = pf.as_model(model, first.model_x)  # a shared amplitude must refer to one origin
    members: list[Member] = []
    for label, data in zip(map(label_text, datasets), datasets.values(), strict=True):
        own = checked_objective(objective_for(objective, model, data), options)
        if not members:
            shared = shared_among(shared, own.parameters)
        names = {name: name if name in shared else f"{label}_{name}" for name in own.parameters}
        members.append(Member(label, own, names))
    joint = Joint(members)
    unshared = sum(len(member.names.keys() - shared) for member in members)
    if len(joint.parameters) != len(set(shared)) + unshared:
        raise pf.InputError("Two parameters get the same <label>_<name>. Rename a data set.")
    given: dict[str, Any] = dict(options)
    if "start" in given:
        given["start"] = start_by_name(given["start"], members[0].names, None)
    spread: Any = {
        role: _spread(joint, [*datasets], role, as_mapping(role, given[role]))
        for role in ROLES
        if role in given
    }
    options = options | spread

    def fit(scatter: str | None) -> pf.Result:
        return fitted(joint, options if scatter is None else options | {"scatter": scatter})

    return without_runaway(fit, options)


def _spread(joint: Joint, labels: Sequence[Any], role: str, given: pf.Values) -> dict[str, Any]:
    """Let an unshared parameter's plain name stand for each member's own."""
    plain = {own for member in joint.members for own, name in member.names.items() if own != name}
    common = {key: value for key, value in given.items() if name_and_index(key)[0] in plain}
    spread = {}
    for key, same in common.items():
        own, index = name_and_index(key)
        each = for_each_label(role, key, same, labels) or [same] * len(labels)
        for member, value in zip(joint.members, each, strict=True):
            if own in member.names:
                spread[element_name(member.names[own], index)] = (
                    Renamed(value, member.names) if role == "tied" else value
                )
    return spread | {name: value for name, value in given.items() if name not in common}
