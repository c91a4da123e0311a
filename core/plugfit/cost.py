"""The whole cost of a fit: its data sets, penalties and priors behind one evaluator."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import valleys
from .engine import FIRST_SET, Compiled, Evaluator, Sum, Summand, natural_steps
from .engine.jit import Floats, Ints
from .engine.triangles import factorize
from .joint import Joint, ScatterPrior, members_of
from .objective import has_unknown_scatter
from .parameters import Parameters
from .part import Part
from .priors import Prior
from .protocols import Values

Batches = Sequence[Mapping[str, Any]]  # for each objective, what `Part` takes as batches
_AGREEMENT = 1e-9


class _Penalty:
    kind = "deviance"

    def __init__(self, objective: Any) -> None:
        self._objective, self.parameters = objective, objective.parameters

    def terms(self, values: Values) -> Any:
        return self._objective.penalty(values)


def has_penalty(objective: Any) -> bool:
    """An option may have this name too, but is no function."""
    return callable(getattr(objective, "penalty", None))


class NoiseGroup(NamedTuple):
    """Data sets that have one unknown variance."""

    parts: list[Part]
    prior: ScatterPrior


def _noise_groups(objective: Any, parts: list[Part]) -> list[NoiseGroup]:
    unknown = [part for part in parts if has_unknown_scatter(part.objective)]
    if getattr(objective, "scatter", None) == "pooled" and len(unknown) > 1:
        return [NoiseGroup(unknown, ScatterPrior())]
    priors = objective.scatter_priors if type(objective) is Joint else {}
    return [NoiseGroup([part], priors.get(part.label, ScatterPrior())) for part in unknown]


class Cost:
    """Attributes:
    parts: one for each data set. `extras` are the penalties and priors.
    count: the number of data points; a complex one counts as two.
    scaled: the cost is a sum of squares in units of an unknown variance.
    noise_groups: otherwise, the parts with unknown variances. Each group enters as n ln(RSS/n).
    """

    def __init__(
        self,
        objective: Any,
        parameters: Parameters,
        priors: Mapping[str, Any],
        batches: Batches = (),
        cause: str | None = None,
        needs_errors: bool = True,
    ) -> None:
        self.objective, self.parameters, self.priors, self.batches = (
            objective,
            parameters,
            priors,
            batches,
        )
        self.k, self.kind, self.forced_cause = len(parameters.names), objective.kind, cause
        self.needs_errors = needs_errors
        self.extras: list[Part] = []
        self.noise_groups: list[NoiseGroup] = []
        if type(objective) is not Joint and not priors and not has_penalty(objective):
            self.parts = [part := Part(objective, parameters, batches[0] if batches else {}, cause)]
            self.evaluator: Evaluator = part.evaluator
            self.count, self.scaled = part.evaluator.count, has_unknown_scatter(objective)
            self.has_residuals = part.squared
            return
        members = members_of(objective)
        self.parts = [
            Part(member.objective, parameters, own, cause, member.names, member.label)
            for member, own in zip(members, batches or [{}] * len(members), strict=True)
        ]
        for label, own, names in members:
            if has_penalty(own):
                self.extras.append(Part(_Penalty(own), parameters, {}, cause, names, label))
        for name, distribution in priors.items():
            base = (prior := Prior(name, distribution)).parameters[0]
            self.extras.append(
                Part(prior, parameters, {}, None, {base: base}, f"the prior on {name}")
            )
        self.count, self.scaled = sum(part.evaluator.count for part in self.parts), False
        self.has_residuals = all(part.squared for part in self.parts)
        self.noise_groups = _noise_groups(objective, self.parts)
        known = [part for part in self.parts if not has_unknown_scatter(part.objective)]
        summands = [*map(self._logged, self.noise_groups), *map(self._summand, known + self.extras)]
        self.evaluator = Sum(summands, self.k)

    def __reduce__(self) -> tuple[Any, ...]:
        return _quietly, (
            self.objective,
            self.parameters,
            self.priors,
            self.batches,
            self.forced_cause,
        )

    def places_of(self, part: Part) -> Ints:
        return np.arange(self.k) if part.places is None else part.places

    def _summand(self, part: Part) -> Summand:
        return Summand(part.evaluator, self.places_of(part))

    def _logged(self, group: NoiseGroup) -> Summand:
        summand, *others = summands = [*map(self._summand, group.parts)]
        if others:
            summand = Summand(Sum(summands, self.k), np.arange(self.k))
        count = summand.evaluator.count + group.prior.dof
        return summand._replace(log_count=count, log_offset=group.prior.squares)

    def factorize(
        self, expansions: Floats, points: Floats, sets: Ints, all_points: bool = True
    ) -> valleys.Valleys | None:
        """Put all of the gradient and the positive curvature in the expansions' factors."""
        factorize(expansions, self.pivot_floor)
        if self.kind == "cost" or self.evaluator.squared:  # it has no errors to step by, or no need
            return None
        return valleys.resolve(self, expansions, points, sets, all_points)

    def convex_models(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        """Factors of the whole Hessian, made positive definite."""
        expansions = self.evaluator.expansions(points, sets)
        self.factorize(expansions, points, sets, all_points=False)
        return expansions[:, : self.k + 1].copy()

    @property
    def pivot_floor(self) -> float:
        return 10 * self.evaluator.precision

    @property
    def weakest_pivot(self) -> float:
        """Of the scaled factor. Below it a parameter counts as undetermined."""
        return self.pivot_floor if self.evaluator.squared else 2 * math.sqrt(self.pivot_floor)

    def as_deviance(self, costs: Any) -> Any:
        """Costs as -2 ln L up to a constant: n ln(RSS/n) where the scatter is unknown."""
        return self.count * np.log(costs / self.count + 1e-300) if self.scaled else costs

    @property
    def is_verified(self) -> bool:
        """A structure of tape that has been right before is checked only at the solution."""
        return isinstance(self.evaluator, Compiled) and self.evaluator.program.verified

    def starts_well(self) -> bool:
        """False if a tape is wrong at the start. Raises InputError if the model fails there."""
        start = self.parameters.table[:1]
        value = self.evaluator.costs(start)[0]
        if value == np.inf or not self.is_verified:
            if not self.matches_function(start[0], value):
                return False
            for part in self.parts:
                if isinstance(part.evaluator, Compiled):
                    part.evaluator.program.verified = True
        if value == np.inf:
            for part in (*self.parts, *self.extras):
                if part.evaluator.costs(own := part.own_points(start))[0] == np.inf:
                    raise part.start_error(own[0])
        return True

    def matches_function(
        self, point: Floats, cost: float | None = None, closely: bool = False
    ) -> bool:
        """Whether the tapes give what plain calls give, at the point and if `closely` near it."""
        for part in self.parts:
            if part.cause is None:
                own = point if part.places is None else point[part.places]
                gap, size = part.disagreement(
                    own, cost if part.evaluator is self.evaluator else None
                )
                if closely or not gap <= _AGREEMENT * size:
                    # A cost of almost 0 is mostly rounding, so measure against one nearby. The
                    # rounding of a sum of squares grows with its root.
                    near_gap, near_size = part.disagreement(_nearby(part, own))
                    larger = max(size, near_size)
                    between = math.sqrt(size) * math.sqrt(larger) + part.tolerance * larger
                    between += 0 if part.squared else 1e-2 * larger  # a sum may cancel to 0
                    if not (
                        near_gap <= part.tolerance * larger and gap <= part.tolerance * between
                    ):
                        return False
        return True

    def thinned(self) -> "Cost | None":
        if self.evaluator is not self.parts[0].evaluator or not (sample := self.parts[0].sample):
            return None
        thin = object.__new__(Cost)
        thin.__dict__.update(self.__dict__, objective=sample.objective, parts=[sample])
        thin.evaluator, thin.count = sample.evaluator, sample.evaluator.count
        return thin


def _quietly(*arguments: Any) -> Cost:
    with np.errstate(all="ignore"):
        return Cost(*arguments)


def _nearby(part: Part, point: Floats) -> Floats:
    costs, (_, lower, upper) = part.evaluator.costs, part.parameters.table
    steps = natural_steps(costs, point, costs(point[None])[0], lower, upper, 0.0)[0]
    steps = np.maximum(steps, 1e-3 * np.abs(point - part.parameters.start))
    return np.clip(point + 0.37 * np.where(point + steps <= upper, steps, -steps), lower, upper)
