"""The names that a user may write: parameters, derived quantities, and a joint fit's plain ones."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import (
    Expression,
    Joint,
    Member,
    ModelCapabilities,
    Renamed,
    Roles,
    defaults_and_bounds,
    guessed,
    members_of,
    model_of,
)
from plugfit.results import Quantity, offered_by_models

Scope = Mapping[str, str]  # a data set's own name for something -> the fit's


class Names:
    """Of one objective. `stated` values are tried if its models need more than a 1 for each."""

    def __init__(self, objective: pf.Objective, stated: pf.Values) -> None:
        self._objective, self._stated = objective, stated
        self.parameters = dict.fromkeys(objective.parameters)
        self.members, self.is_joint = members_of(objective), type(objective) is Joint

    @cached_property
    def _offered(self) -> list[tuple[Member, dict[str, Quantity]]]:
        members = [m for m in self.members if ModelCapabilities(model_of(m.objective)).derived]
        if not members:
            return []
        values = dict.fromkeys(self.parameters, np.float64(1))
        values |= defaults_and_bounds(self._objective)[0]
        try:
            offered = [offered_by_models([member], values) for member in members]
        except Exception:  # such as for lack of an array
            values |= {**guessed(self._objective, {}), **self._stated}
            offered = [offered_by_models([member], values) for member in members]
        return list(zip(members, offered, strict=True))

    def quantity(self, name: str) -> Quantity:
        """A derived one, as a function of the fit's parameters."""
        return next(own[name] for _, own in self._offered if name in own)

    @cached_property
    def derived(self) -> dict[str, tuple[Member, str]]:
        """Each derived quantity's data set, and its name there. A parameter hides its namesake."""
        return {
            name: (member, name.removeprefix(f"{member.label}_" if member.label else ""))
            for member, own in self._offered
            for name in own
            if name not in self.parameters
        }

    def scopes(self, of_derived: bool) -> list[Scope]:
        """Each data set's names for its parameters, or else for its derived quantities."""
        if not of_derived:
            return [member.names for member in self.members]
        scopes: dict[str, dict[str, str]] = {member.label: {} for member in self.members}
        for name, (member, own) in self.derived.items():
            scopes[member.label][own] = name
        return list(scopes.values())

    @cached_property
    def whole_scopes(self) -> list[Scope]:
        """Each data set's names for both."""
        pairs = zip(self.scopes(True), self.scopes(False), strict=True)
        return [{**derived, **parameters} for derived, parameters in pairs]

    def is_plain_derived(self, name: str) -> bool:
        """Whether it stands for each data set's own derived quantity, in a joint fit."""
        if name in self.parameters or name in self.derived:
            return False
        return any(name == own for _, own in self.derived.values())

    def known(self, roles: Roles) -> list[str]:
        """All that a formula may use. A new name counts if it is given a value."""
        given = (*roles.get("start", ()), *roles.get("fixed", ()), *roles.get("priors", ()))
        return list(dict.fromkeys([*self.parameters, *self.derived, *given]))

    def tie(self, name: str, source: Any, roles: Roles) -> Expression:
        """The right-hand side of a tie, which may use derived names."""
        if isinstance(source, Renamed):
            own = source.names.items()
            scope = next((s for s in self.whole_scopes if own <= s.items()), source.names)
            source = Renamed(source.source, scope)
        unasked: Collection[str] = {*roles["tied"], *self.derived}
        return Expression.of(source, self.known(roles), f"tied[{name!r}]", unasked)
