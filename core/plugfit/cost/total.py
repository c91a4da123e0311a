"""The whole cost of a fit: its data sets, penalties and priors behind one evaluator."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..inputs.joint import Joint, Member, ScatterPrior, members_of, offers, with_members
from ..inputs.parameters import Parameters
from ..kernels import Ints
from ..protocols import Objective, Values
from ..registry.lookup import tools
from .engine import AUTOMATIC, EngineChoice
from .part import CostPart
from .sums import EvaluatorSum, Summand
from .terms import Batch, one_set


class FitSpec(NamedTuple):
    """What is to be fitted.

    Attributes:
        priors: distributions by a name or a tuple of names, and the user's penalties by a label.
        batches: for many fits at once, a `Batch` for each member of the objective.
        needs_errors: False for a refit of resampled data, of which only the point is wanted.
        omits: a row of weight 0 is absent altogether, and not merely left out of a resample.
    """

    objective: Objective
    parameters: Parameters
    priors: Values = {}  # noqa: RUF012 - it is only read
    engine: EngineChoice = AUTOMATIC
    batches: Sequence[Batch] = ()
    needs_errors: bool = True
    omits: bool = False

    def for_set(self, index: int) -> "FitSpec":
        """One fit of the batch alone."""
        if not self.batches:
            return self
        members, batches = [], []
        for member, batch in zip(members_of(self.objective), self.batches, strict=True):
            objective, weights = one_set(member.objective, batch, index, self.omits)
            members.append(member._replace(objective=objective))
            batches.append(weights)
        objective, parameters = (
            with_members(self.objective, members),
            self.parameters.for_set(index),
        )
        return self._replace(
            objective=objective, parameters=parameters, batches=batches, omits=False
        )


class NoiseGroup(NamedTuple):
    """Data sets that have one unknown variance."""

    parts: list[CostPart]
    prior: ScatterPrior


class _Penalty:
    kind = "deviance"

    def __init__(self, objective: Any) -> None:
        self._objective, self.parameters = objective, objective.parameters

    def terms(self, values: Values) -> Any:
        return self._objective.penalty(values)


class Cost:
    """The function of k free parameters that a fit minimises. `part` is its only one, ready made.

    Attributes:
        parts: one for each data set. Beside them there may be `penalties` and `priors`.
        count: the number of data points; a complex one counts as two.
        is_bare: it is no likelihood and no sum of squares, so there are no errors.
        scaled: it is a sum of squares in units of an unknown variance.
        noise_groups: otherwise, the parts with unknown variances. Each group enters as n ln(RSS/n).
    """

    penalties: Sequence[CostPart] = ()
    priors: Sequence[CostPart] = ()
    noise_groups: Sequence[NoiseGroup] = ()

    def __init__(self, spec: FitSpec, part: CostPart | None = None) -> None:
        objective, parameters = spec.objective, spec.parameters
        self.spec, self.objective, self.parameters = spec, objective, parameters
        self.k, self.is_bare = len(parameters.names), objective.kind == "cost"
        if part is None and not (
            type(objective) is Joint or spec.priors or offers(objective).penalty
        ):
            batch = spec.batches[0] if spec.batches else None
            part = CostPart.of(objective, parameters, spec.engine, batch)
        self.is_one_part = part is not None
        if part is None:
            self._add_up()
            return
        self.parts, self.evaluator, self.count = [part], part.evaluator, part.evaluator.count
        self.scaled, self.has_residuals = bool(part.can.unknown_scatter), part.terms.squared

    def _add_up(self) -> None:
        spec, members = self.spec, members_of(self.objective)

        def part_of(member: Member, engine: EngineChoice, batch: Batch | None = None) -> CostPart:
            label, objective, names = member
            return CostPart.of(objective, self.parameters, engine, batch, names, label)

        pairs = zip(members, spec.batches or [{}] * len(members), strict=True)
        self.parts = [part_of(member, spec.engine, batch) for member, batch in pairs]
        self.penalties = [
            part_of(member._replace(objective=_Penalty(member.objective)), spec.engine)
            for member in members
            if offers(member.objective).penalty
        ]
        priors = (tools["priors.Prior"](key, spec.priors) for key in spec.priors)
        self.priors = [
            part_of(Member(p.label, p, p.names), spec.engine if p.is_users else AUTOMATIC)
            for p in priors
        ]
        self.count, self.scaled = sum(part.evaluator.count for part in self.parts), False
        self.has_residuals = all(part.terms.squared for part in self.parts)
        self.noise_groups = _noise_groups(self.objective, self.parts)
        known = (part for part in self.all_parts if not part.can.unknown_scatter)
        summands = [*map(self._logged, self.noise_groups), *map(self._summand, known)]
        self.evaluator = EvaluatorSum(summands, self.k)

    def __reduce__(self) -> tuple[Any, ...]:
        return _quietly, (self.spec,)

    def _summand(self, part: CostPart) -> Summand:
        return Summand(part.evaluator, self.places_of(part))

    def _logged(self, group: NoiseGroup) -> Summand:
        summand, *others = summands = [*map(self._summand, group.parts)]
        if others:
            summand = Summand(EvaluatorSum(summands, self.k), np.arange(self.k))
        count = summand.evaluator.count + group.prior.dof
        return summand._replace(log_count=count, log_offset=group.prior.squares)

    def places_of(self, part: CostPart) -> Ints:
        """Where a part's free parameters lie among all."""
        return np.arange(self.k) if part.places is None else part.places

    @property
    def all_parts(self) -> list[CostPart]:
        """The data sets, then the penalties and the priors."""
        return [*self.parts, *self.penalties, *self.priors]

    @property
    def engine(self) -> EngineChoice:
        """The Python engine if any part needs it, and otherwise that of the data sets."""
        choices = [part.engine for part in self.all_parts]
        return next((choice for choice in choices if choice.cause), choices[0])

    @property
    def is_robust(self) -> bool:
        """Whether some data set has a loss that is no likelihood."""
        return any(part.can.sandwich for part in self.parts)

    @property
    def pivot_floor(self) -> float:
        """The least pivot of the scaled Hessian that is not rounding."""
        return 10 * self.evaluator.precision

    @property
    def weakest_pivot(self) -> float:
        """Of the scaled factor. Below it a parameter counts as undetermined."""
        floor = self.pivot_floor
        return floor if self.evaluator.squared else 2 * math.sqrt(floor)

    def as_deviance(self, costs: Any) -> Any:
        """Costs as -2 ln L up to a constant: n ln(RSS/n) where the scatter is unknown."""
        return self.count * np.log(costs / self.count + 1e-300) if self.scaled else costs

    def thinned(self) -> "Cost | None":
        """A large fit's cost on a sample of its rows; or None."""
        if not self.is_one_part or not (sample := self.parts[0].sample()):
            return None
        return Cost(self.spec._replace(objective=sample.objective), sample)


def _noise_groups(objective: Objective, parts: list[CostPart]) -> list[NoiseGroup]:
    unknown = [part for part in parts if part.can.unknown_scatter]
    if type(objective) is Joint and objective.scatter == "pooled" and len(unknown) > 1:
        return [NoiseGroup(unknown, ScatterPrior())]
    priors = objective.scatter_priors if type(objective) is Joint else {}
    return [NoiseGroup([part], priors.get(part.terms.label, ScatterPrior())) for part in unknown]


def _quietly(spec: FitSpec) -> Cost:
    with np.errstate(all="ignore"):
        return Cost(spec)
