"""The distinct minima that a search has reached, and how often it reached each."""

import math

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import EPSILON, Floats

_KEPT, _LISTED, _FEW = 100, 20, 5  # minima: in all, in the result, and in `best_few`
_SAME_POINT = 1e-5  # natural steps, within which no ridge is looked for
_ON_THE_WAY = np.array([[0.382], [0.707]])  # no simple fractions, which periodic minima would hit


@attrs.define(eq=False)
class _Minimum:
    x: Floats
    cost: float
    count: int = 1


class Minima:
    """Two points are one minimum if their costs agree and no ridge lies between them."""

    def __init__(self, problem: pf.Problem) -> None:
        self._problem, self._found = problem, list[_Minimum]()
        self.typical_cost = math.inf  # of good points that no descent has improved

    @property
    def lowest(self) -> float:
        """The lowest cost reached; inf before the first."""
        return self._found[0].cost if self._found else math.inf

    @property
    def best(self) -> Floats:
        """Of the lowest minima, the one nearest the start; the start itself if there is none."""
        return self._ranked()[0].x if self._found else self._problem.start

    @property
    def times_reached(self) -> int:
        """How many descents ended at the lowest cost."""
        limit = self.lowest + self.slack(self.lowest)
        return sum(minimum.count for minimum in self._found if minimum.cost <= limit)

    @property
    def gap(self) -> float:
        """How far the next cost that was reached lies above the lowest."""
        limit = self.lowest + self.slack(self.lowest)
        return min((m.cost for m in self._found if m.cost > limit), default=math.inf) - self.lowest

    def best_few(self) -> list[tuple[Floats, int]]:
        """The best few minima, and how often each was reached."""
        return [(minimum.x, minimum.count) for minimum in self._ranked()[:_FEW]]

    def slack(self, cost: float) -> float:
        """The difference in cost between two descents into one minimum."""
        depth = self.typical_cost - cost if cost < self.typical_cost < math.inf else 0.0
        own = 1e-3 * self._problem.unit(cost) or 1e-7 * depth
        return max(own, 1e-24 * depth, 64 * EPSILON * abs(cost))

    def add(self, points: Floats, costs: Floats, count: int = 1) -> None:
        """Record where descents ended. `count` is the number that each point stands for."""
        for x, cost in zip(points, costs.tolist(), strict=True):
            if not math.isfinite(cost):
                continue
            if (known := self._known(x, cost)) is None:
                self._found.append(_Minimum(x.copy(), cost, count))
            else:
                known.count += count
                if cost < known.cost:
                    known.x, known.cost = x.copy(), cost
            self._found.sort(key=lambda minimum: minimum.cost)
            del self._found[_KEPT:]

    def _known(self, x: Floats, cost: float) -> _Minimum | None:
        """The recorded minimum whose basin this point lies in, if any."""
        problem, slack = self._problem, self.slack(cost)
        level = [minimum for minimum in self._found if abs(minimum.cost - cost) <= slack]
        if not level:
            return None
        nearest = min(level, key=lambda minimum: self._steps(minimum.x, x))
        if self._steps(nearest.x, x) < _SAME_POINT or problem.remaining <= len(_ON_THE_WAY):
            return nearest
        ridge = problem.costs(x + _ON_THE_WAY * (nearest.x - x)).max()
        return nearest if ridge <= max(cost, nearest.cost) + self._tie(cost) else None

    def _steps(self, a: Floats, b: Floats) -> float:
        """The distance between two points, in natural steps."""
        return float((np.abs(a - b) / self._problem.scale).sum())

    def _tie(self, cost: float) -> float:
        """A difference in cost that is no reason to prefer a point."""
        slack = self.slack(cost)
        return 0.01 * slack if self._problem.unit(cost) else min(0.01 * slack, 1e-10 * abs(cost))

    def _ranked(self) -> list[_Minimum]:
        """Lowest first. Of equals (aliases, swapped peaks) the one nearest the start is meant."""
        start, limit = self._problem.start, self.lowest + self._tie(self.lowest)
        return sorted(self._found, key=lambda m: (max(m.cost, limit), self._steps(m.x, start)))

    def listed(self, check: bool) -> list[dict[str, object]]:
        """For `Result.details`. With `check`, without descents that stalled short of a minimum."""
        problem, ranked = self._problem, self._ranked()[:_LISTED]
        if check:
            ranked[1:] = [m for m in ranked[1:] if problem.judge(m.x[None]).converged[0]]
        return [
            {
                "values": {n: np.asarray(v).tolist() for n, v in problem.values(m.x).items()},
                "cost": m.cost,
                "count": m.count,
            }
            for m in ranked
        ]
