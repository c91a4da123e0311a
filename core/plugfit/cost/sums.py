"""A cost that is the sum of several evaluators, each over some of the parameters."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..kernels import Floats, Ints, absorb
from ..registry.lookup import tools
from .evaluator import NO_BATCH, Evaluator, Tape, finite_or_inf


class Summand(NamedTuple):
    """One evaluator, and how its cost enters the sum."""

    evaluator: Evaluator
    places: Ints  # of its parameters among all
    log_count: float = 0.0  # if positive, its cost c enters as log_count·ln(c/log_count)
    log_offset: float = 0.0  # is added to c in that logarithm

    def entering(self, costs: Floats) -> tuple[Floats, Floats | float]:
        """What its costs add to the sum, and the derivative of that."""
        if not self.log_count:
            return costs, 1.0
        weights = self.log_count / (costs + self.log_offset + 1e-300)
        return -self.log_count * np.log(weights), weights


class EvaluatorSum(Evaluator):
    """Of k parameters in all."""

    def __init__(self, summands: Sequence[Summand], k: int) -> None:
        self.summands, self._k = summands, k
        members = [summand.evaluator for summand in summands]
        self.squared = all(member.squared for member in members)
        self.smooth = all(member.smooth for member in members)
        self.tolerance = max(member.tolerance for member in members)
        self._inexact = [m for m in members if m.precision > Evaluator.precision or not m.compiled]
        self.count = sum(member.count for member in members)
        self._plain = [member for member in members if not member.compiled]
        self.compiled = not self._plain
        curved = {j for s in summands for j in np.delete(s.places, s.evaluator.linear).tolist()}
        self.linear = tuple(j for j in range(k) if j not in curved) if self.squared else ()

    @property
    def calls(self) -> int:  # type: ignore[override]
        return max((member.calls for member in self._plain), default=0)

    @property
    def precision(self) -> float:  # type: ignore[override]
        return max((member.precision for member in self._inexact), default=Evaluator.precision)

    def sharpen(self) -> bool:
        return any([member.sharpen() for member in self._plain])  # noqa: C419 - all must run

    def tape(self, name: str) -> Tape | None:
        return tools["engines.summed_tape"](self.summands, name)

    def _each(self, points: Floats) -> Iterator[tuple[Summand, Evaluator, Floats]]:
        for summand in self.summands:
            yield summand, summand.evaluator, points.take(summand.places, 1)

    def _root_weights(self, summand: Summand, terms: Floats) -> Floats:
        return np.sqrt(summand.entering(np.square(terms).sum(-1, keepdims=True))[1])

    def terms(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        found = []
        for summand, evaluator, own in self._each(points):
            terms = evaluator.terms(own, sets)
            found.append(terms * self._root_weights(summand, terms))
        return np.hstack(found)

    def jacobians(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        out, start = np.zeros((len(points), self._k + 1, self.count)), 0
        for summand, evaluator, own in self._each(points):
            rows = evaluator.jacobians(own, sets)
            span = slice(start, start := start + rows.shape[2])
            out[:, [*summand.places, -1], span] = rows * self._root_weights(summand, rows[:, -1:])
        return out

    def costs(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        total = np.zeros(len(points))
        for summand, evaluator, own in self._each(points):
            total += summand.entering(evaluator.costs(own, sets))[0]
        return finite_or_inf(total)

    def gradients(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        out = np.zeros((len(points), self._k + 1))
        for summand, evaluator, own in self._each(points):
            part = evaluator.gradients(own, sets)
            costs, weights = summand.entering(part[:, -1:])
            out[:, summand.places] += weights * part[:, :-1]
            out[:, -1:] += costs
        out[:, -1] = finite_or_inf(out[:, -1])
        return out

    def _absorbed(self, points: Floats, sets: Ints, is_expansion: bool) -> Floats:
        rows = 2 * self._k + 1 if is_expansion else self._k + 1
        out = np.zeros((len(points), rows, self._k + 1))
        for summand, evaluator, own in self._each(points):
            part = evaluator.expansions(own, sets) if is_expansion else evaluator.factors(own, sets)
            absorb(out, part, summand.places, summand.log_count, summand.log_offset)
        return out

    def factors(
        self, points: Floats, sets: Ints = NO_BATCH, ceilings: Floats | None = None
    ) -> Floats:
        return self._absorbed(points, sets, is_expansion=False)

    def estimates(
        self, points: Floats, sets: Ints = NO_BATCH, ceilings: Floats | None = None
    ) -> tuple[Floats, float]:
        out, worst = np.zeros((1, self._k + 1, self._k + 1)), 0.0
        for summand, evaluator, own in self._each(points):
            part, error = evaluator.estimates(own, sets)
            absorb(out, part, summand.places, summand.log_count, summand.log_offset)
            worst = max(worst, error)
        return out, worst

    def expansions(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return self._absorbed(points, sets, is_expansion=True)
