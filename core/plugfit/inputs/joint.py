"""Several objectives minimised together."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..protocols import Objective, OfParameters, Values
from ..registry.lookup import tools
from .capabilities import ObjectiveCapabilities, objective_capabilities
from .element_names import name_and_index


class Member(NamedTuple):
    """One data set of a fit. Its label is empty unless the fit is joint."""

    label: str
    objective: Any  # an Objective, with whatever else it offers
    names: Mapping[str, str]  # the objective's own name -> the fit's, which may be an element

    def own(self, values: Values) -> dict[str, Any]:
        """The fit's values under this objective's own names."""
        return {own: values[name] for own, name in self.names.items()}


class ScatterPrior(NamedTuple):
    """What other data sets tell about one's variance, as if it had that many more residuals."""

    dof: Any = 0.0  # these two are arrays, where it stands for many data sets
    squares: Any = 0.0  # their sum of squares
    are_unequal: bool = False  # whether the data sets' scatters plainly differ


class Renamed(NamedTuple):
    """A tie written in one member's own names."""

    source: Any
    names: Mapping[str, str]


def members_of(objective: Objective) -> Sequence[Member]:
    """The data sets of any objective: one, unless it is joint."""
    if isinstance(objective, Joint):
        return objective.members
    return [Member("", objective, {name: name for name in objective.parameters})]


def with_members(objective: Objective, members: Sequence[Member]) -> Objective:
    """The reverse: a like objective with these data sets."""
    if isinstance(objective, Joint):
        return Joint(members, objective.scatter, objective.scatter_priors)
    return members[0].objective


def offers(objective: Objective) -> ObjectiveCapabilities:
    """What an objective offers beyond its terms."""
    if not isinstance(objective, Addable):  # it may change, so its record is not kept
        return objective_capabilities(objective)
    if (can := objective._can) is None:
        can = vars(objective)["_can"] = objective_capabilities(objective)
    return can


def forget_offers(objective: Objective) -> None:
    """For an objective that the user has kept, and may have changed since its last fit."""
    if isinstance(objective, Addable):
        vars(objective).pop("_can", None)
    for member in objective.members if isinstance(objective, Joint) else ():
        forget_offers(member.objective)
    if isinstance(objective, Penalised):
        forget_offers(objective.objective)


class Addable:
    """Objectives add, to each other and to penalties. Parameters of equal name are then one."""

    _can: ObjectiveCapabilities | None = None

    def __add__(self, other: Any) -> Any:
        return _added(self, other)

    def __radd__(self, other: Any) -> Any:
        return self if isinstance(other, int) and other == 0 else _added(other, self)


def _added(a: Any, b: Any) -> Any:
    if any(isinstance(one, Penalised) or not hasattr(one, "terms") for one in (a, b)):
        return tools["priors.added"](a, b)
    members = enumerate([*members_of(a), *members_of(b)], 1)
    return Joint([member._replace(label=f"data{place}") for place, member in members])


class Penalised(Addable):
    """The base of an objective plus functions, which a fit takes as its keyword `penalty`."""

    objective: Objective
    penalties: Sequence[OfParameters]


class Joint(Addable):
    """The sum of several objectives' costs.

    `scatter` is "pooled" or "separate", or None for `scatter_priors`, by label, to decide.
    """

    def __init__(
        self,
        members: Sequence[Member],
        scatter: str | None = None,
        scatter_priors: Mapping[str, ScatterPrior] | None = None,
    ) -> None:
        self.members, self.scatter = members, scatter
        self.scatter_priors = dict(scatter_priors or {})
        uses = collections.Counter(name for member in members for name in member.names.values())
        # With the shared ones last, the triangular factor stays sparse.
        in_order = sorted(uses, key=lambda name: uses[name] > 1)
        self.parameters = tuple(dict.fromkeys(name_and_index(name)[0] for name in in_order))
        kinds = {member.objective.kind for member in members}
        self.kind = next((kind for kind in ("cost", "deviance") if kind in kinds), "residuals")

    @property
    def can_share_scatter(self) -> bool:
        """Whether several data sets lack stated errors, under least squares or a robust loss."""
        offered = [offers(member.objective) for member in self.members]
        least_squares = sum(bool(can.unknown_scatter) for can in offered)
        return max(least_squares, sum(bool(can.lacks_scale) for can in offered)) > 1

    def terms(self, values: Values) -> Any:
        """Those of all the members, end to end."""
        parts = []
        for member in self.members:
            terms = np.ravel(member.objective.terms(member.own(values)))
            is_squared = member.objective.kind == "residuals" and self.kind != "residuals"
            parts.append(np.abs(terms) ** 2 if is_squared else terms)
        return np.concatenate(parts)
