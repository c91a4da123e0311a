"""Ask the objectives themselves what they have against their fits."""

import collections
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..cost.part import CostPart
from ..cost.terms import Function
from ..cost.total import Cost
from ..inputs.joint import members_of, offers
from ..kernels import Floats, Ints
from ..protocols import Bools
from .doubts import AT_BOUND, FAILED, UNDETERMINED
from .verdicts import Verdicts


class Minimum:
    """What `p_values`, `sandwich` and `checks` are shown: m fits of an objective's k parameters.

    Attributes:
        costs: the objective's own cost at each, of shape (m,).
        points: the fitted values of its free parameters, of shape (m, k).
        roots: matrices W of k columns, with WᵀW the covariance of those. A quantity with the
            gradient g has the error |Wg|, which keeps its digits where gᵀCg does not.
        dof: its points less the parameters that they determine.
        weights: of each row in each fit, or 1.
    """

    def __init__(self, part: CostPart, points: Floats, sets: Ints, costs: Floats) -> None:
        self._part, self.points, self._sets = part, part.own_points(points), sets
        self.costs = costs
        self.roots: Floats
        self.dof: Any
        self.weights: Any = self.column("weights") if "weights" in part.terms.batch else 1.0

    def column(self, key: str) -> Floats:
        """Shape (m, n): each fit's own values of an input, such as "y", by its key in a batch."""
        count, batch = len(self.points), self._part.terms.batch
        if key not in batch:
            return vars(self._part.objective.data)[key].reshape(1, -1).repeat(count, axis=0)
        return batch[key][self._sets if len(self._sets) else [0] * count].reshape(count, -1)

    @cached_property
    def covariances(self) -> Floats:
        """Of its parameters, of shape (m, k, k)."""
        return self.roots.mT @ self.roots

    def differentiate(self, function: Function) -> Floats:
        """Shape (m, k + 1, n): the derivatives of function(objective, values), then its values."""
        return self._part.evaluator_of(function).jacobians(self.points, self._sets)

    def evaluate(self, function: Function) -> Floats:
        """Shape (m, n): the values of function(objective, values)."""
        return self._part.evaluator_of(function).terms(self.points, self._sets)


def objections(cost: Cost, verdicts: Verdicts, sets: Ints) -> dict[str, Bools]:
    """For each flag of the checks' and the objectives' own, the fits that have it."""
    raised = [*verdicts.objections.items()]
    if verdicts.part_costs is not None:
        raised += _all_at_once(cost, verdicts, sets)
    # They take plain calls for each fit, and nobody reads the flags of a refit without errors.
    if cost.spec.needs_errors and any(part.can.doubts for part in cost.parts):
        raised += _one_at_a_time(cost, verdicts, sets).items()
    found: dict[str, Bools] = {}
    for sentence, which in raised:
        if np.count_nonzero(which):
            found[sentence] = which | found.get(sentence, False)
    return found


def _all_at_once(cost: Cost, verdicts: Verdicts, sets: Ints) -> Iterator[tuple[str, Bools]]:
    """What the objectives' `irregular` and `checks` say."""
    assert verdicts.part_costs is not None and verdicts.part_dofs is not None
    is_judged = (verdicts.doubts & (FAILED | UNDETERMINED)) == 0
    columns = zip(cost.parts, verdicts.part_costs.T, verdicts.part_dofs.T, strict=True)
    for part, costs, dofs in columns:
        if part.can.irregular and verdicts.known_p_values is not None:
            is_regular = ((verdicts.doubts & AT_BOUND) == 0) & (verdicts.ranks < cost.count)
            yield part.can.irregular, is_judged & is_regular & np.isnan(verdicts.known_p_values)
        if part.can.checks:
            minimum = Minimum(part, verdicts.points, sets, costs)
            minimum.dof, minimum.roots = dofs, part.own_points(verdicts.roots)
            for sentence, which in part.can.checks(part.objective, minimum).items():
                yield sentence, is_judged & which


def _one_at_a_time(cost: Cost, verdicts: Verdicts, sets: Ints) -> dict[str, Bools]:
    """What the objectives' `doubts` say."""
    found: dict[str, Bools] = collections.defaultdict(lambda: np.zeros(len(verdicts.points), bool))
    for fit in np.flatnonzero(~verdicts.doubts & FAILED):
        spec = cost.spec.for_set(sets[fit]) if len(sets) else cost.spec
        values = spec.parameters.values(verdicts.points[fit])
        for member in members_of(spec.objective):
            if doubts := offers(member.objective).doubts:
                for sentence in doubts(member.objective, member.own(values)):
                    found[sentence][fit] = True
    return found
